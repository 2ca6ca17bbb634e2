"""Says what is wrong with a value, field by field, in words that let a model correct it."""

from collections.abc import Iterable, Iterator
from typing import Any

from jsonschema_rs import ValidationError

from skillrack import jsontext
from skillrack.problems import did_you_mean, dotted, nearest, shown
from skillrack.schema.schema import Schema
from skillrack.schema.shape import Node, allows, declared_types, type_of

_MOST_FAULTS = 200
_MOST_VALUES = 20_000
_BOUNDS = {
    "minimum": "at least {}",
    "maximum": "at most {}",
    "exclusiveMinimum": "more than {}",
    "exclusiveMaximum": "less than {}",
    "multipleOf": "a multiple of {}",
    "minLength": "at least {} characters",
    "maxLength": "at most {} characters",
    "minItems": "at least {} items",
    "maxItems": "at most {} items",
    "minProperties": "at least {} keys",
    "maxProperties": "at most {} keys",
    "pattern": "matching {}",
    "format": "in {} format",
}
_FORMAT_EXAMPLES = {"date-time": "2026-01-31T09:30:00+08:00", "date": "2026-01-31", "time": "09:30:00+08:00"}
_DESCRIBED = {*_BOUNDS, "type", "enum", "const", "uniqueItems", "anyOf"}

Fault = tuple[str, str]
"""A field's path, and what is wrong with it."""


def find_faults(schema: Schema, value: Any) -> list[Fault]:
    errors: Iterable[ValidationError] = ()
    if jsontext.count_values(value) <= _MOST_VALUES:
        errors = schema.validator.iter_errors(value)
    else:
        try:  # Listing every fault in a value this large could take seconds.
            schema.validator.validate(value)
        except ValidationError as first:
            errors = [first]
    faults: dict[Fault, None] = {}
    for error in errors:
        for fault in _explain(error, schema.json):
            faults[fault] = None
            if len(faults) == _MOST_FAULTS:
                return list(faults)
    return list(faults)


def run(schema: Node, value: Any) -> list[Fault]:
    """The handler of the worker that takes the checks which are too costly for the server."""
    compiled = Schema(schema)
    return [] if compiled.accepts(value) else find_faults(compiled, value) or [("", "does not fit the schema")]


def _explain(error: ValidationError, root: Node) -> Iterator[Fault]:
    at, details = error.instance_path, error.kind.as_dict()
    keyword, node = error.schema_path[-1], root
    for step in error.schema_path[:-1]:
        node = node[step if isinstance(node, list) else str(step)]
    known = node.get("properties", {})
    if "property" in details:
        name = str(details["property"])
        wanted = known.get(name, {})
        note = f" ({wanted['description'][:200]})" if "description" in wanted else ""
        yield dotted([*at, name]), f"is required; expected {describe(wanted)}{note}"
    elif keyword in ("additionalProperties", "unevaluatedProperties"):
        given = error.instance if isinstance(error.instance, dict) else {}
        unexpected: Any = details.get("unexpected", given)
        for name in unexpected:
            yield dotted([*at, name]), f"is not a known key. {did_you_mean(name, known)}"
    elif (
        keyword in ("anyOf", "oneOf")
        and "context" in details
        and (branch := _only_fit(node[keyword], error)) is not None
    ):
        context: Any = details["context"]
        for inner in context[branch]:
            yield from _explain(inner, root)
    elif keyword in _DESCRIBED:
        hint = ""
        if keyword == "enum" and isinstance(error.instance, str):
            options = [option for option in node["enum"] if isinstance(option, str)]
            hint = "".join(f'. Did you mean "{close}"?' for close in nearest(error.instance, options))
        yield dotted(at), f"expected {describe(node)}, got {shown(error.instance)}{hint}"
    elif keyword == "oneOf":
        yield dotted(at), f"must fit exactly one of: {describe(node)}; got {shown(error.instance)}"
    else:
        rule = jsontext.encode({keyword: node.get(str(keyword))})
        yield dotted(at), f"{shown(error.instance)} breaks the rule {rule if len(rule) < 300 else keyword}"


def _only_fit(branches: list[Node], error: ValidationError) -> int | None:
    fitting = [index for index, branch in enumerate(branches) if allows(branch, type_of(error.instance))]
    return fitting[0] if len(fitting) == 1 else None


def describe(node: Node) -> str:
    if "const" in node:
        return shown(node["const"])
    if "enum" in node:
        return f"one of {', '.join(map(shown, node['enum'][:30]))}{', ...' if len(node['enum']) > 30 else ''}"
    if branches := node.get("anyOf") or node.get("oneOf"):
        return " or ".join(describe(branch) for branch in branches[:10])
    words = [" or ".join(declared_types(node)) or "a value"]
    words += [text.format(node[keyword]) for keyword, text in _BOUNDS.items() if keyword in node]
    if node.get("format") in _FORMAT_EXAMPLES:
        words.append(f"such as {_FORMAT_EXAMPLES[node['format']]}")
    if node.get("uniqueItems"):
        words.append("with no item twice")
    if node.get("required"):
        words.append(f"with {' and '.join(node['required'])}")
    return ", ".join(words)
