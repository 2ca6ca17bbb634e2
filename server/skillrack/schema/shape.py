"""Walks a schema, and answers questions about the types that it allows.

The schema must have been through `inline`, so that any `$ref` is a recursive one, into the `$defs` at the top.
"""

from collections.abc import Iterator
from typing import Any

from skillrack.problems import KeyPath
from skillrack.schema.keywords import HOLDS_SCHEMA, HOLDS_SCHEMA_LIST, HOLDS_SCHEMA_MAP

Node = dict[str, Any]
"""A schema or one of its subschemas, as JSON."""

REF_PREFIX = "#/$defs/"

_JSON_TYPES: dict[type, str] = {
    str: "string",
    bool: "boolean",
    int: "number",
    float: "number",
    list: "array",
    dict: "object",
    type(None): "null",
}


def type_of(value: object) -> str:
    """Return the JSON type of a value. An integer is a "number"."""
    return _JSON_TYPES[type(value)]


def declared_types(node: Node) -> list[str]:
    """Return the schema's `type` as a list, which is empty if it has none."""
    declared: str | list[str] = node.get("type", [])
    if isinstance(declared, str):
        return [declared]
    return declared


def children(node: Node) -> Iterator[tuple[KeyPath, Node]]:
    """Yield each direct subschema with the keys that lead to it, such as ("properties", "city")."""
    for keyword, value in node.items():
        if keyword in HOLDS_SCHEMA and isinstance(value, dict):
            yield (keyword,), value
        elif keyword in HOLDS_SCHEMA_LIST:
            for index, child in enumerate(value):
                yield (keyword, index), child
        elif keyword in HOLDS_SCHEMA_MAP or keyword == "$defs":
            for name, child in value.items():
                yield (keyword, name), child


def walk(node: Node, key_path: KeyPath = ()) -> Iterator[tuple[KeyPath, Node]]:
    """Yield the schema and every subschema in it, each with its key path, parents first."""
    yield key_path, node
    for steps, child in children(node):
        yield from walk(child, key_path + steps)


def definition_name(node: Node) -> str | None:
    """Return the key in `$defs` that a schema's `$ref` points to, or None if it has no `$ref`."""
    if "$ref" not in node:
        return None
    return str(node["$ref"]).removeprefix(REF_PREFIX)


def followed(node: Node, definitions: dict[str, Node]) -> Node:
    """Return what a schema's `$ref` points to in the `$defs` of the whole, or else the schema itself."""
    return definitions.get(definition_name(node) or "", node)


def is_recursive(node: Node) -> bool:
    return any("$ref" in subschema for _, subschema in walk(node))


def allows(node: Node, json_type: str) -> bool:
    """Return whether some value of a JSON type may pass. Integers count as numbers. When unsure, the answer is yes."""
    if _rules_out(node, json_type):
        return False
    for part in node.get("allOf", ()):
        if not allows(part, json_type):
            return False
    for keyword in ("anyOf", "oneOf"):
        if keyword in node and not any(allows(branch, json_type) for branch in node[keyword]):
            return False
    return True


def _rules_out(node: Node, json_type: str) -> bool:
    """Return whether the schema's own `type`, `const`, `enum` or `not` refuses every value of a JSON type."""
    types = declared_types(node)
    if types and json_type not in types:
        allows_whole_numbers = json_type == "number" and "integer" in types
        if not allows_whole_numbers:
            return True
    if "const" in node and type_of(node["const"]) != json_type:
        return True
    if "enum" in node and json_type not in map(type_of, node["enum"]):
        return True
    return "not" in node and _accepts_every_value(node["not"], json_type)


def _accepts_every_value(node: Node, json_type: str) -> bool:
    """Return whether a schema surely accepts every value of a JSON type, having no rule other than `type`."""
    if node.keys() - {"type"}:
        return False
    types = declared_types(node)
    return not types or json_type in types


def candidate_branches(branches: list[Node], value: Any) -> list[int]:
    """Return the indexes of the `anyOf` or `oneOf` branches that a value may be meant for.

    They are chosen by the value's type. If that leaves several, a key with a fixed value, such as `kind`, decides.
    """
    candidates = [index for index, branch in enumerate(branches) if allows(branch, type_of(value))]
    if len(candidates) > 1 and isinstance(value, dict):
        return [index for index in candidates if not _contradicts(value, branches[index])]
    return candidates


def _contradicts(value: dict[str, Any], branch: Node) -> bool:
    """Return whether the branch fixes a key to one string, and the object gives something else for that key."""
    for name, node in branch.get("properties", {}).items():
        options = node.get("enum", ())
        if "const" in node:
            options = [node["const"]]
        is_fixed = len(options) == 1 and isinstance(options[0], str)
        if is_fixed and value.get(name) not in (None, options[0]):
            return True
    return False
