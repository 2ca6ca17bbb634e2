"""Tidies a value, such as a call's arguments, before it is validated against a JSON Schema.

Defaults are filled in, and two habits of clients are corrected: JSON sent as a string, and null or "" sent for
"not given".
"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import jsonschema_rs

from skillrack import jsontext
from skillrack.schema.shape import (
    Node,
    allows,
    candidate_branches,
    declared_types,
    definition_name,
    followed,
    is_recursive,
)

# A step is the work of tidying one value. These say how much other work counts as one.
_KEYS_PER_STEP = 4
_DEFAULT_CHARS_PER_STEP = 8


class TooMuchWork(Exception):
    """Tidying a value would take more steps than its `StepBudget` allows."""


@dataclass(slots=True)
class StepBudget:
    """The number of steps that tidying may still take.

    It needs a bound because defaults multiply: a short list of empty objects can stand for millions of values.
    """

    steps: int

    def spend(self, steps: int) -> None:
        """Use up some steps, and raise `TooMuchWork` if there were too few."""
        self.steps -= steps
        if self.steps < 0:
            raise TooMuchWork


@dataclass(frozen=True, slots=True)
class _Default:
    """A property's default, with the steps that its size is worth."""

    value: Any
    steps: int


@dataclass(frozen=True, slots=True)
class _Shared:
    """What the normalizers of one schema share."""

    definitions: dict[str, Node]
    """Its `$defs`. They are missing if a part of a schema is used by itself, and then a `$ref` is not followed."""
    fills_nested_defaults: bool
    definition_normalizers: dict[str, "Normalizer"] = field(default_factory=dict)


class Normalizer:
    """Tidies values for one schema, with a further `Normalizer` for each subschema.

    This runs in every call, so what it needs from the schema is worked out once, on first use.
    """

    def __init__(self, node: Node, *, fills_nested_defaults: bool = True, shared: _Shared | None = None) -> None:
        """`shared` is given for a subschema."""
        self._node = node
        self._shared = shared or _Shared(node.get("$defs", {}), fills_nested_defaults)
        self._fills_defaults = shared is None or shared.fills_nested_defaults
        self._has_ref = "$ref" in node
        self._allows_string = allows(node, "string")
        self._allows_null = allows(node, "null")
        types = declared_types(node)
        self._wants_integer = "integer" in types and "number" not in types
        self._has_branches = "allOf" in node or "anyOf" in node or "oneOf" in node
        self._steps = 1 + len(node.get("anyOf", ())) + len(node.get("oneOf", ()))

    def normalize(self, value: Any, budget: StepBudget) -> Any:
        """Return the tidied value, which may still be invalid. The value that is given is never changed."""
        budget.spend(self._steps)
        if isinstance(value, str):
            if self._allows_string:
                return value
            value = _decode_json(value)
            if isinstance(value, str):
                return value

        if isinstance(value, dict):
            value = self._normalize_object(value, budget)
        elif isinstance(value, list):
            value = self._normalize_list(value, budget)
        elif self._wants_integer and isinstance(value, float) and value.is_integer():
            value = int(value)  # The same JSON number, in the form that range() and slices take.

        if self._has_ref and self._definition:
            value = self._definition.normalize(value, budget)
        if self._has_branches:
            return self._apply_branches(value, budget)
        return value

    def _normalize_object(self, given: dict[str, Any], budget: StepBudget) -> dict[str, Any]:
        budget.spend((len(given) + len(self._defaults)) // _KEYS_PER_STEP)
        tidied = {}
        for name, value in given.items():
            normalizer = self._properties.get(name)
            if normalizer is not None:
                value = normalizer.normalize(value, budget)
                if value is None and self._null_means_not_given(name):
                    continue
                if value == "" and not normalizer._accepts_empty_text:
                    continue
            elif self._other_properties is not None:
                value = self._other_properties.normalize(value, budget)
            tidied[name] = value

        for name, default in self._defaults.items():
            if name not in tidied:
                budget.spend(default.steps)
                tidied[name] = self._properties[name].normalize(default.value, budget)
        return tidied

    def _null_means_not_given(self, name: str) -> bool:
        """Return whether a property is optional and cannot be null."""
        return not self._properties[name]._allows_null and name not in self._node.get("required", ())

    def _normalize_list(self, given: list[Any], budget: StepBudget) -> list[Any]:
        tidied = []
        for normalizer, item in zip(self._prefix_items, given, strict=False):
            tidied.append(normalizer.normalize(item, budget))

        rest = given[len(tidied) :]
        rest_normalizer = self._other_items
        if rest_normalizer is None:
            return tidied + rest
        for item in rest:
            tidied.append(rest_normalizer.normalize(item, budget))
        return tidied

    def _apply_branches(self, value: Any, budget: StepBudget) -> Any:
        """Apply every part of an `allOf`, and the branch of an `anyOf` or `oneOf` if only one can be meant."""
        for keyword, normalizers in self._branches.items():
            if keyword == "allOf":
                for normalizer in normalizers:
                    value = normalizer.normalize(value, budget)
            else:
                candidates = candidate_branches(self._alternatives[keyword], value)
                if len(candidates) == 1:
                    value = normalizers[candidates[0]].normalize(value, budget)
        return value

    def _for_subschema(self, node: Node) -> "Normalizer":
        return Normalizer(node, shared=self._shared)

    @cached_property
    def _accepts_empty_text(self) -> bool:
        if not self._allows_string:
            return False
        if is_recursive(self._node):  # It cannot be compiled by itself.
            return True
        return jsonschema_rs.Draft202012Validator(self._node, validate_formats=True, offline=True).is_valid("")

    @cached_property
    def _definition(self) -> "Normalizer | None":
        """For what the `$ref` points to. All references to it share one, or deep values would make ever more."""
        name = definition_name(self._node)
        if name is None or name not in self._shared.definitions:
            return None
        normalizers = self._shared.definition_normalizers
        if name not in normalizers:
            normalizers[name] = self._for_subschema(self._shared.definitions[name])
        return normalizers[name]

    @cached_property
    def _properties(self) -> dict[str, "Normalizer"]:
        return {name: self._for_subschema(node) for name, node in self._node.get("properties", {}).items()}

    @cached_property
    def _defaults(self) -> dict[str, _Default]:
        defaults = {}
        for name, node in self._node.get("properties", {}).items():
            if "default" in node and self._fills_defaults:
                value = node["default"]
                defaults[name] = _Default(value, steps=len(str(value)) // _DEFAULT_CHARS_PER_STEP)
        return defaults

    @cached_property
    def _other_properties(self) -> "Normalizer | None":
        """For the keys that `properties` does not list."""
        if "patternProperties" in self._node:
            # Telling which keys the patterns take would mean running them here, with no limit on their time.
            return None
        node = self._node.get("additionalProperties")
        if not isinstance(node, dict):
            return None
        return self._for_subschema(node)

    @cached_property
    def _prefix_items(self) -> list["Normalizer"]:
        return [self._for_subschema(node) for node in self._node.get("prefixItems", ())]

    @cached_property
    def _other_items(self) -> "Normalizer | None":
        """For the items that follow `prefixItems`."""
        node = self._node.get("items")
        if not node:
            return None
        return self._for_subschema(node)

    @cached_property
    def _alternatives(self) -> dict[str, list[Node]]:
        """The schemas under `anyOf` and `oneOf`, with any `$ref` followed."""
        alternatives = {}
        for keyword in ("anyOf", "oneOf"):
            alternatives[keyword] = [followed(node, self._shared.definitions) for node in self._node.get(keyword, ())]
        return alternatives

    @cached_property
    def _branches(self) -> dict[str, list["Normalizer"]]:
        branches: dict[str, list[Normalizer]] = {}
        for keyword in ("allOf", "anyOf", "oneOf"):
            if keyword in self._node:
                branches[keyword] = [self._for_subschema(node) for node in self._node[keyword]]
        return branches


def _decode_json(text: str) -> Any:
    """Return the value that a string holds as JSON, or the same string if it holds none or only another string."""
    try:
        decoded = jsontext.decode(text)
    except ValueError:
        return text
    if isinstance(decoded, str):
        return text
    return decoded
