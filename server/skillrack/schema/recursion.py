"""Checks and completes the recursive references that `inline` leaves in a schema."""

from graphlib import CycleError, TopologicalSorter

from skillrack.problems import BadValue
from skillrack.schema.keywords import APPLIES_IN_PLACE
from skillrack.schema.shape import Node, allows, children, definition_name, walk

_JSON_TYPES = ("object", "array", "string", "number", "boolean", "null")


def link_definitions(root: Node) -> None:
    """Write beside each `$ref` the types that its definition allows. Raise `BadValue` if a check could never end.

    With the type in plain sight, neither clients nor our own code need to follow the reference to learn it.
    """
    definitions: dict[str, Node] = root["$defs"]
    types_by_name: dict[str, list[str]] = {}
    for name in _in_order_of_use(definitions):
        _add_types(_refs_in_place(definitions[name]), types_by_name)
        types_by_name[name] = [json_type for json_type in _JSON_TYPES if allows(definitions[name], json_type)]
    _add_types([node for _, node in walk(root)], types_by_name)


def _in_order_of_use(definitions: dict[str, Node]) -> list[str]:
    """The names of the definitions, each after those that it applies to the very same value."""
    uses = {}
    for name, definition in definitions.items():
        uses[name] = [definition_name(node) or "" for node in _refs_in_place(definition)]
    try:
        return list(TopologicalSorter(uses).static_order())
    except CycleError as cycle:
        name = cycle.args[1][0]
        reason = f"has a $ref to {name} that leads straight back to itself. Put it under `properties` or `items`."
        raise BadValue((), reason) from None


def _refs_in_place(node: Node) -> list[Node]:
    """The subschemas with a `$ref` that judge the same value as this schema does."""
    found = [node] if "$ref" in node else []
    for steps, child in children(node):
        if steps[0] in APPLIES_IN_PLACE:
            found += _refs_in_place(child)
    return found


def _add_types(nodes: list[Node], types_by_name: dict[str, list[str]]) -> None:
    for node in nodes:
        types = types_by_name.get(definition_name(node) or "", [])
        if len(types) == 1:
            node.setdefault("type", types[0])
        elif 1 < len(types) < len(_JSON_TYPES):
            node.setdefault("type", types)
