"""Splits a SKILL.md into front matter and body. Other hosts take these files as they are, so what can be read is."""

import re
import textwrap
from dataclasses import dataclass, field
from typing import Any

from skillrack.problems import ProblemError
from skillrack.skills.document import parse_yaml

_FENCED = re.compile(
    r"\s*(?:<!--(?>.*?-->)\s*)*-{3,}[^\S\n]*\n(.*?)^(?:-{3,}|\.\.\.)[^\S\n]*(?:\n|\Z)", re.DOTALL | re.MULTILINE
)
_KEY = re.compile(r"""["']?([A-Za-z][\w-]*)["']?[^\S\n]*(?::(?!//)|：)[^\S\n]*(.*)""", re.DOTALL)
_PROSE = ("name", "description", "when_to_use")
_USED = (*_PROSE, "version", "enabled")
_TEXT_KEYS = (*_PROSE, "version", "metadata", "license", "compatibility", "allowed-tools")
_MOST_KEYS = 200


@dataclass
class FrontMatter:
    body: str
    is_present: bool = False
    data: dict[str, Any] = field(default_factory=dict)
    """With its keys in small letters."""
    lines: dict[str, int] = field(default_factory=dict)
    warnings: list[tuple[int, str]] = field(default_factory=list)


def split(text: str) -> FrontMatter:
    """The text's lines must end in \\n."""
    fenced = _FENCED.match(text)
    # Between two rules, a heading and prose are the start of the body.
    if not fenced or (fenced[1].strip() and not re.search("[:：]", fenced[1])):
        is_open = not fenced and text.lstrip().startswith("---")
        why = "the front matter has no closing --- line" if is_open else "there is no front matter"
        return FrontMatter(text.strip(), warnings=[(1, f"{why}, so the whole file is taken as instructions.")])
    front = FrontMatter(text[fenced.end() :].lstrip("\n").rstrip(), is_present=True)
    block, first_line = textwrap.dedent(fenced[1]), text.count("\n", 0, fenced.start(1)) + 1
    whole = _yaml(block)
    if block.lstrip().startswith("{") and isinstance(whole, dict):
        front.data = {key.lower(): value for key, value in whole.items()}
        return front
    # Key by key, so that one odd line costs only its own value.
    for offset, key, raw in _entries(block, whole if isinstance(whole, dict) else None)[:_MOST_KEYS]:
        line, name = first_line + offset, key.lower()
        if name in front.lines and name in _USED:
            front.warnings.append((line, f"{key} is given twice. The later one is used."))
        parsed = _yaml(f"{name}: {raw}\n") if name in _TEXT_KEYS or not isinstance(whole, dict) else None
        value = parsed.get(name) if parsed else whole.get(key) if isinstance(whole, dict) else None
        # Valid YAML that is hardly what was meant: a comment, an anchor, or a second line that is read as a key.
        is_cut = re.match(r"""&|[^\s"'|>#].*?\s#""", raw, re.DOTALL) or len(parsed or ()) > 1
        if name in _PROSE and (is_cut or (not isinstance(value, str) and (value is not None or (raw and not parsed)))):
            value = " ".join(re.sub(r"^[|>][-+]?\s*\n", "", raw).split())
            value = value[1:-1] if len(value) > 1 and value[0] == value[-1] and value[0] in "\"'" else value
            front.warnings.append((line, f"{key} is not plain YAML text, so it is taken as typed. Put it in quotes."))
        elif name in _USED and value is None and raw and not parsed:
            front.warnings.append((line, f"{key} is not valid YAML, so it is ignored."))
        front.data[name], front.lines[name] = value, line
    return front


def _entries(block: str, whole: dict[str, Any] | None) -> list[tuple[int, str, str]]:
    """The line, key and raw value of each top-level entry."""
    entries: list[tuple[int, str, list[str]]] = []
    for offset, line in enumerate(block.split("\n")):
        if (started := _KEY.fullmatch(line)) and (whole is None or started[1] in whole or "：" in line):
            entries.append((offset, started[1], [started[2]]))
        elif entries and not line.startswith("#"):
            entries[-1][2].append(line)
    return [(offset, key, "\n".join(lines).rstrip()) for offset, key, lines in entries]


def _yaml(text: str) -> Any:
    try:
        return parse_yaml(text, "", _TEXT_KEYS).data
    except ProblemError:
        return None
