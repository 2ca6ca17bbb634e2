"""Writes the `skillrack grant` commands that messages end with."""

from skillrack.catalog.catalog import Catalog
from skillrack.platforms.current import conventions
from skillrack.skills.skill import Skill


def grant_command(skill: Skill, catalog: Catalog, *flags: str) -> str:
    """The shell command that grants a skill what it asks for, and what the flags add. It works from any folder."""
    skill = skill.holder
    if len(catalog.claims.get(skill.name, ())) > 1:
        flags += ("--path", skill.path)
    return _command(skill.name, [*flags, *catalog.config.flags()])


def revoke_command(name: str, catalog: Catalog) -> str:
    return _command(name, ["--revoke", *catalog.config.flags()])


def _command(name: str, flags: list[str]) -> str:
    words = [name, *flags]
    if name.startswith("-"):  # It would be taken for a flag.
        words = [*flags, "--", name]
    return conventions().join_command(["skillrack", "grant", *words])
