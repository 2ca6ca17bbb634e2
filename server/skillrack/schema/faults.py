"""Says what is wrong with a value, field by field, in words that let a model correct it."""

from collections.abc import Iterable, Iterator
from typing import Any

from jsonschema_rs import ValidationError

from skillrack import jsontext
from skillrack.problems import closest_names, did_you_mean, format_key_path, show_value
from skillrack.schema.schema import Schema
from skillrack.schema.shape import Node, declared_types, fitting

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
        for fault in _explain(error, schema.json, value):
            faults[fault] = None
            if len(faults) == _MOST_FAULTS:
                return list(faults)
    return list(faults)


def run(schema: Node, value: Any) -> list[Fault]:
    """The handler of the worker that takes the checks which are too costly for the server."""
    compiled = Schema(schema)
    return [] if compiled.accepts(value) else find_faults(compiled, value) or [("", "does not fit the schema")]


def _follow(path: Iterable[str | int], start: Any) -> tuple[list[str | int], Any]:
    """The validator reports a key of digits, such as "01", as a number."""
    steps: list[str | int] = []
    for step in path:
        if isinstance(start, dict) and isinstance(step, int):
            step = next(
                key for key in start if key.lstrip("+").isdecimal() and key.lstrip("+0") == str(step).lstrip("0")
            )
        steps.append(step)
        start = start[step]
    return steps, start


def _explain(error: ValidationError, root: Node, whole: Any) -> Iterator[Fault]:
    try:
        (at, _), (_, node) = _follow(error.instance_path, whole), _follow(error.schema_path[:-1], root)
    except (LookupError, StopIteration):
        yield format_key_path(error.instance_path), "does not fit its schema"
        return
    keyword, details = error.schema_path[-1], error.kind.as_dict()
    known = node.get("properties", {})
    if isinstance(name_error := details.get("error"), ValidationError):
        yield format_key_path([*at, str(name_error.instance)]), f"is not allowed as a key; expected {describe(node)}"
    elif "property" in details:
        name = str(details["property"])
        wanted = known.get(name, {})
        note = f" ({wanted['description'][:200]})" if "description" in wanted else ""
        yield format_key_path([*at, name]), f"is required; expected {describe(wanted)}{note}"
    elif keyword in ("additionalProperties", "unevaluatedProperties"):
        given = error.instance if isinstance(error.instance, dict) else {}
        unexpected: Any = details.get("unexpected", given)
        for name in unexpected:
            yield format_key_path([*at, name]), f"is not a known key. {did_you_mean(name, known)}"
    elif (
        keyword in ("anyOf", "oneOf")
        and "context" in details
        and (branch := _meant(node[keyword], error.instance)) is not None
    ):
        context: Any = details["context"]
        for inner in context[branch]:
            yield from _explain(inner, root, whole)
    elif keyword in _DESCRIBED:
        hint = ""
        if keyword == "enum" and isinstance(error.instance, str):
            options = [option for option in node["enum"] if isinstance(option, str)]
            hint = "".join(f'. Did you mean "{close}"?' for close in closest_names(error.instance, options))
        yield format_key_path(at), f"expected {describe(node)}, got {show_value(error.instance)}{hint}"
    elif keyword == "oneOf":
        yield format_key_path(at), f"must fit exactly one of: {describe(node)}; got {show_value(error.instance)}"
    else:
        rule = jsontext.encode({keyword: node.get(str(keyword))})
        yield (
            format_key_path(at),
            f"{show_value(error.instance)} breaks the rule {rule if len(rule) < 300 else keyword}",
        )


def _meant(branches: list[Node], value: Any) -> int | None:
    """The alternative to explain: the only one that fits, or the one that knows most of an object's keys."""
    keys = value.keys() if isinstance(value, dict) else set()
    known = {index: len(keys & branches[index].get("properties", {}).keys()) for index in fitting(branches, value)}
    best = [index for index, count in known.items() if count == max(known.values())]
    return best[0] if len(best) == 1 else None


def describe(node: Node) -> str:
    if "const" in node:
        return show_value(node["const"])
    if "enum" in node:
        return f"one of {', '.join(map(show_value, node['enum'][:30]))}{', ...' if len(node['enum']) > 30 else ''}"
    if branches := node.get("anyOf") or node.get("oneOf"):
        return " or ".join(describe(branch) for branch in branches[:10])
    words = [" or ".join(declared_types(node)) or "a value"]
    words += [text.format(node[keyword]) for keyword, text in _BOUNDS.items() if keyword in node]
    if node.get("format") in _FORMAT_EXAMPLES:
        words.append(f"such as {_FORMAT_EXAMPLES[node['format']]}")
    if node.get("uniqueItems"):
        words.append("with no item twice")
    fixed = [
        f"{key} = {show_value(each['const'])}" for key, each in node.get("properties", {}).items() if "const" in each
    ]
    words += fixed[:3]
    if node.get("required"):
        words.append(f"with {' and '.join(node['required'])}")
    return ", ".join(words)
