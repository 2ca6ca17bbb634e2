"""Turns a SKILL.md's front matter into the keys of skill.yaml.

These files were written for other hosts, so whatever does not fit costs a warning and never the skill.
"""

import re
from typing import Any

from skillrack.kinds.markdown.frontmatter import FrontMatter
from skillrack.models import NAME
from skillrack.problems import show_value
from skillrack.skills.manifest import BUILT_IN, VERSION
from skillrack.skills.names import tool_name

_TIMEOUT_SECONDS = 60
_DESCRIPTION_CHARS = 4000
_STAND_IN_DESCRIPTION_CHARS = 300
_TITLE_CHARS = 200
_BLANK_LINE_OR_HEADING = re.compile(r"\n\s*\n|^(#.*)$", re.MULTILINE)


def manifest_keys(front: FrontMatter, folder_name: str) -> dict[str, Any]:
    """The manifest keys that the front matter stands for. Warnings are added to `front`."""
    keys: dict[str, Any] = {**_name_and_title(front, folder_name), "timeout": _TIMEOUT_SECONDS}
    metadata = front.data.get("metadata")
    optional = {
        "description": _description(front),
        "version": _version(front),
        "use_when": _text(front.data, "when_to_use")[:_DESCRIPTION_CHARS],
        "owner": _text(metadata, "owner") or _text(metadata, "author"),
    }
    for key, value in optional.items():
        if value:
            keys[key] = value
    if "permissions" in front.data:
        reason = "permissions in the front matter are ignored. Ask for them in a skill.yaml beside it."
        _warn(front, "permissions", reason)
    return keys


def _name_and_title(front: FrontMatter, folder_name: str) -> dict[str, str]:
    """The tool's name. If the file gives one that no tool can have, that becomes the title."""
    given = _text(front.data, "name")
    name = given
    if not NAME.fullmatch(name):
        name = tool_name(folder_name)
    if name in BUILT_IN:  # One of the server's own tools has it.
        name += "-skill"
    if not given or given == name:
        return {"name": name}
    _warn(front, "name", f"name {show_value(given)} cannot be a tool's, so it is the title, and the tool is {name}.")
    return {"name": name, "title": given[:_TITLE_CHARS]}


def _description(front: FrontMatter) -> str:
    description = _text(front.data, "description")
    if not description:
        if front.is_present:
            _warn(front, "description", "there is no description, so the start of the text stands in. Add one.")
        stand_in = _first_paragraph(front.body) or _text(front.data, "name")
        return stand_in[:_STAND_IN_DESCRIPTION_CHARS]
    if len(description) > _DESCRIPTION_CHARS:
        reason = f"description is cut to {_DESCRIPTION_CHARS} characters. Move the rest into the body."
        _warn(front, "description", reason)
    return description[:_DESCRIPTION_CHARS]


def _first_paragraph(body: str) -> str:
    """The first paragraph of prose or, if there is none, the first heading or list. Empty if there is no text."""
    paragraphs = [" ".join(part.split()) for part in _BLANK_LINE_OR_HEADING.split(body) if part]
    for paragraph in paragraphs:
        if re.match(r"\w", paragraph):
            return paragraph
    for paragraph in paragraphs:
        words = paragraph.strip("#- ")
        if words:
            return words
    return ""


def _version(front: FrontMatter) -> str:
    version = _text(front.data, "version") or _text(front.data.get("metadata"), "version")
    if version and not VERSION.fullmatch(version):
        _warn(front, "version", f'version {show_value(version)} is ignored. Write it like "1.2.0".')
        return ""
    return version


def _text(mapping: object, key: str) -> str:
    """The text under a key. Empty if there is no mapping, no such key, or a value that is not text."""
    if not isinstance(mapping, dict):
        return ""
    value = mapping.get(key)
    if not isinstance(value, str):
        return ""
    return value.strip()


def _warn(front: FrontMatter, key: str, reason: str) -> None:
    front.warnings.append((front.lines.get(key, 1), reason))
