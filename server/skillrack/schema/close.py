"""Closes the objects in a schema, so that a misspelled key is refused and not silently ignored.

An object is closed by `additionalProperties: false`. It may be described in parts, such as those of an `allOf`.
Then it is closed as a whole, since each part alone would refuse the keys of the others.
"""

from skillrack.problems import BadValue, KeyPath, did_you_mean
from skillrack.schema.shape import Node, children, is_recursive

# Subschemas that test a value which another schema describes. Closing one would change what it tests.
_CONDITIONS = frozenset({"not", "if", "then", "else", "dependentSchemas", "contains", "propertyNames", "contentSchema"})
# Subschemas that describe the very same object as the schema that holds them.
_PARTS = frozenset({"allOf", "anyOf", "oneOf", "then", "else", "dependentSchemas"})


def close_objects(node: Node, key_path: KeyPath = (), *, is_part: bool = False) -> None:
    """Close each object that lists properties, in place. Raise `BadValue` if one requires a key that it refuses.

    With `is_part`, the node is one part of an object that is closed further up.
    """
    lists_properties = _lists_properties(node)
    if "$ref" in node and is_part:
        raise _shared_definition(key_path)
    if lists_properties and not is_part:
        _close(node)
    _check_required(node, key_path)

    for steps, child in children(node):
        keyword = steps[0]
        if keyword in _CONDITIONS:
            if is_recursive(child):
                raise _shared_definition(key_path + steps)
            continue
        child_is_part = keyword == "allOf"
        if keyword in ("anyOf", "oneOf"):
            # Where nothing above them lists properties, each alternative is a whole object of its own.
            child_is_part = lists_properties or is_part
        close_objects(child, key_path + steps, is_part=child_is_part)


def _shared_definition(key_path: KeyPath) -> BadValue:
    """The error for a recursive `$ref` where its definition, which is closed for all its uses, must stay open."""
    return BadValue(key_path, "extends or tests a recursive $ref. Use that as a whole value, or spell it out here.")


def _lists_properties(node: Node) -> bool:
    """Return whether the schema, or a part of its `allOf`, names any property."""
    if node.get("properties"):
        return True
    return "allOf" in node and any(part.get("properties") for part in node["allOf"])


def _close(node: Node) -> None:
    """Allow only the keys that an object or its parts list, unless the author has said what other keys may be."""
    parts = _parts_of(node)
    for schema in (node, *parts):
        if "additionalProperties" in schema or "unevaluatedProperties" in schema:
            return
    node["additionalProperties"] = False
    # `additionalProperties` sees only the names beside it, so those of the parts are repeated here.
    for part in parts:
        for keyword in ("properties", "patternProperties"):
            for name in part.get(keyword, ()):
                node.setdefault(keyword, {}).setdefault(name, {})


def _parts_of(node: Node) -> list[Node]:
    """Return the subschemas, at any depth, that describe the very same object as `node`."""
    parts = []
    for steps, child in children(node):
        if steps[0] in _PARTS:
            parts.append(child)
            parts.extend(_parts_of(child))
    return parts


def _check_required(node: Node, key_path: KeyPath) -> None:
    """Refuse a closed object that requires a key which it does not list, since no value could fit it."""
    if node.get("additionalProperties") is not False or "patternProperties" in node:
        return
    known = node.get("properties", {})
    for name in node.get("required", ()):
        if name not in known:
            reason = f'names "{name}", which is not under `properties`. {did_you_mean(name, known)}'
            raise BadValue((*key_path, "required"), reason)
