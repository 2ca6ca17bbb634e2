"""Copies a schema with every `$ref` replaced by what it points to. Nothing is ever fetched.

The schema is one that a skill's author wrote. The copy is what clients are shown and what values are checked against.
"""

from typing import Any
from urllib.parse import unquote

from skillrack import limits
from skillrack.problems import BadValue, KeyPath, show_value
from skillrack.schema.keywords import ANNOTATIONS, HOLDS_SCHEMA, HOLDS_SCHEMA_LIST, HOLDS_SCHEMA_MAP
from skillrack.schema.shape import Node

# Left out of the copy, since they only name, hold or point to schemas. So is MCP's x-mcp-header, because new clients
# drop a tool that misuses it.
_DROPPED = frozenset({"$schema", "$id", "$anchor", "$dynamicAnchor", "$defs", "definitions", "$ref", "x-mcp-header"})
# Keywords whose meaning depends on their neighbours, so that two schemas with some each cannot become one.
_DEPEND_ON_NEIGHBOURS = HOLDS_SCHEMA | HOLDS_SCHEMA_MAP | {"prefixItems", "minContains", "maxContains"}
# Under these, true and false are the usual way to write the schema, so they stay as they are.
_KEEP_BOOLEANS = frozenset({"additionalProperties", "unevaluatedProperties", "unevaluatedItems"})


def inline(schema: Any) -> Node:
    """Return a copy of a schema with no `$ref` in it, or raise `BadValue`.

    The schema must already have been checked to be valid JSON Schema.
    """
    try:
        return _Inliner(schema).copy(schema, key_path=(), depth=0, open_refs=())
    except RecursionError:
        raise BadValue((), "has too long a chain of $ref. Flatten it.") from None


class _Inliner:
    """Makes one copy, and counts its size as it goes: a few references can stand for a huge schema."""

    def __init__(self, root: Any) -> None:
        self._root = root
        self._subschemas = 0
        self._inlined_bytes = 0

    def copy(self, node: Any, key_path: KeyPath, depth: int, open_refs: tuple[str, ...]) -> Node:
        """Copy one subschema. `open_refs` are the references that were followed to reach it."""
        self._count_subschema(key_path, depth)
        # Some clients drop every tool over a boolean schema, so each is written as an object.
        if node is True:
            return {}
        if node is False:
            return {"not": {}}

        copied = self._copy_keywords(node, key_path, depth, open_refs)
        if self._inlined_bytes > limits.MANIFEST_BYTES:
            raise BadValue((), f"is over {limits.size(limits.MANIFEST_BYTES)} once $ref is written out. Split it.")

        if "$ref" in node:
            reference = node["$ref"]
            reference_path = (*key_path, "$ref")
            if reference in open_refs:
                raise BadValue(
                    reference_path,
                    "is recursive, so it cannot be written out for clients. Spell out the levels that you need, or "
                    "end with a plain `type: object`.",
                )
            target_path, target = _resolve(self._root, reference, reference_path)
            inlined = self.copy(target, target_path, depth, (*open_refs, reference))
            copied["allOf"] = [*copied.get("allOf", ()), inlined]
        return _merge_lone_all_of(copied)

    def _count_subschema(self, key_path: KeyPath, depth: int) -> None:
        self._subschemas += 1
        if depth > limits.SCHEMA_DEPTH:
            raise BadValue(key_path, f"is nested more than {limits.SCHEMA_DEPTH} levels deep. Flatten it.")
        if self._subschemas > limits.SCHEMA_NODES:
            raise BadValue((), f"has more than {limits.SCHEMA_NODES} subschemas once $ref is written out. Split it.")

    def _copy_keywords(self, node: Node, key_path: KeyPath, depth: int, open_refs: tuple[str, ...]) -> Node:
        """Copy everything in a subschema but its `$ref`."""
        copied: Node = {}
        for keyword, value in node.items():
            if keyword in HOLDS_SCHEMA and not _stays_boolean(keyword, value):
                copied[keyword] = self.copy(value, (*key_path, keyword), depth + 1, open_refs)
            elif keyword in HOLDS_SCHEMA_LIST:
                copied[keyword] = []
                for index, child in enumerate(value):
                    copied[keyword].append(self.copy(child, (*key_path, keyword, index), depth + 1, open_refs))
            elif keyword in HOLDS_SCHEMA_MAP:
                copied[keyword] = {}
                for name, child in value.items():
                    copied[keyword][name] = self.copy(child, (*key_path, keyword, name), depth + 1, open_refs)
            else:
                _refuse_unsupported(keyword, key_path)
                if keyword in _DROPPED:
                    continue
                copied[keyword] = value
                if open_refs:
                    self._inlined_bytes += len(str(value))
        return copied


def _stays_boolean(keyword: str, value: Any) -> bool:
    return keyword in _KEEP_BOOLEANS and isinstance(value, bool)


def _refuse_unsupported(keyword: str, key_path: KeyPath) -> None:
    """Raise `BadValue` for a keyword that cannot be served. `$id` is supported at the top level only."""
    if keyword in ("$dynamicRef", "$recursiveRef") or (keyword == "$id" and key_path):
        raise BadValue((*key_path, keyword), 'is not supported. Use "$ref": "#/$defs/NAME".')
    if keyword in ("dependencies", "additionalItems"):
        reason = "is from an older draft. Use dependentRequired, dependentSchemas or prefixItems."
        raise BadValue((*key_path, keyword), reason)


def _resolve(root: Any, reference: str, reference_path: KeyPath) -> tuple[KeyPath, Any]:
    """Return the key path that a reference such as "#/$defs/line" points to, and the subschema there."""
    start, *escaped_steps = unquote(reference).split("/")
    if start != "#":
        reason = f'must point inside this schema, like "#/$defs/NAME", got {show_value(reference)}.'
        raise BadValue(reference_path, reason)
    steps = tuple(step.replace("~1", "/").replace("~0", "~") for step in escaped_steps)
    try:
        return steps, _subschema_at(root, steps)
    except (LookupError, TypeError, ValueError):
        raise BadValue(reference_path, f"points to {show_value(reference)}, where there is no schema.") from None


def _subschema_at(root: Any, steps: tuple[str, ...]) -> Any:
    """Follow the steps of a pointer, through schema keywords only.

    Whatever else a pointer could reach was never checked to be a schema.
    """
    node = root
    remaining = list(steps)
    while remaining:
        keyword = remaining.pop(0)
        if keyword in HOLDS_SCHEMA_LIST:
            index = int(remaining.pop(0))
            node = node[keyword][index]
        elif keyword in HOLDS_SCHEMA_MAP or keyword in ("$defs", "definitions"):
            name = remaining.pop(0)
            node = node[keyword][name]
        elif keyword in HOLDS_SCHEMA:
            node = node[keyword]
        else:
            raise KeyError(keyword)
    return node


def _merge_lone_all_of(node: Node) -> Node:
    """Merge an `allOf` of one part into the schema that holds it, unless that would change the meaning."""
    if len(node.get("allOf", ())) != 1:
        return node
    outer = dict(node)
    [inner] = outer.pop("allOf")
    shared_rules = (inner.keys() & outer.keys()) - ANNOTATIONS
    if any(inner[keyword] != outer[keyword] for keyword in shared_rules):
        return node
    if inner.keys() & _DEPEND_ON_NEIGHBOURS and outer.keys() & _DEPEND_ON_NEIGHBOURS:
        return node
    return {**inner, **outer}
