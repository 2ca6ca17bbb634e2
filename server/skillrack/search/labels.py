"""Requests with the skills that should answer them, as JSON Lines: cases for `eval`, and accepted feedback."""

import os
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import BeforeValidator, ConfigDict

from skillrack import jsontext, limits
from skillrack.files import replace_text
from skillrack.models import Model
from skillrack.problems import BadValue, Problem, ProblemError, closest_names, lookalike_hint, read_text

_EXAMPLE = '{"query": "Has A-1001 been paid?", "expected": ["order_status"]}'


def _names(value: object) -> object:
    return [] if value is None or value == "" else [value] if isinstance(value, str) else value


class _Line(Model):
    model_config = ConfigDict(extra="ignore")  # Sets made elsewhere carry ids and notes.
    query: str
    expected: Annotated[tuple[str, ...], BeforeValidator(_names)]
    arguments: dict[str, Any] | None = None


@dataclass(frozen=True)
class Label:
    query: str
    expected: tuple[str, ...]
    """Any one is right. With none, no skill should fire."""
    arguments: dict[str, Any] | None = None
    line: int = 0


def read_labels(file: str) -> list[Label]:
    """Raises `ProblemError` for the first faulty line."""
    lines = read_text(file, limits.CASES_BYTES).split("\n")
    return [_label(text, file, number) for number, text in enumerate(lines, 1) if text.strip()]


def _label(text: str, file: str, number: int) -> Label:
    try:
        data = jsontext.decode(text.strip())
        jsontext.encode(data)
        if not isinstance(data, dict):
            raise BadValue((), f"each line must be one JSON object, such as {_EXAMPLE}.")
        for key in data.keys() - _Line.model_fields.keys():
            if meant := closest_names(key, _Line.model_fields.keys() - data.keys(), cutoff=0.75):
                raise BadValue((), f'unknown key "{key}". Did you mean "{meant[0]}"?')
        line = _Line.checked(data)
        if not line.query.strip():
            raise BadValue((), "query is empty.")
        if line.arguments is not None and not line.expected:
            raise BadValue((), "there are arguments, but no expected skill to take them.")
    except ValueError as error:
        hint = lookalike_hint(text, 1) or f" Each line is one object, such as {_EXAMPLE}."
        raise ProblemError(Problem(file, number, f"not valid JSON: {getattr(error, 'msg', error)}.{hint}")) from None
    except BadValue as bad:
        raise ProblemError(Problem(file, number, bad.reason)) from None
    return Label(line.query, tuple(name.strip() for name in line.expected), line.arguments, number)


def query_key(query: str) -> str:
    return " ".join(query.casefold().split())


def add_labels(file: str, labels: list[Label]) -> None:
    """A new label replaces an older one for the same request. The other lines stay as they are written."""
    keys, lines = {query_key(label.query) for label in labels}, []
    if os.path.exists(file):
        outdated = {old.line for old in read_labels(file) if query_key(old.query) in keys}
        written = read_text(file, limits.CASES_BYTES).split("\n")
        lines = [text for number, text in enumerate(written, 1) if number not in outdated]
    added = [jsontext.encode({"query": label.query, "expected": list(label.expected)}) for label in labels]
    replace_text(file, "".join(f"{text.rstrip()}\n" for text in lines + added if text.strip()))
