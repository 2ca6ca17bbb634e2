"""Reads the conversation that came before a request: a list of {role, content}, as chat APIs write it."""

import hashlib
from dataclasses import dataclass
from typing import Any

from skillrack import jsontext, limits
from skillrack.problems import BadValue, Problem, ProblemError, lookalike_hint, printable, read_text, show_value

_EXAMPLE = '[{"role": "user", "content": "Has A-1001 been paid?"}, {"role": "assistant", "content": "Yes."}]'
_KEY_CHARS = 12
_SPEAKERS = ("user", "assistant")
_OTHER_ROLES = ("system", "developer", "tool", "function")  # They do not say what the user wants.


@dataclass(frozen=True)
class Turn:
    """What the user or the assistant said."""

    role: str
    content: str


History = tuple[Turn, ...]
"""Oldest first."""


def read_history(file: str) -> History:
    """Read a JSON file of turns. Raises `ProblemError`."""
    text = read_text(file, limits.CASES_BYTES)
    try:
        return parse_history(jsontext.decode(text.strip()))
    except BadValue as bad:
        raise ProblemError(Problem(file, None, bad.reason)) from None
    except ValueError as error:
        line = getattr(error, "lineno", 1)
        reason = getattr(error, "msg", error)
        hint = lookalike_hint(text.strip(), line=line) or f" The file is one list, such as {_EXAMPLE}."
        raise ProblemError(Problem(file, None, f"not valid JSON: {reason}.{hint}")) from None


def parse_history(data: Any) -> History:
    """Return the turns in which the user or the assistant says something. Raises `BadValue`."""
    if not isinstance(data, list):
        raise BadValue((), f"history must be a list, such as {_EXAMPLE}.")
    turns = []
    for position, item in enumerate(data):
        place = f"history[{position}]"
        role = _role_of(item, place)
        if role not in _SPEAKERS:
            continue
        content = _text_of(item, place).strip()
        if content:
            turns.append(Turn(role, printable(content[: limits.QUERY_CHARS])))
    return tuple(turns)


def history_key(history: History) -> str:
    """Return a short text that is the same for equal histories."""
    text = jsontext.encode([[turn.role, turn.content] for turn in history])
    return hashlib.sha256(text.encode()).hexdigest()[:_KEY_CHARS]


def _role_of(item: Any, place: str) -> str:
    if not isinstance(item, dict) or "role" not in item:
        raise BadValue((), f'{place} must be an object with "role" and "content", got {show_value(item)}.')
    role = str(item["role"]).strip().lower()
    if role not in (*_SPEAKERS, *_OTHER_ROLES):
        raise BadValue((), f'{place}.role must be "user" or "assistant", got {show_value(item["role"])}.')
    return role


def _text_of(item: dict[str, Any], place: str) -> str:
    """Return a turn's text. Its content may be a list of parts, or be missing if it only calls a tool."""
    content = item.get("content")
    if isinstance(content, str):
        return content
    if content is None and ("content" in item or "tool_calls" in item):
        return ""
    if not isinstance(content, list) or not all(isinstance(part, dict) for part in content):
        raise BadValue((), f"{place}.content must be text, got {show_value(content)}.")
    return " ".join(part["text"] for part in content if isinstance(part.get("text"), str))
