"""Fills in defaults and mends two habits of clients: JSON sent as a string, and null sent for "not given"."""

import copy
from functools import cached_property
from typing import Any

from skillrack import jsontext
from skillrack.schema.shape import Node, allows, declared_types, type_of


class Mender:
    """Works out what it needs from its schema once, on first use. It never changes the value that it is given."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self._decodes = not allows(node, "string")
        self._takes_null = allows(node, "null")
        types = declared_types(node)
        self._whole = "integer" in types and "number" not in types
        self._same_value: dict[str, list[Mender]] = {}

    def mend(self, value: Any) -> Any:
        if isinstance(value, str):
            if not self._decodes:
                return value
            try:
                decoded = jsontext.decode(value)
            except ValueError:
                return value
            if isinstance(decoded, str):
                return value
            value = decoded
        if isinstance(value, dict):
            value = self._mend_object(value)
        elif isinstance(value, list):
            first, rest = self._items
            head = [mender.mend(item) for mender, item in zip(first, value, strict=False)]
            value = head + ([rest.mend(item) for item in value[len(head) :]] if rest else value[len(head) :])
        elif self._whole and isinstance(value, float) and value.is_integer():
            value = int(value)  # The same JSON number, in the form that range() and slices take.
        for mender in self._branches(type_of(value)):
            value = mender.mend(value)
        return value

    def _mend_object(self, given: dict[str, Any]) -> dict[str, Any]:
        mended = {}
        for name, value in given.items():
            if mender := self._properties.get(name):
                value = mender.mend(value)
                if value is None and not mender._takes_null and name not in self._node.get("required", ()):
                    continue
            elif self._others:
                value = self._others.mend(value)
            mended[name] = value
        for name, default in self._defaults.items():
            if name not in mended:
                mended[name] = self._properties[name].mend(copy.deepcopy(default))
        return mended

    @cached_property
    def _properties(self) -> dict[str, "Mender"]:
        return {name: Mender(node) for name, node in self._node.get("properties", {}).items()}

    @cached_property
    def _defaults(self) -> dict[str, Any]:
        return {name: node["default"] for name, node in self._node.get("properties", {}).items() if "default" in node}

    @cached_property
    def _others(self) -> "Mender | None":
        node = self._node.get("additionalProperties")
        # Telling which keys the patterns take would mean running them here, with no limit on their time.
        return Mender(node) if isinstance(node, dict) and "patternProperties" not in self._node else None

    @cached_property
    def _items(self) -> tuple[list["Mender"], "Mender | None"]:
        rest = self._node.get("items")
        return [Mender(node) for node in self._node.get("prefixItems", ())], Mender(rest) if rest else None

    def _branches(self, kind: str) -> list["Mender"]:
        """Every part of an allOf, and the alternative that the value's type leaves no doubt about."""
        if kind not in self._same_value:
            nodes = list(self._node.get("allOf", ()))
            for keyword in ("anyOf", "oneOf"):
                fitting = [node for node in self._node.get(keyword, ()) if allows(node, kind)]
                nodes += fitting if len(fitting) == 1 else []
            self._same_value[kind] = [Mender(node) for node in nodes]
        return self._same_value[kind]
