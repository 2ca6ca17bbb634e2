"""Fills in defaults and mends two habits of clients: JSON sent as a string, and null sent for "not given"."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from skillrack import jsontext
from skillrack.schema.shape import Node, allows, declared_types, fitting


class TooMuchWork(Exception):
    pass


@dataclass(slots=True)
class Effort:
    """Defaults multiply: a short list of empty objects can stand for millions of values."""

    steps: int

    def spend(self, steps: int) -> None:
        self.steps -= steps
        if self.steps < 0:
            raise TooMuchWork


class Mender:
    """Works out what it needs from its schema once, on first use. It never changes the value that it is given."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self._decodes = not allows(node, "string")
        self._takes_null = allows(node, "null")
        types = declared_types(node)
        self._whole = "integer" in types and "number" not in types
        self._steps = 1 + sum(len(node.get(keyword, ())) for keyword in ("anyOf", "oneOf"))

    def mend(self, value: Any, effort: Effort) -> Any:
        effort.spend(self._steps)
        if isinstance(value, str) and self._decodes:
            try:
                decoded = jsontext.decode(value)
            except ValueError:
                return value
            value = value if isinstance(decoded, str) else decoded
        if isinstance(value, str):
            return value
        if isinstance(value, dict):
            value = self._mend_object(value, effort)
        elif isinstance(value, list):
            first, rest = self._items
            head, tail = zip(first, value, strict=False), value[len(first) :]
            value = [mender.mend(item, effort) for mender, item in head]
            value += [rest.mend(item, effort) for item in tail] if rest else tail
        elif self._whole and isinstance(value, float) and value.is_integer():
            value = int(value)  # The same JSON number, in the form that range() and slices take.
        for keyword, menders in self._branches.items():
            # Every part of an allOf applies, and the one alternative that the value leaves no doubt about.
            chosen = range(len(menders)) if keyword == "allOf" else fitting(self._node[keyword], value)
            for index in chosen if keyword == "allOf" or len(chosen) == 1 else ():
                value = menders[index].mend(value, effort)
        return value

    def _mend_object(self, given: dict[str, Any], effort: Effort) -> dict[str, Any]:
        effort.spend((len(given) + len(self._defaults)) // 4)
        mended = {}
        for name, value in given.items():
            if mender := self._properties.get(name):
                value = mender.mend(value, effort)
                if value is None and not mender._takes_null and name not in self._node.get("required", ()):
                    continue
            elif self._others:
                value = self._others.mend(value, effort)
            mended[name] = value
        for name, (default, steps) in self._defaults.items():
            if name not in mended:
                effort.spend(steps)
                mended[name] = self._properties[name].mend(default, effort)
        return mended

    @cached_property
    def _properties(self) -> dict[str, "Mender"]:
        return {name: Mender(node) for name, node in self._node.get("properties", {}).items()}

    @cached_property
    def _defaults(self) -> dict[str, tuple[Any, int]]:
        """Each with the steps that its size is worth."""
        nodes = self._node.get("properties", {}).items()
        return {name: (node["default"], len(str(node["default"])) // 8) for name, node in nodes if "default" in node}

    @cached_property
    def _others(self) -> "Mender | None":
        node = self._node.get("additionalProperties")
        # Telling which keys the patterns take would mean running them here, with no limit on their time.
        return Mender(node) if isinstance(node, dict) and "patternProperties" not in self._node else None

    @cached_property
    def _items(self) -> tuple[list["Mender"], "Mender | None"]:
        rest = self._node.get("items")
        return [Mender(node) for node in self._node.get("prefixItems", ())], Mender(rest) if rest else None

    @cached_property
    def _branches(self) -> dict[str, list["Mender"]]:
        keywords = ("allOf", "anyOf", "oneOf")
        return {keyword: list(map(Mender, self._node[keyword])) for keyword in keywords if keyword in self._node}
