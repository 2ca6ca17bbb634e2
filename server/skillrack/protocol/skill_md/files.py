"""Reads a skill's SKILL.md and bundled files into the form in which the Skills extension serves them.

A slug is a skill's name in the spelling that the extension allows. Bundled files are the others in its folder.
"""

import contextlib
from typing import Any

import yaml
from mcp.extensions.skills.catalog import SkillCatalog
from mcp.extensions.skills.types import MAX_RESOURCES_PER_SKILL, MAX_TOTAL_SIZE

from skillrack import jsontext
from skillrack.api.errors import SkillError
from skillrack.catalog.bundled import read_bundled, served_files
from skillrack.catalog.catalog import Catalog
from skillrack.protocol.skill_md.listing import short_description
from skillrack.skills.skill import Skill

# The optional keys of the front matter whose values must be text.
_TEXT_KEYS = ("license", "allowed-tools", "compatibility")
_MAX_TEXT_CHARS = 500


def skill_uri(slug: str) -> str:
    """The URI of a skill's SKILL.md, which also stands for the skill."""
    return f"skill://{slug}/SKILL.md"


def read_files(slug: str, skill: Skill, catalog: Catalog) -> SkillCatalog:
    """Read one skill's files from the disk, into an SDK catalog that holds only that skill.

    Its SKILL.md is served as written if the specification allows that, and the SDK reads it as we did. Otherwise its
    front matter is rewritten: hosts drop a skill, or the whole list, over front matter that bends the specification.
    """
    assert skill.instructions
    bundled = _bundled_files(slug, skill, catalog)
    main_path = f"{slug}/SKILL.md"
    with contextlib.suppress(ValueError, RecursionError):
        as_written = SkillCatalog({**bundled, main_path: skill.instructions.text})
        description = as_written.skills[skill_uri(slug)].description
        if description.strip() == skill.manifest.description:
            return as_written
    return SkillCatalog({**bundled, main_path: _conforming_skill_md(slug, skill)})


def _bundled_files(slug: str, skill: Skill, catalog: Catalog) -> dict[str, str | bytes]:
    """The bundled files that can be read, and that fit in the extension's limits beside the SKILL.md."""
    assert skill.instructions
    files: dict[str, str | bytes] = {}
    bytes_left = MAX_TOTAL_SIZE - len(skill.instructions.text.encode())
    for name in served_files(skill, catalog)[: MAX_RESOURCES_PER_SKILL - 1]:
        if "\\" in name:  # The SDK would refuse the whole skill.
            continue
        try:
            content = read_bundled(skill, name)
        except SkillError:
            continue
        if len(content) <= bytes_left:
            files[f"{slug}/{name}"] = content
            bytes_left -= len(content)
    return files


def _conforming_skill_md(slug: str, skill: Skill) -> str:
    """The SKILL.md with only the front matter that the specification allows."""
    assert skill.instructions
    original = skill.instructions.front
    front: dict[str, Any] = {"name": slug, "description": short_description(skill)}
    for key in _TEXT_KEYS:
        value = original.get(key)
        if isinstance(value, list):
            value = " ".join(str(word) for word in value)
        if isinstance(value, str) and value.strip():
            front[key] = value[:_MAX_TEXT_CHARS]
    metadata = original.get("metadata")
    if isinstance(metadata, dict):
        front["metadata"] = {key: _as_text(value) for key, value in metadata.items()}
    # Every text is quoted, and the huge width keeps each on one line.
    header = yaml.safe_dump(front, allow_unicode=True, sort_keys=False, default_style='"', width=10**9)
    return f"---\n{header}---\n\n{skill.instructions.body}\n"


def _as_text(value: object) -> str:
    if isinstance(value, str):
        return value
    return jsontext.encode(value, max_depth=999)
