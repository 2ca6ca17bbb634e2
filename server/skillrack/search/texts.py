"""Draws from a skill's manifest the texts that keyword and semantic search index.

The manifest's `avoid_when` and `boundaries` are left out, since they name what the skill is not for.
"""

from skillrack.schema.shape import Node, walk
from skillrack.search.terms import name_words
from skillrack.skills.skill import Skill

_MAX_CHARS = 20_000
_BEHAVIOUR_TAGS = ("read_only", "idempotent")  # Left out: they say how a skill behaves, not what it is about.


def written_name(skill: Skill) -> str:
    """Return the name that its author gave a skill. One that was made from it, such as skill-1a2b3c, says nothing."""
    return skill.own_name or skill.name


def name_and_title(skill: Skill) -> str:
    """Return a skill's name for a list, with its title if the name was made up."""
    if skill.own_name:
        return f"{skill.name} ({skill.manifest.title or skill.own_name})"
    return skill.name


def purpose(skill: Skill) -> str:
    """Return the skill's name in words, followed by its title, description and `use_when`."""
    manifest = skill.manifest
    name = " ".join(name_words(written_name(skill)))
    parts = [part for part in (manifest.title, manifest.description, manifest.use_when) if part]
    return f"{name}: {' '.join(parts)}"[:_MAX_CHARS]


def details(skill: Skill) -> str:
    """Return the skill's tags, and the words in its parameters.

    The parameters of a SKILL.md skill are the same for all, and say nothing, so they are left out.
    """
    parts = [tag for tag in skill.manifest.tags if tag not in _BEHAVIOUR_TAGS]
    if skill.traits.has_own_parameters:
        parts.extend(_schema_texts(skill.parameters.json))
    return " ".join(part for part in parts if part)[:_MAX_CHARS]


def _schema_texts(schema: Node) -> list[str]:
    """Return a schema's property names, descriptions and options."""
    found: list[str] = []
    for _, node in walk(schema):
        found.extend(node.get("properties", ()))
        found.append(node.get("description", ""))
        for option in node.get("enum", ()):
            if isinstance(option, str):
                found.append(option)
    return found
