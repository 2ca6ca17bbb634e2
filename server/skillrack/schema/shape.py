"""Questions about a schema that has no references left in it."""

from collections.abc import Iterator
from typing import Any

from skillrack.problems import KeyPath

Node = dict[str, Any]

SINGLE = frozenset(
    {"items", "additionalProperties", "unevaluatedItems", "unevaluatedProperties"}
    | {"contains", "propertyNames", "not", "if", "then", "else", "contentSchema"}
)
LISTS = frozenset({"allOf", "anyOf", "oneOf", "prefixItems"})
MAPS = frozenset({"properties", "patternProperties", "dependentSchemas"})

_TYPES: dict[type, str] = {
    str: "string",
    bool: "boolean",
    int: "number",
    float: "number",
    list: "array",
    dict: "object",
    type(None): "null",
}


def type_of(value: object) -> str:
    return _TYPES[type(value)]


def declared_types(node: Node) -> list[str]:
    declared: str | list[str] = node.get("type", [])
    return [declared] if isinstance(declared, str) else declared


def children(node: Node) -> Iterator[tuple[KeyPath, Node]]:
    for keyword, value in node.items():
        if keyword in SINGLE and isinstance(value, dict):
            yield (keyword,), value
        elif keyword in LISTS:
            yield from (((keyword, index), child) for index, child in enumerate(value))
        elif keyword in MAPS:
            yield from (((keyword, name), child) for name, child in value.items())


def walk(node: Node, location: KeyPath = ()) -> Iterator[tuple[KeyPath, Node]]:
    yield location, node
    for steps, child in children(node):
        yield from walk(child, location + steps)


def allows(node: Node, kind: str) -> bool:
    """Whether some value of a JSON type may pass. Integers count as numbers. When unsure, yes."""
    types = declared_types(node)
    if types and kind not in types and not (kind == "number" and "integer" in types):
        return False
    if "const" in node and type_of(node["const"]) != kind:
        return False
    if "enum" in node and kind not in map(type_of, node["enum"]):
        return False
    if "not" in node and node["not"].keys() <= {"type"} and kind in (declared_types(node["not"]) or [kind]):
        return False
    return all(allows(branch, kind) for branch in node.get("allOf", ())) and all(
        any(allows(branch, kind) for branch in node[keyword]) for keyword in ("anyOf", "oneOf") if keyword in node
    )


def fitting(branches: list[Node], value: Any) -> list[int]:
    """The alternatives that a value may be meant for: by its type, then by a key with a fixed value, such as `kind`."""
    found = [index for index, branch in enumerate(branches) if allows(branch, type_of(value))]
    if len(found) > 1 and isinstance(value, dict):
        return [index for index in found if not _contradicts(value, branches[index])]
    return found


def _contradicts(value: dict[str, Any], branch: Node) -> bool:
    for name, node in branch.get("properties", {}).items():
        options = [node["const"]] if "const" in node else node.get("enum", ())
        if len(options) == 1 and isinstance(options[0], str) and value.get(name) not in (None, options[0]):
            return True
    return False
