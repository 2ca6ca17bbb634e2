"""Reads a YAML or JSON file as plain JSON data, and finds the line of any value in it."""

import json
import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import partial
from typing import Any

import yaml

from skillrack import jsontext, limits
from skillrack.problems import KeyPath, Problem, ProblemError, line_of_keys, lookalike_hint, read_text
from skillrack.skills.yaml_builder import YamlBuilder

# What to advise when PyYAML's message holds these words.
_YAML_HINTS = {
    "mapping values are not allowed": 'Put text that holds ": " in quotes, and check the indentation.',
    "cannot start any token": "Indent with spaces, not tabs, and quote text that starts with @, ` or %.",
    "tab character": "Indent with spaces, not tabs.",
    "escape": "Put text with backslashes in 'single quotes'.",
    "expected ':'": 'Write each key with an ASCII ":" and a space after it.',
}


@dataclass(frozen=True, slots=True)
class Document:
    """A parsed YAML or JSON file."""

    data: Any
    line_of: Callable[[KeyPath], int | None]
    """Returns the line of the value at a key path or, if there is none, of the nearest value that holds it."""
    text: str
    warnings: tuple[Problem, ...] = ()
    """Where the file is valid, but hardly says what its author meant."""


def read_document(path: str, text_keys: Collection[str] = ()) -> Document:
    """Read a file as JSON if its name ends in .json, and otherwise as YAML. Raises `ProblemError`.

    Under the top-level `text_keys`, what looks like a number stays as it was typed: version 1.10 is not 1.1.
    """
    text = read_text(path, limits.MANIFEST_BYTES)
    return parse_document(text, path, text_keys)


def parse_document(text: str, path: str, text_keys: Collection[str] = ()) -> Document:
    """Like `read_document`, for a file whose text has been read already."""
    if path.lower().endswith(".json"):
        return _parse_json(text, path, text_keys)
    return parse_yaml(text, path, text_keys)


def parse_yaml(text: str, path: str, text_keys: Collection[str] = ()) -> Document:
    """Like `parse_document`, for text that is YAML whatever the name of its file."""
    builder = YamlBuilder(text_keys)
    try:
        data = builder.build(text)
    except yaml.MarkedYAMLError as error:
        raise ProblemError(_yaml_syntax_problem(error, text, path)) from None
    except yaml.reader.ReaderError as error:
        line = text.encode().count(b"\n", 0, error.position) + 1
        reason = "the file holds a control character, or its encoding is not UTF-8. Save it as plain UTF-8."
        raise ProblemError(Problem(path, line, reason)) from None
    except ValueError as error:
        raise ProblemError(Problem(path, builder.line, str(error))) from None
    warnings = tuple(Problem(path, line, reason) for line, reason in builder.warnings)
    return Document(data, builder.line_of, text, warnings)


def _yaml_syntax_problem(error: yaml.MarkedYAMLError, text: str, path: str) -> Problem:
    """Turn PyYAML's error into a problem that points at the line to fix, with advice if there is any."""
    mark = error.problem_mark
    if re.search("flow|quoted|simple key", error.context or ""):
        # An unclosed quote or bracket is noticed at the end of the file, but is fixed where it opens.
        mark = error.context_mark
    line = mark.line + 1 if mark else 1

    message = " ".join(part for part in (error.problem, error.context) if part)
    reason = f"not valid YAML: {message}."
    for words, hint in _YAML_HINTS.items():
        if words in str(error.problem):
            reason += f" {hint}"
            break
    return Problem(path, line, reason + lookalike_hint(text, line))


def _parse_json(text: str, path: str, text_keys: Collection[str]) -> Document:
    def refuse_repeated_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        for key, value in pairs:
            if key in mapping:
                second_line = line_of_keys(text, (key, key))  # Each key is looked for after the one before it.
                raise ProblemError(Problem(path, second_line, f'the key "{key}" is given twice. Keep one.'))
            mapping[key] = value
        return mapping

    try:
        data = json.loads(text, object_pairs_hook=refuse_repeated_keys)
        jsontext.encode(data, max_depth=limits.MANIFEST_DEPTH)  # Raises on NaN, lone surrogates and deep nesting.
        if isinstance(data, dict):
            as_typed = json.loads(text, parse_int=str, parse_float=str)
            for key in text_keys:
                if key in data:
                    data[key] = as_typed[key]
    except json.JSONDecodeError as error:
        reason = f"not valid JSON: {error.msg}. JSON takes double quotes, and no comments or trailing commas."
        raise ProblemError(Problem(path, error.lineno, reason + lookalike_hint(text, error.lineno))) from None
    except RecursionError:
        raise ProblemError(Problem(path, None, f"is nested more than {limits.MANIFEST_DEPTH} levels deep.")) from None
    except ValueError as error:
        raise ProblemError(Problem(path, None, f"not valid JSON: {error}.")) from None
    return Document(data, partial(line_of_keys, text), text)
