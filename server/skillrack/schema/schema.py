"""The JSON Schema of a skill's parameters or result: it checks values, and estimates what a check can cost.

The estimate lets a caller send a slow check to a worker process, where it can be stopped, and make the rest at once.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import jsonschema_rs

from skillrack import jsontext
from skillrack.schema.normalize import Normalizer
from skillrack.schema.patterns import LINEAR_ENGINE, steps_per_byte
from skillrack.schema.shape import Node, walk

# A step is some tens of nanoseconds, so work within the budget holds the event loop for milliseconds at worst.
_BUDGET_STEPS = 1_000_000
_EXPLAINING_FACTOR = 200  # Listing faults is taken to cost this many times as much for each value.
_SCAN_STEPS_PER_BYTE = 0.02
_FORMAT_STEPS_PER_BYTE = 5
_ENUM_OPTIONS_PER_STEP = 10

# `unevaluated*` and recursion can be exponential in the nesting, and these formats compile or transcode the value.
_UNBOUNDED_KEYWORDS = frozenset({"unevaluatedProperties", "unevaluatedItems", "$ref"})
_UNBOUNDED_FORMATS = ("regex", "idn-hostname", "idn-email")


@dataclass(frozen=True, slots=True)
class _Cost:
    """The most steps that a check takes for each value in a document, and for each byte of its JSON text."""

    per_value: float
    per_byte: float


class Schema:
    """A JSON Schema that has been through `inline`, ready to check values.

    It is compiled on first use, so that thousands of skills load quickly.
    """

    def __init__(self, node: Node, *, fills_nested_defaults: bool = True) -> None:
        self.json = node
        self.fills_nested_defaults = fills_nested_defaults
        """Whether defaults are filled in below the top level too."""

    @cached_property
    def normalizer(self) -> Normalizer:
        """What fills in a value's defaults and corrects clients' habits, before the value is checked."""
        return Normalizer(self.json, fills_nested_defaults=self.fills_nested_defaults)

    @cached_property
    def validator(self) -> jsonschema_rs.Draft202012Validator:
        """The compiled schema. It matches patterns in linear time, unless one of them needs backtracking."""
        pattern_options = None
        if math.isfinite(self._cost.per_byte):
            pattern_options = LINEAR_ENGINE
        return jsonschema_rs.Draft202012Validator(
            self.json, validate_formats=True, offline=True, pattern_options=pattern_options
        )

    def accepts(self, value: Any) -> bool:
        return self.validator.is_valid(value)

    def is_cheap(self, text: str, *, explaining: bool = False) -> bool:
        """Return whether the value with this JSON text can be checked in the server, where nothing can interrupt it.

        With `explaining`, the check is one that lists every fault, which costs more than a yes or no.
        """
        cost = self._cost
        per_value = cost.per_value
        if explaining:
            per_value *= _EXPLAINING_FACTOR
        steps = per_value * jsontext.values_at_most(text) + cost.per_byte * len(text)
        return steps <= _BUDGET_STEPS

    @cached_property
    def _cost(self) -> _Cost:
        """The worst case, in which every subschema is applied to every value."""
        per_value = 0.0
        per_byte = 0.0
        for _, node in walk(self.json):
            enum_steps = len(node.get("enum", ())) / _ENUM_OPTIONS_PER_STEP
            per_value += 1 + enum_steps + len(node.get("required", ()))
            if node.keys() & _UNBOUNDED_KEYWORDS or node.get("format") in _UNBOUNDED_FORMATS:
                per_value = math.inf

            pattern_steps = 0.0
            for pattern in patterns_of(node):
                pattern_steps += steps_per_byte(pattern) or 0
            per_byte += _SCAN_STEPS_PER_BYTE + pattern_steps
            if "format" in node:
                per_byte += _FORMAT_STEPS_PER_BYTE
        return _Cost(per_value, per_byte)


def patterns_of(node: Node) -> list[str]:
    """Return the regular expressions in a schema's own `pattern` and `patternProperties`."""
    patterns = list(node.get("patternProperties", ()))
    if "pattern" in node:
        patterns.insert(0, node["pattern"])
    return patterns
