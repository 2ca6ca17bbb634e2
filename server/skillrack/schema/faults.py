"""Says why a value does not fit a JSON Schema, field by field, in words that let a language model correct it."""

from collections.abc import Iterable, Iterator
from typing import Any

from jsonschema_rs import ValidationError

from skillrack import jsontext
from skillrack.problems import KeyPath, closest_names, did_you_mean, format_key_path, show_value
from skillrack.schema.schema import Schema
from skillrack.schema.shape import Node, allows, candidate_branches, declared_types, followed, type_of

Fault = tuple[str, str]
"""A field's path, such as "lines[0].count" or "" for the whole value, and what is wrong with it."""

_MAX_FAULTS = 200
_MAX_VALUES_TO_CHECK_IN_FULL = 20_000

# How much of a schema one message shows.
_MAX_DESCRIPTION_CHARS = 200
_MAX_RULE_CHARS = 300
_MAX_OPTIONS = 30
_MAX_BRANCHES = 10
_MAX_FIXED_KEYS = 3

_RULE_PHRASES = {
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
# The keywords whose failure is explained by what `describe` says.
_DESCRIBED_KEYWORDS = {*_RULE_PHRASES, "type", "enum", "const", "uniqueItems", "anyOf"}


def find_faults(schema: Schema, value: Any) -> list[Fault]:
    """Return what is wrong with a value, without repeats. The list is empty if the value fits."""
    faults: list[Fault] = []
    seen: set[Fault] = set()
    for error in _validation_errors(schema, value):
        for fault in _explain(error, schema.json, value):
            if fault in seen:
                continue
            seen.add(fault)
            faults.append(fault)
            if len(faults) == _MAX_FAULTS:
                return faults
    return faults


def run(schema: Node, value: Any) -> list[Fault]:
    """Find a value's faults, given the schema as JSON.

    A check that could hold up the server is sent to a worker process, which calls this as it would a skill's `run`.
    """
    compiled = Schema(schema)
    if compiled.accepts(value):
        return []
    return find_faults(compiled, value) or [("", "does not fit the schema")]


def _validation_errors(schema: Schema, value: Any) -> Iterable[ValidationError]:
    """Return every error, or only the first for a value so large that listing them all could take seconds."""
    if jsontext.count_values(value) <= _MAX_VALUES_TO_CHECK_IN_FULL:
        return schema.validator.iter_errors(value)
    try:
        schema.validator.validate(value)
    except ValidationError as first:
        return [first]
    return []


def _explain(error: ValidationError, root: Node, whole_value: Any) -> Iterator[Fault]:
    """Put one of the validator's errors into words. It can stand for several faults."""
    try:
        key_path, _ = _follow(error.instance_path, whole_value)
        _, node = _follow(error.schema_path[:-1], root)
    except LookupError:
        yield format_key_path(error.instance_path), "does not fit its schema"
        return

    keyword = error.schema_path[-1]
    details: dict[str, Any] = dict(error.kind.as_dict())
    key_faults = _explain_keys(error, details, node, key_path)
    if key_faults is not None:
        yield from key_faults
        return

    definitions = root.get("$defs", {})
    if "$ref" in node and not allows(followed(node, definitions), type_of(error.instance)):
        return  # The definition has an error of its own for this, which says more.

    if keyword in ("anyOf", "oneOf") and "context" in details:
        branches = [followed(branch, definitions) for branch in node[keyword]]
        node = {**node, keyword: branches}
        branch = _intended_branch(branches, error.instance)
        if branch is not None:  # "context" holds a list of errors for each branch.
            for branch_error in details["context"][branch]:
                yield from _explain(branch_error, root, whole_value)
            return

    yield format_key_path(key_path), _explain_value(error.instance, node, str(keyword))


def _explain_keys(
    error: ValidationError, details: dict[str, Any], node: Node, key_path: KeyPath
) -> Iterable[Fault] | None:
    """Explain an object's badly named, missing or unknown keys. Return None if the error is about something else.

    `details` are the validator's own fields for this kind of error. `node` is the subschema with the broken keyword.
    """
    properties = node.get("properties", {})

    name_error = details.get("error")  # From `propertyNames`.
    if isinstance(name_error, ValidationError):
        field = format_key_path([*key_path, str(name_error.instance)])
        return [(field, f"is not allowed as a key; expected {describe(node)}")]

    if "property" in details:  # From `required` or `dependentRequired`.
        name = str(details["property"])
        expected = properties.get(name, {})
        reason = f"is required; expected {describe(expected)}"
        if "description" in expected:
            reason += f" ({expected['description'][:_MAX_DESCRIPTION_CHARS]})"
        return [(format_key_path([*key_path, name]), reason)]

    if error.schema_path[-1] in ("additionalProperties", "unevaluatedProperties"):
        given = error.instance if isinstance(error.instance, dict) else {}
        return _unknown_keys(details.get("unexpected", given), properties, key_path)
    return None


def _unknown_keys(names: Iterable[str], known: Iterable[str], key_path: KeyPath) -> Iterator[Fault]:
    """Yield a fault for each name, one at a time: there can be thousands, and each suggestion is slow to find."""
    for name in names:
        yield format_key_path([*key_path, name]), f"is not a known key. {did_you_mean(name, known)}"


def _explain_value(value: Any, node: Node, keyword: str) -> str:
    """Say how a value breaks one keyword of its schema."""
    if keyword == "oneOf":
        return f"must fit exactly one of: {describe(node)}; got {show_value(value)}"

    if keyword not in _DESCRIBED_KEYWORDS:
        rule = jsontext.encode({keyword: node.get(keyword)})
        if len(rule) >= _MAX_RULE_CHARS:
            rule = keyword
        return f"{show_value(value)} breaks the rule {rule}"

    reason = f"expected {describe(node)}, got {show_value(value)}"
    if keyword == "enum" and isinstance(value, str):
        options = [option for option in node["enum"] if isinstance(option, str)]
        closest = closest_names(value, options)
        if closest:
            reason += f'. Did you mean "{closest[0]}"?'
    return reason


def _follow(reported_path: Iterable[str | int], document: Any) -> tuple[KeyPath, Any]:
    """Follow a path that the validator reported, and return the true key path and what is there."""
    key_path = []
    for step in reported_path:
        if isinstance(document, dict) and isinstance(step, int):
            step = _key_reported_as(step, document)
        key_path.append(step)
        document = document[step]
    return tuple(key_path), document


def _key_reported_as(number: int, mapping: dict[str, Any]) -> str:
    """Find a key of digits, such as "01", which the validator reports as a number.

    Raises `KeyError` unless exactly one key fits: given both "01" and "1", there is no telling which was meant.
    """
    digits = str(number).lstrip("0")
    keys = [key for key in mapping if key.lstrip("+").isdecimal() and key.lstrip("+0") == digits]
    if len(keys) != 1:
        raise KeyError(number)
    return keys[0]


def _intended_branch(branches: list[Node], value: Any) -> int | None:
    """Return the index of the alternative to explain, or None if there is no single one.

    It is the only one that the value can be meant for, or else the one that knows most of an object's keys.
    """
    keys = set(value) if isinstance(value, dict) else set()
    known_key_counts = {}
    for index in candidate_branches(branches, value):
        properties = branches[index].get("properties", {})
        known_key_counts[index] = len(keys & properties.keys())
    most = max(known_key_counts.values(), default=0)
    best = [index for index, count in known_key_counts.items() if count == most]
    if len(best) != 1:
        return None
    return best[0]


def describe(node: Node) -> str:
    """Say in a phrase what a schema accepts, such as "integer, at least 1"."""
    if "const" in node:
        return show_value(node["const"])
    if "enum" in node:
        options = [show_value(option) for option in node["enum"][:_MAX_OPTIONS]]
        if len(node["enum"]) > _MAX_OPTIONS:
            options.append("...")
        return f"one of {', '.join(options)}"
    branches = node.get("anyOf") or node.get("oneOf")
    if branches:
        return " or ".join(describe(branch) for branch in branches[:_MAX_BRANCHES])
    types = " or ".join(declared_types(node)) or "a value"
    return ", ".join([types, *_describe_rules(node)])


def _describe_rules(node: Node) -> list[str]:
    """Return a phrase for each thing that a schema asks for beyond a type."""
    phrases = []
    for keyword, phrase in _RULE_PHRASES.items():
        if keyword in node:
            phrases.append(phrase.format(node[keyword]))
    if node.get("format") in _FORMAT_EXAMPLES:
        phrases.append(f"such as {_FORMAT_EXAMPLES[node['format']]}")
    if node.get("uniqueItems"):
        phrases.append("with no item twice")

    fixed_keys = []
    for name, child in node.get("properties", {}).items():
        if "const" in child:
            fixed_keys.append(f"{name} = {show_value(child['const'])}")
    phrases.extend(fixed_keys[:_MAX_FIXED_KEYS])
    if node.get("required"):
        phrases.append(f"with {' and '.join(node['required'])}")
    return phrases
