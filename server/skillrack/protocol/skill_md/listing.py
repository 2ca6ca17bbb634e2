"""Lists the SKILL.md skills that a caller may use, with names and descriptions that MCP's Skills extension allows."""

import hashlib
import re

from skillrack.catalog.catalog import Catalog
from skillrack.policy.principal import Principal
from skillrack.skills.skill import Skill

_MAX_DESCRIPTION_CHARS = 1024
# With a hyphen and six digits of a hash, this makes the 64 characters that a name may have.
_MAX_STEM_CHARS = 57


def skills_by_slug(catalog: Catalog, principal: Principal) -> dict[str, Skill]:
    """The skills with a SKILL.md that this caller (the principal) may use, by their slugs.

    A slug is a name as the Skills extension wants it: small letters, digits and single hyphens. Slugs are given out
    over the whole catalog, so that a skill has the same one for everybody.
    """
    skills: dict[str, Skill] = {}
    for skill in catalog.skills.values():
        if not skill.instructions:
            continue
        slug = re.sub("[^a-z0-9]+", "-", skill.name.lower()).strip("-")
        is_available = slug != "" and slug not in catalog.skills and slug not in skills
        if slug != skill.name and not is_available:
            slug = _with_hash(slug, skill.name)
        skills[slug] = skill
    return {slug: skill for slug, skill in skills.items() if principal.may_use(skill)}


def _with_hash(slug: str, name: str) -> str:
    """Make a slug unique, by adding a hash of the name that it stands for."""
    stem = slug[:_MAX_STEM_CHARS].rstrip("-") or "skill"
    digest = hashlib.sha256(name.encode()).hexdigest()
    return f"{stem}-{digest[:6]}"


def short_description(skill: Skill) -> str:
    """The skill's description, cut to the length that the Agent Skills specification allows."""
    return skill.manifest.description[:_MAX_DESCRIPTION_CHARS]
