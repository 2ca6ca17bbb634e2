"""Builds plain JSON data from the events of PyYAML's parser, noting the line of each value.

PyYAML's own loader will not do. Its C composer overflows the stack on deep nesting, it lets aliases expand
without limit, and it follows YAML 1.1, in which `no`, `12:30` and `2026-01-02` are not text.
"""

import math
import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import yaml

from skillrack import limits
from skillrack.problems import KeyPath
from skillrack.skills.cut_text import cut_text_warning

# The unquoted scalars that are not text in YAML 1.2.
_NULLS = frozenset({"", "~", "null", "Null", "NULL"})
_BOOLEANS = {"true": True, "True": True, "TRUE": True, "false": False, "False": False, "FALSE": False}
_INTEGER = re.compile(r"[-+]?[0-9]{1,100}")
_NUMBER = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")

# Where an alias repeats long text, this many characters count as one more value.
_CHARS_PER_VALUE = 100
_MAX_WARNINGS = 10
_LOOK_AHEAD_CHARS = 200


@dataclass(slots=True)
class _OpenCollection:
    """A list or mapping whose end has not come yet."""

    value: Any
    anchor: str | None = None
    size_before: int = 0
    """The size of the document when this began."""
    height: int = 1
    """The levels of nesting in it so far, counting itself."""
    key: str | None = None
    """In a mapping, the key whose value comes next."""
    own_key: str | None = None
    """The key that it stands under."""


@dataclass(slots=True)
class _Anchored:
    """A value with an `&anchor`, and what it adds to the document each time that an `*alias` repeats it."""

    value: Any
    size: int
    height: int


class YamlBuilder:
    """Builds the data of one YAML text, without recursion.

    Under the top-level `text_keys`, numbers and booleans stay as the text that was typed.
    """

    def __init__(self, text_keys: Collection[str]) -> None:
        self.line = 1
        """The line that it has reached."""
        self.warnings: list[tuple[int, str]] = []
        """Each is a line and a message."""
        self._text_lines: list[str] = []
        self._text_keys = text_keys
        self._is_under_text_key = False
        self._documents: list[Any] = []
        # The innermost is last. The first is the list of documents, so that every value has a parent.
        self._stack = [_OpenCollection(self._documents)]
        self._anchors: dict[str, _Anchored] = {}
        # By the `id()` of a list or mapping, and an index or key in it.
        self._lines: dict[tuple[int, str | int], int] = {}
        self._value_count = 0
        # The length of long keys and scalars, as a number of values. It counts only where an alias repeats them.
        self._text_size = 0

    def build(self, text: str) -> Any:
        """Return the data. Raises PyYAML's errors for bad syntax, and `ValueError` for what is not supported."""
        self._text_lines = text.splitlines()
        parser = yaml.CSafeLoader(text)
        event: Any
        for event in iter(parser.get_event, None):
            self.line = event.start_mark.line + 1
            event_type = type(event)
            if event_type is yaml.ScalarEvent:
                self._add_scalar(event)
            elif event_type is yaml.MappingStartEvent:
                self._open_collection(event, {})
            elif event_type is yaml.SequenceStartEvent:
                self._open_collection(event, [])
            elif event_type is yaml.MappingEndEvent or event_type is yaml.SequenceEndEvent:
                self._close_collection()
            elif event_type is yaml.AliasEvent:
                self._add_alias(event.anchor)
        return self._root()

    def line_of(self, key_path: KeyPath) -> int | None:
        """Follow a key path as far as it exists, and return the line that it reaches."""
        line = None
        value = self._root()
        for key in key_path:
            if (id(value), key) not in self._lines:
                break
            if isinstance(value, dict) and key not in value:  # A << key has a line, but is merged away.
                break
            line = self._lines[id(value), key]
            value = value[key]
        return line

    def _root(self) -> Any:
        if not self._documents:
            return None
        return self._documents[0]

    def _add_scalar(self, event: Any) -> None:
        """Take a scalar as a key if a mapping is waiting for one, and otherwise as a value."""
        text_size = len(event.value) // _CHARS_PER_VALUE
        self._text_size += text_size
        parent = self._stack[-1]
        if parent.key is None and type(parent.value) is dict:
            self._start_entry(parent, event.value)
            return
        value = self._scalar_value(event)
        if not event.style and (value is None or isinstance(value, str)):
            self._warn_if_cut(event, parent.key or parent.own_key)
        if event.anchor:
            self._anchors[event.anchor] = _Anchored(value, size=1 + text_size, height=0)
        self._add_value(value, size=1, height=0)

    def _warn_if_cut(self, event: Any, key: str | None) -> None:
        """Warn if a comment seems to have taken the end of an unquoted value."""
        end = event.end_mark
        if end.line >= len(self._text_lines) or len(self.warnings) >= _MAX_WARNINGS:
            return
        line = self._text_lines[end.line]
        if "#" not in line:
            return
        warning = cut_text_warning(key, event.value, line[end.column : end.column + _LOOK_AHEAD_CHARS])
        if warning:
            self.warnings.append((end.line + 1, warning))

    def _start_entry(self, mapping: _OpenCollection, key: str) -> None:
        if key in mapping.value:
            raise ValueError(f'the key "{key}" is given twice. Keep one.')
        mapping.key = key
        self._lines[id(mapping.value), key] = self.line
        is_top_level = len(self._stack) == 2
        if is_top_level:
            self._is_under_text_key = key in self._text_keys

    def _scalar_value(self, event: Any) -> Any:
        text: str = event.value
        if event.tag:
            _check_tag(event.tag)
            return text
        if event.style:  # In quotes, or a | or > block.
            return text
        if text in _NULLS:
            return None
        if self._is_under_text_key:
            return text
        if _NUMBER.fullmatch(text) and math.isfinite(float(text)):
            if _INTEGER.fullmatch(text):
                return int(text)
            return float(text)
        return _BOOLEANS.get(text, text)

    def _open_collection(self, event: Any, value: dict[str, Any] | list[Any]) -> None:
        if event.tag:
            _check_tag(event.tag)
        own_key = self._stack[-1].key
        self._add_value(value, size=1, height=1)
        size_so_far = self._value_count + self._text_size
        self._stack.append(_OpenCollection(value, event.anchor, size_so_far, own_key=own_key))

    def _close_collection(self) -> None:
        closed = self._stack.pop()
        if type(closed.value) is dict and "<<" in closed.value:
            _apply_merge_key(closed.value)
        if closed.anchor:
            contents_size = self._value_count + self._text_size - closed.size_before
            self._anchors[closed.anchor] = _Anchored(closed.value, size=1 + contents_size, height=closed.height)
        parent = self._stack[-1]
        parent.height = max(parent.height, closed.height + 1)

    def _add_alias(self, anchor: str) -> None:
        if anchor not in self._anchors:
            raise ValueError(f"*{anchor} names no finished anchor. Put text that starts with * in quotes.")
        anchored = self._anchors[anchor]
        self._add_value(anchored.value, size=anchored.size, height=anchored.height)

    def _add_value(self, value: Any, size: int, height: int) -> None:
        """Put a value in the innermost open collection. It counts as `size` values, nested `height` levels deep."""
        self._value_count += size
        if self._value_count > limits.MANIFEST_VALUES:
            raise ValueError(f"the file has more than {limits.MANIFEST_VALUES} values once aliases are written out.")
        if len(self._stack) - 1 + height > limits.MANIFEST_DEPTH:
            raise ValueError(f"the file is nested more than {limits.MANIFEST_DEPTH} levels deep.")

        parent = self._stack[-1]
        if height >= parent.height:
            parent.height = height + 1
        if type(parent.value) is dict:
            if parent.key is None:
                raise ValueError("a key must be text. Put a value that starts with { or [ in quotes.")
            parent.value[parent.key] = value
            parent.key = None
        elif parent.value is self._documents and self._documents:
            if value is not None:  # A last --- with nothing after it does no harm.
                raise ValueError("a second document starts here. Remove the --- above it.")
        else:
            self._lines[id(parent.value), len(parent.value)] = self.line
            parent.value.append(value)


def _check_tag(tag: str) -> None:
    """Refuse every tag but `!!str`."""
    if tag != "tag:yaml.org,2002:str":
        raise ValueError(f"YAML tags such as {tag} are not supported. Put text that starts with ! in quotes.")


def _apply_merge_key(mapping: dict[str, Any]) -> None:
    """Replace a mapping's `<<` key with the entries of the mappings under it. Its own entries win."""
    sources = mapping.pop("<<")
    if not isinstance(sources, list):
        sources = [sources]
    for source in sources:
        if not isinstance(source, dict):
            raise ValueError("<< takes a mapping, or a list of mappings.")
        for key, value in source.items():
            mapping.setdefault(key, value)
