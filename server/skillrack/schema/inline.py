"""Copies a schema with each `$ref` replaced by what it points to. Nothing is ever fetched.

The schema is one that a skill's author wrote. The copy is what clients are shown and what values are checked against.
Many clients handle `$ref` badly, so one is left only where a schema contains itself.
"""

import re
from typing import Any
from urllib.parse import unquote

from skillrack import limits
from skillrack.problems import BadValue, KeyPath, show_value
from skillrack.schema.keywords import ANNOTATIONS, HOLDS_SCHEMA, HOLDS_SCHEMA_LIST, HOLDS_SCHEMA_MAP
from skillrack.schema.recursion import link_definitions
from skillrack.schema.shape import REF_PREFIX, Node

# Left out of the copy, since they only name, hold or point to schemas. So is MCP's x-mcp-header, because new clients
# drop a tool that misuses it.
_DROPPED = frozenset({"$schema", "$id", "$anchor", "$dynamicAnchor", "$defs", "definitions", "$ref", "x-mcp-header"})
# Keywords whose meaning depends on their neighbours, so that two schemas with some each cannot become one.
_DEPEND_ON_NEIGHBOURS = HOLDS_SCHEMA | HOLDS_SCHEMA_MAP | {"prefixItems", "minContains", "maxContains", "$ref"}
# Under these, true and false are the usual way to write the schema, so they stay as they are.
_KEEP_BOOLEANS = frozenset({"additionalProperties", "unevaluatedProperties", "unevaluatedItems"})


def inline(schema: Any) -> Node:
    """Return a copy of a schema with only the recursive `$ref` in it, or raise `BadValue`.

    The schema must already have been checked to be valid JSON Schema.
    """
    try:
        return _Inliner(schema).copy_whole()
    except RecursionError:
        raise BadValue((), "has too long a chain of $ref. Flatten it.") from None


class _Inliner:
    """Makes one copy, and counts its size as it goes: a few references can stand for a huge schema."""

    def __init__(self, root: Any) -> None:
        self._root = root
        self._subschemas = 0
        self._inlined_bytes = 0
        self._recursive_names: dict[str, str] = {}
        """For each reference that has led back to itself, the name of its schema in the copy's `$defs`."""

    def copy_whole(self) -> Node:
        """Copy the schema, and add the `$defs` that its recursive references need."""
        whole = self.copy(self._root, key_path=(), depth=0, open_refs=())
        definitions: dict[str, Node] = {}
        while len(definitions) < len(self._recursive_names):  # Copying one can find more.
            reference, name = list(self._recursive_names.items())[len(definitions)]
            target_path, target = _resolve(self._root, reference, reference_path=())
            definitions[name] = self.copy(target, target_path, depth=0, open_refs=(reference,))
        if definitions:
            whole["$defs"] = definitions
            link_definitions(whole)
        return whole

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
            target = self._copy_target(node["$ref"], (*key_path, "$ref"), depth, open_refs)
            copied["allOf"] = [*copied.get("allOf", ()), target]
        return _merge_lone_all_of(copied)

    def _copy_target(self, reference: str, reference_path: KeyPath, depth: int, open_refs: tuple[str, ...]) -> Node:
        """Copy what a reference points to. If it is recursive, that is done for its outermost use alone."""
        if reference in open_refs or (open_refs and reference in self._recursive_names):
            return {"$ref": REF_PREFIX + self._name_of(reference)}
        target_path, target = _resolve(self._root, reference, reference_path)
        return self.copy(target, target_path, depth, (*open_refs, reference))

    def _name_of(self, reference: str) -> str:
        """The name in `$defs` for a recursive reference: its last step, in characters that need no escaping."""
        if reference not in self._recursive_names:
            name = re.sub(r"[^A-Za-z0-9_]", "", reference.rpartition("/")[2]) or "Part"
            while name in self._recursive_names.values():
                name += "_"
            self._recursive_names[reference] = name
        return self._recursive_names[reference]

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
