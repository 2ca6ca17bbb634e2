"""Reads a YAML or JSON file as plain JSON data, and finds the line of any value in it."""

import json
import math
import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

import yaml

from skillrack import jsontext, limits
from skillrack.problems import KeyPath, Problem, ProblemError, line_of_keys, lookalike_hint, read_text

# YAML 1.2's scalars. PyYAML's own are 1.1's, where `no`, `12:30` and `2026-01-02` are not text.
_WORDS = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
}
_INTEGER = re.compile(r"[-+]?[0-9]{1,100}")
_NUMBER = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
_CHARS_PER_VALUE = 100
_HINTS = {
    "mapping values are not allowed": 'Put text that holds ": " in quotes, and check the indentation.',
    "cannot start any token": "Indent with spaces, not tabs, and quote text that starts with @, ` or %.",
    "tab character": "Indent with spaces, not tabs.",
    "escape": "Put text with backslashes in 'single quotes'.",
    "expected ':'": 'Write each key with an ASCII ":" and a space after it.',
}


@dataclass(frozen=True, slots=True)
class Document:
    data: Any
    line_of: Callable[[KeyPath], int | None]
    text: str


def read_document(path: str, text_keys: Collection[str] = ()) -> Document:
    """Under the top-level `text_keys`, what looks like a number stays as it was typed: 1.10 is not 1.1."""
    return parse_document(read_text(path, limits.MANIFEST_BYTES), path, text_keys)


def parse_document(text: str, path: str, text_keys: Collection[str] = ()) -> Document:
    """Like `read_document`, for a file whose text has been read already."""
    return (_json if path.lower().endswith(".json") else parse_yaml)(text, path, text_keys)


def parse_yaml(text: str, path: str, text_keys: Collection[str] = ()) -> Document:
    builder = _Builder(text_keys)
    try:
        parser = yaml.CSafeLoader(text)
        while event := parser.get_event():
            builder.take(event)
    except yaml.MarkedYAMLError as error:
        # An unclosed quote or bracket is noticed at the end of the file, but is mended where it opens.
        unclosed = re.search("flow|quoted|simple key", error.context or "")
        mark = error.context_mark if unclosed else error.problem_mark
        hint = next((f" {hint}" for clue, hint in _HINTS.items() if clue in str(error.problem)), "")
        reason = f"not valid YAML: {' '.join(filter(None, (error.problem, error.context)))}.{hint}"
        line = mark.line + 1 if mark else 1
        raise ProblemError(Problem(path, line, reason + lookalike_hint(text, line))) from None
    except yaml.reader.ReaderError as error:
        line = text.encode().count(b"\n", 0, error.position) + 1
        reason = "the file holds a control character, or its encoding is not UTF-8. Save it as plain UTF-8."
        raise ProblemError(Problem(path, line, reason)) from None
    except ValueError as error:
        raise ProblemError(Problem(path, builder.line, str(error))) from None
    return Document(builder.root, builder.line_of, text)


@dataclass(slots=True)
class _Open:
    """A list or mapping whose end has not come yet."""

    value: Any
    anchor: str | None = None
    weight_before: int = 0
    height: int = 1
    key: str | None = None


class _Builder:
    """Builds from events, without recursion: PyYAML's C composer overflows the stack on deep nesting."""

    def __init__(self, text_keys: Collection[str]) -> None:
        self._documents: list[Any] = []
        self.line = 1
        self._text_keys = text_keys
        self._in_text = False
        self._open = [_Open(self._documents)]
        self._anchors: dict[str | None, tuple[Any, int, int]] = {}
        self._lines: dict[tuple[int, str | int], int] = {}
        self._values = 0
        self._text = 0
        """The length of long keys and scalars, as a number of values. It counts where an alias repeats them."""

    @property
    def root(self) -> Any:
        return self._documents[0] if self._documents else None

    def take(self, event: Any) -> None:
        kind, top = type(event), self._open[-1]
        self.line = event.start_mark.line + 1
        if kind is yaml.ScalarEvent:
            self._text += (length := len(event.value) // _CHARS_PER_VALUE)
            if top.key is None and type(top.value) is dict:
                if event.value in top.value:
                    raise ValueError(f'the key "{event.value}" is given twice. Keep one.')
                top.key = event.value
                if len(self._open) == 2:
                    self._in_text = event.value in self._text_keys
                self._lines[id(top.value), event.value] = self.line
                return
            value = self._scalar(event)
            self._anchors[event.anchor] = value, 1 + length, 0
            self._add(value, 1, 0)
        elif kind is yaml.MappingStartEvent or kind is yaml.SequenceStartEvent:
            _refuse_tag(event)
            value = {} if kind is yaml.MappingStartEvent else []
            self._add(value, 1, 1)
            self._open.append(_Open(value, event.anchor, self._values + self._text))
        elif kind is yaml.MappingEndEvent or kind is yaml.SequenceEndEvent:
            self._open.pop()
            if "<<" in top.value and kind is yaml.MappingEndEvent:
                _merge(top.value)
            self._anchors[top.anchor] = top.value, 1 + self._values + self._text - top.weight_before, top.height
            self._open[-1].height = max(self._open[-1].height, top.height + 1)
        elif kind is yaml.AliasEvent:
            if event.anchor not in self._anchors:
                raise ValueError(f"*{event.anchor} names no finished anchor. Put text that starts with * in quotes.")
            self._add(*self._anchors[event.anchor])

    def _scalar(self, event: Any) -> Any:
        text: str = event.value
        _refuse_tag(event)
        if event.style or event.tag:
            return text
        if _WORDS.get(text, text) is None:
            return None
        if self._in_text:
            return text
        if _NUMBER.fullmatch(text) and math.isfinite(float(text)):
            return int(text) if _INTEGER.fullmatch(text) else float(text)
        return _WORDS.get(text, text)

    def _add(self, value: Any, count: int, height: int) -> None:
        top = self._open[-1]
        self._values += count
        top.height = max(top.height, height + 1)
        if self._values > limits.MANIFEST_VALUES:
            raise ValueError(f"the file has more than {limits.MANIFEST_VALUES} values once aliases are written out.")
        if len(self._open) - 1 + height > limits.MANIFEST_DEPTH:
            raise ValueError(f"the file is nested more than {limits.MANIFEST_DEPTH} levels deep.")
        if type(top.value) is list:
            if top.value is self._documents and self._documents:
                if value is None:
                    return
                raise ValueError("a second document starts here. Remove the --- above it.")
            self._lines[id(top.value), len(top.value)] = self.line
            top.value.append(value)
        elif top.key is None:
            raise ValueError("a key must be text. Put a value that starts with { or [ in quotes.")
        else:
            top.value[top.key] = value
            top.key = None

    def line_of(self, location: KeyPath) -> int | None:
        line, value = None, self.root
        for step in location:
            if (id(value), step) not in self._lines or (step not in value and isinstance(value, dict)):
                break
            line, value = self._lines[id(value), step], value[step]
        return line


def _refuse_tag(event: Any) -> None:
    if event.tag and event.tag != "tag:yaml.org,2002:str":
        raise ValueError(f"YAML tags such as {event.tag} are not supported. Put text that starts with ! in quotes.")


def _merge(mapping: dict[str, Any]) -> None:
    merged = mapping.pop("<<")
    for other in merged if isinstance(merged, list) else [merged]:
        if not isinstance(other, dict):
            raise ValueError("<< takes a mapping, or a list of mappings.")
        for key, value in other.items():
            mapping.setdefault(key, value)


def _json(text: str, path: str, text_keys: Collection[str]) -> Document:
    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        for key, value in pairs:
            if key in mapping:
                line = line_of_keys(text, (key, key))
                raise ProblemError(Problem(path, line, f'the key "{key}" is given twice. Keep one.'))
            mapping[key] = value
        return mapping

    try:
        data = json.loads(text, object_pairs_hook=unique)
        jsontext.encode(data, max_depth=limits.MANIFEST_DEPTH)
        if isinstance(data, dict):
            as_typed = json.loads(text, parse_int=str, parse_float=str)
            data.update({key: as_typed[key] for key in text_keys if key in data})
    except json.JSONDecodeError as error:
        reason = f"not valid JSON: {error.msg}. JSON takes double quotes, and no comments or trailing commas."
        raise ProblemError(Problem(path, error.lineno, reason + lookalike_hint(text, error.lineno))) from None
    except RecursionError:
        raise ProblemError(Problem(path, None, f"is nested more than {limits.MANIFEST_DEPTH} levels deep.")) from None
    except ValueError as error:
        raise ProblemError(Problem(path, None, f"not valid JSON: {error}.")) from None
    return Document(data, lambda location: line_of_keys(text, location), text)
