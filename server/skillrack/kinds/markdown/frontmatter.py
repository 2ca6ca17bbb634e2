"""Splits a SKILL.md into its YAML front matter and its body.

Other hosts accept these files even when the YAML is sloppy. So nothing is refused here: whatever can be read
is used, and the rest gives warnings.
"""

import re
import textwrap
from dataclasses import dataclass, field
from typing import Any

from skillrack.problems import ProblemError
from skillrack.skills.document import parse_yaml

_FENCED_BLOCK = re.compile(
    r"\s*(?:<!--(?>.*?-->)\s*)*"  # Blank lines and HTML comments may come first.
    r"-{3,}[^\S\n]*\n"
    r"(?P<block>.*?)"
    r"^(?:-{3,}|\.\.\.)[^\S\n]*(?:\n|\Z)",
    re.DOTALL | re.MULTILINE,
)
_KEY_LINE = re.compile(
    r"""["']?(?P<key>[A-Za-z][\w-]*)["']?[^\S\n]*"""
    r"(?::(?!//)|：)[^\S\n]*"  # A colon that is not a URL's, or a full-width one.
    r"(?P<value>.*)",
    re.DOTALL,
)
# Unquoted text of which YAML drops a part: it starts with an &anchor, or has a # comment.
_ANCHOR_OR_COMMENT = re.compile(r"""&|[^\s"'|>#].*?\s#""", re.DOTALL)
_BLOCK_SCALAR_HEADER = re.compile(r"^[|>][-+]?\s*\n")

_PROSE_KEYS = ("name", "description", "when_to_use")
# The keys that skillrack acts on. Only these are worth a warning.
_USED_KEYS = (*_PROSE_KEYS, "version", "enabled", "disable-model-invocation", "user-invocable")
# Under these, what looks like a number stays as it was typed.
_TEXT_KEYS = (*_PROSE_KEYS, "version", "metadata", "license", "compatibility", "allowed-tools")
_MAX_KEYS = 200


@dataclass
class FrontMatter:
    """The parts of a SKILL.md."""

    body: str
    is_present: bool = False
    """Whether the file has front matter. If not, all of it is the body."""
    data: dict[str, Any] = field(default_factory=dict)
    """The front matter's values, with the keys in lower case."""
    lines: dict[str, int] = field(default_factory=dict)
    """The line of each key in the file."""
    warnings: list[tuple[int, str]] = field(default_factory=list)
    """Each is a line and a message."""


@dataclass
class _Entry:
    """One top-level `key: value` of the front matter, as it was typed."""

    line: int
    key: str
    value_lines: list[str]


def split(text: str) -> FrontMatter:
    """Split the text of a SKILL.md, whose lines must end in \\n."""
    match = _FENCED_BLOCK.match(text)
    if not match and text.lstrip().startswith("---"):
        return _all_body(text, "the front matter has no closing --- line")
    if not match or _is_prose(match["block"]):
        return _all_body(text, "there is no front matter")

    body = text[match.end() :].lstrip("\n").rstrip()
    front = FrontMatter(body, is_present=True)
    block = textwrap.dedent(match["block"])
    block_data = _parse_mapping(block)
    if block_data is not None and block.lstrip().startswith("{"):  # Written like JSON, not a key to a line.
        front.data = {key.lower(): value for key, value in block_data.items()}
        return front

    # It is read key by key, so that one odd line costs only its own value.
    first_line = text.count("\n", 0, match.start("block")) + 1
    entries = _find_entries(block, first_line, block_data)
    for entry in entries[:_MAX_KEYS]:
        _add_entry(front, entry, block_data)
    return front


def _all_body(text: str, reason: str) -> FrontMatter:
    warning = f"{reason}, so the whole file is taken as instructions."
    return FrontMatter(text.strip(), warnings=[(1, warning)])


def _is_prose(block: str) -> bool:
    """Whether the text between two --- lines has no keys. The lines are then Markdown's horizontal rules."""
    return bool(block.strip()) and ":" not in block and "：" not in block


def _find_entries(block: str, first_line: int, block_data: dict[str, Any] | None) -> list[_Entry]:
    """Cut the block into its top-level entries. `block_data` is the whole block as YAML, if it is valid."""
    entries: list[_Entry] = []
    for number, line in enumerate(block.split("\n"), first_line):
        match = _KEY_LINE.fullmatch(line)
        # In valid YAML, a line may look like a key and yet be the middle of a quoted value.
        if match and (block_data is None or match["key"] in block_data or "：" in line):
            entries.append(_Entry(number, match["key"], [match["value"]]))
        elif entries and not line.startswith("#"):
            entries[-1].value_lines.append(line)
    return entries


def _add_entry(front: FrontMatter, entry: _Entry, block_data: dict[str, Any] | None) -> None:
    """Add an entry's value to the front matter, with any warnings about it."""
    name = entry.key.lower()
    if name in _USED_KEYS and name in front.lines:
        front.warnings.append((entry.line, f"{entry.key} is given twice. The later one is used."))
    value, warning = _read_value(entry, block_data)
    if warning:
        front.warnings.append((entry.line, warning))
    front.data[name] = value
    front.lines[name] = entry.line


def _read_value(entry: _Entry, block_data: dict[str, Any] | None) -> tuple[Any, str | None]:
    """Return an entry's value, and a warning if it could not be read as plain YAML."""
    name = entry.key.lower()
    typed = "\n".join(entry.value_lines).rstrip()

    is_in_block = block_data is not None and entry.key in block_data
    value = (block_data or {}).get(entry.key)
    # Parsed alone and in lower case, a text key keeps its numbers as text however it is capitalized.
    entry_data = None
    is_parsed_alone = not is_in_block or name in _TEXT_KEYS
    if is_parsed_alone:
        entry_data = _parse_mapping(f"{name}: {typed}\n")
    if entry_data:
        value = entry_data.get(name)

    if name not in _USED_KEYS:
        return value, None
    is_unreadable = bool(typed) and value is None and is_parsed_alone and not entry_data
    if name in _PROSE_KEYS and (is_unreadable or _is_misread(typed, value, entry_data)):
        return _as_typed(typed), f"{entry.key} is not plain YAML text, so it is taken as typed. Put it in quotes."
    if is_unreadable:
        return None, f"{entry.key} is not valid YAML, so it is ignored."
    return value, None


def _is_misread(typed: str, value: Any, entry_data: dict[str, Any] | None) -> bool:
    """Whether prose is valid YAML that hardly says what its author meant."""
    if value is not None and not isinstance(value, str):
        return True
    if entry_data and len(entry_data) > 1:  # A later line was read as another key.
        return True
    return bool(_ANCHOR_OR_COMMENT.match(typed))


def _as_typed(typed: str) -> str:
    """Return a value's words on one line, without a leading | or > line and without quotes around them."""
    words = _BLOCK_SCALAR_HEADER.sub("", typed).split()
    text = " ".join(words)
    is_quoted = len(text) > 1 and text[0] in "\"'" and text[-1] == text[0]
    if is_quoted:
        return text[1:-1]
    return text


def _parse_mapping(text: str) -> dict[str, Any] | None:
    """Parse YAML, or return None if it is not valid or is not a mapping."""
    try:
        data = parse_yaml(text, path="", text_keys=_TEXT_KEYS).data
    except ProblemError:
        return None
    if isinstance(data, dict):
        return data
    return None
