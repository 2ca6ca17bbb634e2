"""Reads JSON with comments and trailing commas, and changes single members without touching the rest of the text.

json5 does the parsing. It cannot write comments back, so an edit replaces only the span of text that json5 reports.
"""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import json5

_SPACE_AND_COMMENTS = re.compile(r"(?:\s|//[^\r\n]*|/\*.*?\*/)*", re.DOTALL)
_INDENT = re.compile(r"[ \t]*")


@dataclass(frozen=True)
class _Member:
    """Where one key and its value lie in the text."""

    key: str
    start: int
    value_start: int
    value_end: int
    comma: int | None
    """The comma that follows the value, if there is one."""


@dataclass(frozen=True)
class _Object:
    """Where an object's braces and members lie in the text."""

    opening: int
    closing: int
    members: list[_Member]

    def member(self, key: str) -> _Member | None:
        """The last member of that name, which is the one that a parser keeps."""
        for member in reversed(self.members):
            if member.key == key:
                return member
        return None


def loads(text: str) -> Any:
    """Parse a document. One with nothing but comments is an empty object."""
    value, error, position = json5.parse(_with_object(text))
    if error:
        raise json.JSONDecodeError("Unexpected text", text, position)
    return value


def set_member(text: str, key_path: Sequence[str], value: object) -> str:
    """Add or replace the member at `key_path`. The object that holds it must exist."""
    text = _with_object(text)
    parent = _find_object(text, key_path[:-1])
    member = parent.member(key_path[-1])
    if member is None:
        return _append(text, parent, key_path[-1], value)
    written = _format(value, _indent_at(text, member.start), _indent_step(text))
    return text[: member.value_start] + written + text[member.value_end :]


def remove_member(text: str, key_path: Sequence[str]) -> str:
    """Remove the member at `key_path`, with the comma that it needed."""
    parent = _find_object(text, key_path[:-1])
    member = parent.member(key_path[-1])
    if member is None:
        return text
    before = text[: member.start]
    after = text[member.value_end :]
    if member.comma is not None:
        after = text[member.value_end : member.comma] + text[member.comma + 1 :]
    elif len(parent.members) > 1:  # It is the last member, so the comma before it goes.
        comma = parent.members[-2].comma
        assert comma is not None
        before = text[:comma] + text[comma + 1 : member.start]
    if after.startswith("\n"):  # Leave no blank line behind.
        before = before.rstrip(" \t").removesuffix("\n")
    return before + after


def _append(text: str, parent: _Object, key: str, value: object) -> str:
    """Add a member at the end of an object, in the file's own style."""
    step = _indent_step(text)
    outer_indent = _indent_at(text, parent.opening)
    indent = outer_indent + step
    added = f"{json.dumps(key, ensure_ascii=False)}: {_format(value, indent, step)}"
    before = text[: parent.closing].rstrip()
    if parent.members:
        last = parent.members[-1]
        if last.comma is None:
            before = before[: last.value_end] + "," + before[last.value_end :]
        else:
            added += ","  # The file uses trailing commas.
    return f"{before}\n{indent}{added}\n{outer_indent}{text[parent.closing :]}"


def _find_object(text: str, key_path: Sequence[str]) -> _Object:
    """The object at `key_path`. An empty path means the whole document."""
    found = _read_object(text, _skip_space(text, 0))
    for key in key_path:
        member = found.member(key)
        if member is None:
            raise KeyError(key)
        found = _read_object(text, member.value_start)
    return found


def _read_object(text: str, opening: int) -> _Object:
    """Locate the members of the object whose opening brace is at `opening`."""
    members = []
    position = _skip_space(text, opening + 1)
    while text[position] != "}":
        start = position
        key, key_end = _read_value(text, start)
        colon = _skip_space(text, key_end)
        value_start = _skip_space(text, colon + 1)
        _, value_end = _read_value(text, value_start)
        position = _skip_space(text, value_end)
        comma = None
        if text[position] == ",":
            comma = position
            position = _skip_space(text, comma + 1)
        members.append(_Member(key, start, value_start, value_end, comma))
    return _Object(opening, position, members)


def _read_value(text: str, start: int) -> tuple[Any, int]:
    """The value that begins at `start`, and where it ends."""
    value, error, end = json5.parse(text, start=start, consume_trailing=False)
    if error:  # The whole text has been parsed, so this is a key that only JSON5 allows.
        raise json.JSONDecodeError("Expecting a key in double quotes", text, start)
    return value, end


def _skip_space(text: str, position: int) -> int:
    """The first position from here on that is neither white space nor a comment."""
    skipped = _SPACE_AND_COMMENTS.match(text, position)
    assert skipped
    return skipped.end()


def _with_object(text: str) -> str:
    """The text, with an empty object added if it has nothing but comments."""
    if _skip_space(text, 0) < len(text):
        return text
    return f"{text.rstrip()}\n{{}}\n".lstrip()


def _indent_at(text: str, position: int) -> str:
    """The indent of the line that holds `position`."""
    line_start = text.rfind("\n", 0, position) + 1
    indent = _INDENT.match(text, line_start)
    assert indent
    return indent[0]


def _indent_step(text: str) -> str:
    """The indent of the document's first key, or two spaces."""
    opening = _skip_space(text, 0)
    first_key = _skip_space(text, opening + 1)
    return _indent_at(text, first_key) or "  "


def _format(value: object, indent: str, step: str) -> str:
    """A value as JSON, for a line that begins with `indent`."""
    return json.dumps(value, ensure_ascii=False, indent=step).replace("\n", "\n" + indent)
