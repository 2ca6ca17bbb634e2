"""Copies a schema with every `$ref` replaced by what it points to. Nothing is ever fetched."""

from typing import Any
from urllib.parse import unquote

from skillrack import limits
from skillrack.problems import BadValue, KeyPath, show_value
from skillrack.schema.shape import LISTS, MAPS, SINGLE, Node

# These only name or hold schemas. x-mcp-header goes too: new clients drop a tool that misuses it.
_DROPPED = frozenset({"$schema", "$id", "$anchor", "$dynamicAnchor", "$defs", "definitions", "x-mcp-header"})
_NOTES = frozenset({"title", "description", "default", "examples", "deprecated", "readOnly", "writeOnly", "$comment"})
# Keywords whose meaning depends on their neighbours, so that two schemas with some each cannot become one.
_NEIGHBOURLY = SINGLE | MAPS | {"prefixItems", "minContains", "maxContains"}
_BOOLEAN_IS_USUAL = frozenset({"additionalProperties", "unevaluatedProperties", "unevaluatedItems"})


class _Inliner:
    def __init__(self, root: Any) -> None:
        self._root = root
        self._nodes = 0
        self._bytes = 0

    def copy(self, node: Any, at: KeyPath, depth: int, following: tuple[str, ...]) -> Node:
        self._nodes += 1
        if depth > limits.SCHEMA_DEPTH:
            raise BadValue(at, f"is nested more than {limits.SCHEMA_DEPTH} levels deep. Flatten it.")
        if self._nodes > limits.SCHEMA_NODES:
            raise BadValue((), f"has more than {limits.SCHEMA_NODES} subschemas once $ref is written out. Split it.")
        if isinstance(node, bool):
            return {} if node else {"not": {}}  # Some clients drop every tool over a boolean schema.
        copied: Node = {}
        for keyword, value in node.items():
            here = (*at, keyword)
            if keyword in SINGLE and not (keyword in _BOOLEAN_IS_USUAL and isinstance(value, bool)):
                copied[keyword] = self.copy(value, here, depth + 1, following)
            elif keyword in LISTS:
                copied[keyword] = [self.copy(v, (*here, i), depth + 1, following) for i, v in enumerate(value)]
            elif keyword in MAPS:
                copied[keyword] = {k: self.copy(v, (*here, k), depth + 1, following) for k, v in value.items()}
            elif keyword in ("$dynamicRef", "$recursiveRef") or (keyword == "$id" and at):
                raise BadValue(here, 'is not supported. Use "$ref": "#/$defs/NAME".')
            elif keyword in ("dependencies", "additionalItems"):
                raise BadValue(here, "is from an older draft. Use dependentRequired, dependentSchemas or prefixItems.")
            elif keyword not in _DROPPED and keyword != "$ref":
                copied[keyword] = value
                self._bytes += len(str(value)) if following else 0
        if self._bytes > limits.MANIFEST_BYTES:
            raise BadValue((), f"is over {limits.size(limits.MANIFEST_BYTES)} once $ref is written out. Split it.")
        if "$ref" in node:
            reference = node["$ref"]
            if reference in following:
                raise BadValue(
                    (*at, "$ref"),
                    "is recursive, so it cannot be written out for clients. Spell out the levels that you need, or "
                    "end with a plain `type: object`.",
                )
            target_at, target = self._find(reference, (*at, "$ref"))
            copied["allOf"] = [*copied.get("allOf", ()), self.copy(target, target_at, depth, (*following, reference))]
        return _without_lone_all_of(copied)

    def _find(self, reference: str, at: KeyPath) -> tuple[KeyPath, Any]:
        steps = [step.replace("~1", "/").replace("~0", "~") for step in unquote(reference).split("/")]
        if steps[0] != "#":
            raise BadValue(at, f'must point inside this schema, like "#/$defs/NAME", got {show_value(reference)}.')
        # Follow schema keywords only: whatever else a pointer could reach was never checked to be a schema.
        node, rest = self._root, steps[1:]
        try:
            while rest:
                keyword = rest.pop(0)
                if keyword in LISTS:
                    node = node[keyword][int(rest.pop(0))]
                elif keyword in MAPS or keyword in ("$defs", "definitions"):
                    node = node[keyword][rest.pop(0)]
                elif keyword in SINGLE:
                    node = node[keyword]
                else:
                    raise KeyError(keyword)
        except (LookupError, TypeError, ValueError):
            raise BadValue(at, f"points to {show_value(reference)}, where there is no schema.") from None
        return tuple(steps[1:]), node


def _without_lone_all_of(node: Node) -> Node:
    if len(node.get("allOf", ())) != 1:
        return node
    inner = node["allOf"][0]
    outer = {keyword: value for keyword, value in node.items() if keyword != "allOf"}
    clash = any(inner[keyword] != outer[keyword] for keyword in (inner.keys() & outer.keys()) - _NOTES)
    if clash or (inner.keys() & _NEIGHBOURLY and outer.keys() & _NEIGHBOURLY):
        return node
    return {**inner, **outer}


def inline(schema: Any) -> Node:
    """The schema must already have passed the metaschema."""
    try:
        return _Inliner(schema).copy(schema, (), 0, ())
    except RecursionError:
        raise BadValue((), "has too long a chain of $ref. Flatten it.") from None
