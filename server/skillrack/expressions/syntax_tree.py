"""Inspects a parsed JMESPath expression without evaluating it, so that mistakes are found when a skill loads.

A node of the `jmespath` library's tree is a dict with a "type", its "children" and sometimes a "value".
The children of a slice are plain numbers or None.
"""

from collections.abc import Sequence
from typing import Any

from jmespath.functions import Functions

from skillrack.problems import did_you_mean

Path = tuple[str, ...]
"""The names in `a.b.c`. The empty path is the scope: the whole value that the expression is evaluated on."""

# In these, only the first child sees the scope. Each later child sees the result of the one before it.
_CHAINED_NODES = (
    "subexpression",
    "pipe",
    "index_expression",
    "projection",
    "value_projection",
    "filter_projection",
    "flatten",
)


def check_functions(node: Any, *, may_be_reference: bool = False) -> None:
    """Raise `ValueError` for an unknown function, a wrong number of arguments, or a misplaced `&`.

    `&expression` is a reference. It is allowed only as an argument of a function that takes one, such as `sort_by`.
    """
    if not isinstance(node, dict):
        return
    if node["type"] == "expref" and not may_be_reference:
        raise ValueError("has an & outside a function's arguments")
    parameters: Sequence[Any] = ()
    if node["type"] == "function_expression":
        parameters = _check_call(node["value"], argument_count=len(node["children"]))
    for index, child in enumerate(node["children"]):
        takes_reference = index < len(parameters) and "expref" in parameters[index]["types"]
        check_functions(child, may_be_reference=takes_reference)


def _check_call(name: str, argument_count: int) -> Sequence[Any]:
    """Check that a function exists and takes this many arguments, and return its parameters."""
    if name not in Functions.FUNCTION_TABLE:
        advice = did_you_mean(str(name), Functions.FUNCTION_TABLE).rstrip(".")
        raise ValueError(f"uses {name}(), which JMESPath does not have. {advice}")
    parameters: Any = Functions.FUNCTION_TABLE[name]["signature"]
    fits_variadic = parameters[-1].get("variadic") and argument_count > 0
    if argument_count != len(parameters) and not fits_variadic:
        raise ValueError(f"gives {name}() {argument_count} arguments, and it takes {len(parameters)}")
    return list(parameters)


def scope_paths(node: Any) -> list[Path]:
    """Return the first one or two names of each path that the expression reads from its scope.

    For `steps.fetch.items[0]` that is `[("steps", "fetch")]`.
    """
    node_type = node["type"]
    children = node["children"]
    if node_type == "field":
        return [(node["value"],)]
    if node_type in ("current", "identity"):
        return [()]
    if node_type in ("expref", "literal"):
        return []
    if node_type in ("subexpression", "pipe") and children[0]["type"] == "field":
        first_name = children[0]["value"]
        paths_below = scope_paths(children[1])
        if not paths_below:
            return [(first_name,)]
        return [(first_name, *path[:1]) for path in paths_below]
    if node_type in _CHAINED_NODES:
        return scope_paths(children[0])
    paths = []
    for child in children:
        paths.extend(scope_paths(child))
    return paths


def filter_paths(node: Any) -> list[Path]:
    """Return the first one or two names of each path inside a `[?...]`, where the scope is an item of the list."""
    if not isinstance(node, dict):
        return []
    paths = []
    if node["type"] == "filter_projection":
        _list, _projected, condition = node["children"]
        paths.extend(scope_paths(condition))
    for child in node["children"]:
        paths.extend(filter_paths(child))
    return paths


def literals(node: Any) -> list[Any]:
    """Return the values that are written in the expression. The items of a list count one by one."""
    if not isinstance(node, dict):
        return []
    if node["type"] == "literal":
        return node["value"] if isinstance(node["value"], list) else [node["value"]]
    return [value for child in node["children"] for value in literals(child)]


def plain_path(tree: Any) -> Path | None:
    """Return the names if the whole expression is no more than `a.b.c`, and otherwise None."""
    nodes = [tree]
    if tree["type"] == "subexpression":
        nodes = tree["children"]
    if any(node["type"] != "field" for node in nodes):
        return None
    return tuple(node["value"] for node in nodes)
