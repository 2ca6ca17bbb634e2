"""A prepared schema, and an estimate of what checking a value against it can cost."""

import math
from functools import cached_property
from typing import Any

import jsonschema_rs

from skillrack import jsontext
from skillrack.schema.mend import Mender
from skillrack.schema.patterns import LINEAR, steps_per_byte
from skillrack.schema.shape import Node, walk

# A step is some tens of nanoseconds, so work within the budget holds the event loop for milliseconds at worst.
_BUDGET = 1_000_000
_STEPS_PER_FAULT = 200


def patterns_of(node: Node) -> list[str]:
    return [*([node["pattern"]] if "pattern" in node else ()), *node.get("patternProperties", ())]


class Schema:
    """Compiled on first use, so that thousands of skills load quickly."""

    def __init__(self, node: Node) -> None:
        self.json = node

    @cached_property
    def mender(self) -> Mender:
        return Mender(self.json)

    @cached_property
    def validator(self) -> jsonschema_rs.Draft202012Validator:
        options = LINEAR if math.isfinite(self._cost[1]) else None
        return jsonschema_rs.Draft202012Validator(
            self.json, validate_formats=True, offline=True, pattern_options=options
        )

    def accepts(self, value: Any) -> bool:
        return self.validator.is_valid(value)

    def is_cheap(self, text: str, *, explaining: bool = False) -> bool:
        """Whether the value with this JSON text can be checked in the server, where nothing can interrupt it."""
        per_value, per_byte = self._cost
        per_value *= _STEPS_PER_FAULT if explaining else 1
        return per_value * jsontext.values_at_most(text) + per_byte * len(text) <= _BUDGET

    @cached_property
    def _cost(self) -> tuple[float, float]:
        per_value, per_byte = 0.0, 0.0
        for _, node in walk(self.json):
            per_value += 1 + len(node.get("enum", ())) / 10 + len(node.get("required", ()))
            per_byte += 0.02 + sum(steps_per_byte(pattern) or 0 for pattern in patterns_of(node))
            per_byte += 5 if "format" in node else 0
            # `unevaluated*` is exponential in the nesting, and these formats compile or transcode the value.
            if node.keys() & {"unevaluatedProperties", "unevaluatedItems"}:
                per_value = math.inf
            if node.get("format") in ("regex", "idn-hostname", "idn-email"):
                per_value = math.inf
        return per_value, per_byte
