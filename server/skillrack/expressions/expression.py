"""One JMESPath expression: what it refers to, and its value within a budget, since it runs in the server."""

from typing import Any

import jmespath
from jmespath.exceptions import JMESPathError
from jmespath.functions import Functions, signature
from jmespath.visitor import Options, TreeInterpreter

from skillrack import limits
from skillrack.api.errors import SkillError
from skillrack.problems import did_you_mean, show_value

_LONGEST = 2000
_MOST_VISITS = 1_000_000
_HEAVIEST = 2 * limits.RESULT_BYTES
# Of these, only the first child sees the same value as the whole.
_CHAINS = (
    "subexpression",
    "pipe",
    "index_expression",
    "projection",
    "value_projection",
    "filter_projection",
    "flatten",
)
_BUILDS = ("multi_select_list", "multi_select_dict", "function_expression", "flatten", "projection")

Path = tuple[str, ...]


def check_weight(weight: int) -> None:
    if weight > _HEAVIEST:
        raise SkillError(f"An expression builds a value of over {limits.size(_HEAVIEST)}.", code="too_large")


class Scales:
    """Weighs values as their JSON would be. A list can hold one value many times over, and so double at no cost."""

    def __init__(self) -> None:
        self._known: dict[int, tuple[object, int]] = {}

    def weigh(self, value: Any) -> int:
        if not isinstance(value, dict | list):
            return len(value) + 1 if isinstance(value, str) else 1
        if id(value) not in self._known:
            parts = [*value, *value.values()] if isinstance(value, dict) else value
            self._known[id(value)] = value, 1 + sum(map(self.weigh, parts))
        return self._known[id(value)][1]

    def limit(self, value: Any) -> Any:
        check_weight(self.weigh(value))
        return value


class _Functions(Functions):
    @signature({"types": ["string"]}, {"types": ["array-string"]})
    def _func_join(self, separator: str, array: list[str]) -> str:
        check_weight(len(separator) * len(array))
        return separator.join(array)

    @signature({"types": ["object"], "variadic": True})
    def _func_merge(self, *objects: Any) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        for each in objects:  # The library checks the type of the first alone.
            merged.update(each)
        if not all(isinstance(key, str) for key in merged):
            raise ValueError("merge() takes objects")
        return merged


class _Bounded(TreeInterpreter):
    def __init__(self, scales: Scales) -> None:
        super().__init__(Options(custom_functions=_Functions()))
        self._scales = scales
        self._visits = 0

    def visit(self, node: Any, *args: Any, **kwargs: Any) -> Any:
        self._visits += 1
        if self._visits > _MOST_VISITS:
            raise SkillError(f"An expression takes over {_MOST_VISITS} steps.", code="too_large")
        value = super().visit(node, *args, **kwargs)
        return self._scales.limit(value) if node["type"] in _BUILDS else value


class Expression:
    def __init__(self, text: str) -> None:
        """Raises `ValueError`."""
        self.text = text.strip()
        try:
            if len(text) > _LONGEST:
                raise ValueError(f"has an expression of over {_LONGEST} characters")
            self._tree: Any = jmespath.compile(self.text).parsed
            _check_functions(self._tree)
            self.filters_by = _in_filters(self._tree)
            self.refers_to = _heads(self._tree)
            """The first one or two names of each path into the scope. () is the whole scope."""
        except (JMESPathError, RecursionError) as error:
            reason = (
                str(error)
                .partition("\n")[0]
                .partition(", for expression")[0]
                .removeprefix("Invalid jmespath expression: ")
            )
            hint = "Text goes in 'single quotes', numbers in `backticks`, and a name with - in \"double quotes\""
            raise ValueError(
                f"has {show_value(self.text)}, which is not JMESPath: {reason.rstrip(':.')}. {hint}"
            ) from None
        fields = self._tree["children"] if self._tree["type"] == "subexpression" else [self._tree]
        self.path: Path | None = (
            tuple(each["value"] for each in fields) if all(each["type"] == "field" for each in fields) else None
        )
        """The names, if it is no more than a.b.c."""

    def value(self, scope: dict[str, Any], scales: Scales) -> Any:
        try:
            return _Bounded(scales).visit(self._tree, scope)
        except (JMESPathError, TypeError, ValueError, ArithmeticError, RecursionError) as error:
            raise SkillError(f"${{{self.text}}} cannot be worked out: {str(error)[:500]}") from None


def _check_functions(node: Any, *, is_argument: bool = False) -> None:
    if not isinstance(node, dict):
        return
    is_call, name = node["type"] == "function_expression", node.get("value")
    if is_call and name not in Functions.FUNCTION_TABLE:
        advice = did_you_mean(str(name), Functions.FUNCTION_TABLE).rstrip(".")
        raise ValueError(f"uses {name}(), which JMESPath does not have. {advice}")
    wanted: Any = Functions.FUNCTION_TABLE[str(name)]["signature"] if is_call else ()
    if is_call and len(node["children"]) != len(wanted) and not (wanted[-1].get("variadic") and node["children"]):
        raise ValueError(f"gives {name}() {len(node['children'])} arguments, and it takes {len(wanted)}")
    if node["type"] == "expref" and not is_argument:
        raise ValueError("has an & outside a function's arguments")
    for index, child in enumerate(node["children"]):
        _check_functions(child, is_argument=index < len(wanted) and "expref" in wanted[index]["types"])


def _in_filters(node: Any) -> list[Path]:
    if not isinstance(node, dict):
        return []
    own = _heads(node["children"][2]) if node["type"] == "filter_projection" else []
    return own + [path for child in node["children"] for path in _in_filters(child)]


def _heads(node: Any) -> list[Path]:
    kind, children = node["type"], node["children"]
    if kind == "field":
        return [(node["value"],)]
    if kind in ("current", "identity"):
        return [()]
    if kind in ("subexpression", "pipe") and children[0]["type"] == "field":
        return [(children[0]["value"], *rest[:1]) for rest in _heads(children[1])] or [(children[0]["value"],)]
    if kind in _CHAINS:
        return _heads(children[0])
    return [] if kind in ("expref", "literal") else [path for child in children for path in _heads(child)]
