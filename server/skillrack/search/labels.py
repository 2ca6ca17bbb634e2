"""Reads and writes labels: requests with the skills that should answer them, as JSON Lines.

The cases for `skillrack eval` and the accepted feedback are both kept in this form.
"""

import os
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import BeforeValidator, ConfigDict

from skillrack import jsontext, limits
from skillrack.files import replace_text
from skillrack.models import Model
from skillrack.problems import BadValue, Problem, ProblemError, closest_names, lookalike_hint, read_text
from skillrack.search.history import History, parse_history

_MISSPELLING_CUTOFF = 0.75  # How alike, from 0 to 1, an unknown key must be to a missing one to count as misspelt.
_EXAMPLE = '{"query": "Has A-1001 been paid?", "expected": ["order_status"]}'


@dataclass(frozen=True)
class Label:
    """A request, and what should come of it."""

    query: str
    expected: tuple[str, ...]
    """The names or titles of skills, of which any one is right. With none, no skill should fire."""
    arguments: dict[str, Any] | None = None
    """What should be taken from the request for the skill, if that is to be checked."""
    line: int = 0
    """Its line number, or 0 if it was not read from a file."""
    history: History = ()
    """The conversation before the request."""


def _as_list(expected: object) -> object:
    """Let `expected` be written as one name, or as null or "" for none."""
    if expected is None or expected == "":
        return []
    if isinstance(expected, str):
        return [expected]
    return expected


class _Line(Model):
    """One line of a file, as it is written."""

    model_config = ConfigDict(extra="ignore")  # Sets made elsewhere carry ids and notes.
    query: str
    expected: Annotated[tuple[str, ...], BeforeValidator(_as_list)]
    arguments: dict[str, Any] | None = None
    history: Any = None


def query_key(query: str) -> str:
    """Return a form of a request in which letter case and spacing make no difference."""
    return " ".join(query.casefold().split())


def read_labels(file: str) -> list[Label]:
    """Read a file of labels. Raise `ProblemError` for the first faulty line."""
    labels = []
    for number, text in enumerate(_read_lines(file), start=1):
        if text.strip():
            labels.append(_parse_label(text, file, number))
    return labels


def add_labels(file: str, labels: list[Label]) -> None:
    """Add labels to a file, replacing older ones for the same requests. The other lines stay as they are written."""
    lines = []
    if os.path.exists(file):
        lines = _lines_not_replaced(file, labels)
    for label in labels:
        lines.append(jsontext.encode({"query": label.query, "expected": list(label.expected)}))
    replace_text(file, "".join(f"{line.rstrip()}\n" for line in lines if line.strip()))


def _lines_not_replaced(file: str, new_labels: list[Label]) -> list[str]:
    new_keys = {query_key(label.query) for label in new_labels}
    replaced = {old.line for old in read_labels(file) if not old.history and query_key(old.query) in new_keys}
    kept = []
    for number, text in enumerate(_read_lines(file), start=1):
        if number not in replaced:
            kept.append(text)
    return kept


def _read_lines(file: str) -> list[str]:
    return read_text(file, limits.CASES_BYTES).split("\n")


def _parse_label(text: str, file: str, number: int) -> Label:
    try:
        data = jsontext.decode(text.strip())
        jsontext.encode(data)  # Refuses what could be read but not written, such as half of a surrogate pair.
        line = _check_line(data)
        history = () if line.history is None else parse_history(line.history)
    except ValueError as error:
        reason = getattr(error, "msg", error)
        hint = lookalike_hint(text, line=1) or f" Each line is one object, such as {_EXAMPLE}."
        raise ProblemError(Problem(file, number, f"not valid JSON: {reason}.{hint}")) from None
    except BadValue as bad:
        raise ProblemError(Problem(file, number, bad.reason)) from None
    expected = tuple(name.strip() for name in line.expected)
    return Label(line.query, expected, line.arguments, line=number, history=history)


def _check_line(data: Any) -> _Line:
    """Check a line's JSON, or raise `BadValue`. An unknown key is refused only if it looks like a misspelling."""
    if not isinstance(data, dict):
        raise BadValue((), f"each line must be one JSON object, such as {_EXAMPLE}.")
    unknown_keys = data.keys() - _Line.model_fields.keys()
    missing_keys = _Line.model_fields.keys() - data.keys()
    for key in unknown_keys:
        closest = closest_names(key, missing_keys, cutoff=_MISSPELLING_CUTOFF)
        if closest:
            raise BadValue((), f'unknown key "{key}". Did you mean "{closest[0]}"?')

    line = _Line.checked(data)
    if not line.query.strip():
        raise BadValue((), "query is empty.")
    if line.arguments is not None and not line.expected:
        raise BadValue((), "there are arguments, but no expected skill to take them.")
    return line
