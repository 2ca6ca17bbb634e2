"""What a skill is found by. `avoid_when` and `boundaries` are left out: they name what it is not for."""

from skillrack.schema.shape import walk
from skillrack.search.terms import name_words
from skillrack.skills.skill import Skill

_MOST_CHARS = 20_000


def purpose(skill: Skill) -> str:
    manifest = skill.manifest
    told = filter(None, (manifest.title, manifest.description, manifest.use_when))
    return f"{' '.join(name_words(skill.name))}: {' '.join(told)}"[:_MOST_CHARS]


def details(skill: Skill) -> str:
    """Its parameters and tags. Those of a SKILL.md skill are the same for all, and say nothing."""
    words = [tag for tag in skill.manifest.tags if tag not in ("read_only", "idempotent")]
    for _, node in walk(skill.parameters.json) if skill.traits.has_own_parameters else ():
        words += [*node.get("properties", ()), node.get("description", "")]
        words += [option for option in node.get("enum", ()) if isinstance(option, str)]
    return " ".join(filter(None, words))[:_MOST_CHARS]
