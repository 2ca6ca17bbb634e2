"""Evaluates JMESPath within limits on steps and size, since expressions run in the server's own process.

The expressions are those that authors write in workflows. A step is one visit to a node of an expression's syntax tree,
and a size is a rough count of characters as JSON.
"""

from typing import Any

from jmespath.functions import Functions, signature
from jmespath.visitor import Options, TreeInterpreter

from skillrack import limits
from skillrack.api.errors import SkillError

_MAX_STEPS = 1_000_000
_MAX_SIZE = 2 * limits.RESULT_BYTES
# The kinds of node that build a new value, rather than pick out an existing one.
_BUILDING_NODES = ("multi_select_list", "multi_select_dict", "function_expression", "flatten", "projection")


def check_size(size: int) -> None:
    """Raise `SkillError` if an expression may not build a value of this size."""
    if size > _MAX_SIZE:
        raise SkillError(f"An expression builds a value of over {limits.size(_MAX_SIZE)}.", code="too_large")


class SizeMeter:
    """Estimates how long values would be as JSON, without writing them out.

    A list can hold one value many times over, so an expression can double a value again and again at no cost.
    To keep up with that, each list and object is measured only once.
    """

    def __init__(self) -> None:
        # Sizes by `id()`. The value is kept as well, so that no other value can get its id.
        self._measured: dict[int, tuple[object, int]] = {}

    def measure(self, value: Any) -> int:
        if isinstance(value, str):
            return len(value) + 1
        if not isinstance(value, dict | list):
            return 1
        if id(value) in self._measured:
            _, size = self._measured[id(value)]
            return size
        size = 1 + sum(map(self.measure, value))  # A list's items, or an object's keys.
        if isinstance(value, dict):
            size += sum(map(self.measure, value.values()))
        self._measured[id(value)] = (value, size)
        return size

    def check(self, value: Any) -> None:
        """Raise `SkillError` if the value is too large."""
        check_size(self.measure(value))


class _CheckedFunctions(Functions):
    """JMESPath's functions, with checks added to two. The base class takes `_func_NAME` for the function NAME."""

    @signature({"types": ["string"]}, {"types": ["array-string"]})
    def _func_join(self, separator: str, array: list[str]) -> str:
        # The separator is repeated, so the result can be far larger than the arguments.
        check_size(len(separator) * len(array))
        return separator.join(array)

    @signature({"types": ["object"], "variadic": True})
    def _func_merge(self, *objects: Any) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        for mapping in objects:
            merged.update(mapping)
        # The library checks only the first argument's type, and a list of pairs could bring in any key.
        if not all(isinstance(key, str) for key in merged):
            raise ValueError("merge() takes objects")
        return merged


class BoundedInterpreter(TreeInterpreter):
    """Evaluates one expression. Raises `SkillError` once it takes too many steps or builds too large a value."""

    def __init__(self, meter: SizeMeter) -> None:
        super().__init__(Options(custom_functions=_CheckedFunctions()))
        self._meter = meter
        self._steps = 0

    def visit(self, node: Any, *args: Any, **kwargs: Any) -> Any:
        """Evaluate a node. The base class calls this again for each child, so every step is counted here."""
        self._steps += 1
        if self._steps > _MAX_STEPS:
            raise SkillError(f"An expression takes over {_MAX_STEPS} steps.", code="too_large")
        value = super().visit(node, *args, **kwargs)
        if node["type"] in _BUILDING_NODES:
            self._meter.check(value)
        return value
