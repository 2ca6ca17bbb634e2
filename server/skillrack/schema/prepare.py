"""Turns a schema as its author wrote it into the one that is published and enforced.

A schema that cannot be served raises `BadValue`. Lesser faults are added to `warnings`. The key paths of both are
within the schema.
"""

from collections.abc import Iterable

from skillrack.problems import BadValue, KeyPath, closest_names, format_key_path, show_value
from skillrack.schema.checks import check_metaschema, check_patterns, check_top_level
from skillrack.schema.close import close_objects
from skillrack.schema.inline import inline
from skillrack.schema.keywords import KNOWN_FORMATS, KNOWN_KEYWORDS
from skillrack.schema.normalize import Normalizer, StepBudget, TooMuchWork
from skillrack.schema.schema import Schema
from skillrack.schema.shape import Node, allows, declared_types, walk

Warnings = list[tuple[KeyPath, str]]
"""Each warning's key path, and the rest of a sentence that starts with that key: "is not a known format..."."""

_MAX_WARNINGS = 10
_STEPS_FOR_ALL_DEFAULTS = 200_000  # Bounds the work of filling in nested defaults, which multiply.


def prepare_parameters(written: Node, warnings: Warnings) -> Schema:
    """Prepare the schema of a skill's parameters: it refuses unknown keys, and has only defaults that fit."""
    root = _check_and_inline(written, warnings)
    check_top_level(root)
    root.pop("type", None)  # It may be written as ["object"].
    root = {"type": "object", "properties": {}, **root, "additionalProperties": False}
    close_objects(root)
    _add_what_clients_need(root)

    budget = StepBudget(_STEPS_FOR_ALL_DEFAULTS)
    innermost_first = reversed(list(walk(root)))  # An outer default is filled from the inner ones.
    for key_path, node in innermost_first:
        if "default" in node and key_path:
            _check_default(node, key_path, budget, warnings)
    return Schema(root)


def prepare_returns(written: Node, warnings: Warnings) -> Schema:
    """Prepare the schema of a skill's result. It accepts exactly what the written one does."""
    root = _check_and_inline(written, warnings)
    _add_what_clients_need(root)
    return Schema(root)


def _check_and_inline(written: Node, warnings: Warnings) -> Node:
    """Make the checks that every schema needs, and return a copy with its `$ref` written out."""
    check_metaschema(written)
    root = inline(written)
    pattern_costs: dict[str, float] = {}
    for key_path, node in walk(root):
        _warn_of_unknown_names(node, key_path, warnings)
        check_patterns(node, key_path, pattern_costs)
    return root


def _warn_of_unknown_names(node: Node, key_path: KeyPath, warnings: Warnings) -> None:
    """Warn of each keyword and format that the validator would silently ignore."""
    for keyword in sorted(node.keys() - KNOWN_KEYWORDS):
        if not keyword.startswith("x-") and len(warnings) < _MAX_WARNINGS:
            hint = _spelling_hint(keyword, KNOWN_KEYWORDS)
            warnings.append(((*key_path, keyword), f"is no JSON Schema keyword, so it has no effect.{hint}"))
    if "format" in node and node["format"] not in KNOWN_FORMATS and len(warnings) < _MAX_WARNINGS:
        hint = _spelling_hint(node["format"], KNOWN_FORMATS)
        warnings.append(((*key_path, "format"), f"is not a known format, so it is not checked.{hint}"))


def _spelling_hint(word: str, known: Iterable[str]) -> str:
    closest = closest_names(word, known)
    if not closest:
        return ""
    return f' Did you mean "{closest[0]}"?'


def _add_what_clients_need(root: Node) -> None:
    """Give each array `items` and each object `properties`, which some clients insist on.

    They are left empty, so the schema accepts the same values.
    """
    nodes = [node for _, node in walk(root)]
    # `items` would mark every item as evaluated, and so turn `unevaluatedItems` off.
    may_add_items = not any("unevaluatedItems" in node for node in nodes)
    for node in nodes:
        types = declared_types(node)
        if "array" in types and may_add_items:
            node.setdefault("items", {})
        if "object" in types:
            node.setdefault("properties", {})


def _check_default(node: Node, key_path: KeyPath, budget: StepBudget, warnings: Warnings) -> None:
    """Drop a default that its own schema refuses, since it would fail every call that relies on it."""
    written = node["default"]
    if written is None and not allows(node, "null"):
        del node["default"]  # A common way to write "optional", so it gets no warning.
        return

    default_path = (*key_path, "default")
    try:
        default = Normalizer(node).normalize(written, budget)
    except TooMuchWork:
        raise BadValue(default_path, "is too large once the defaults within it are filled in.") from None

    schema = Schema(node)
    # A default that would be slow to check is kept unchecked.
    if schema.is_cheap(str(default)) and not schema.accepts(default):
        del node["default"]
        name = format_key_path(key_path[-1:])
        warnings.append((default_path, f"is ignored: {show_value(written)} does not fit {name}'s schema."))
    elif isinstance(written, str):
        node["default"] = default  # So that "5" is published as 5 where an integer is meant.
