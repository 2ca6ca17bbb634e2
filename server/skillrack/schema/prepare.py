"""Turns a schema as its author wrote it into the one that is published and enforced."""

import math
import re
from typing import Any

import jsonschema_rs

from skillrack import limits
from skillrack.problems import BadValue, KeyPath, closest_names, did_you_mean, format_key_path, show_value
from skillrack.schema.inline import inline
from skillrack.schema.mend import Effort, Mender, TooMuchWork
from skillrack.schema.patterns import steps_per_byte
from skillrack.schema.schema import Schema, patterns_of
from skillrack.schema.shape import LISTS, MAPS, SINGLE, Node, allows, children, declared_types, walk

_PARAMETER_NAME = re.compile(r"[A-Za-z0-9_.-]{1,64}")
_KEYWORDS = (
    SINGLE
    | LISTS
    | MAPS
    | {"type", "enum", "const", "required", "dependentRequired", "format", "pattern", "multipleOf", "uniqueItems"}
    | {end + what for end in ("min", "max") for what in ("imum", "Length", "Items", "Properties", "Contains")}
    | {"exclusiveMinimum", "exclusiveMaximum", "contentEncoding", "contentMediaType", "$comment"}
    | {"title", "description", "default", "examples", "deprecated", "readOnly", "writeOnly"}
)
# Subschemas that test a value which another schema describes. Closing one would change what it tests.
_CONDITIONS = frozenset({"not", "if", "then", "else", "dependentSchemas", "contains", "propertyNames", "contentSchema"})
_FORMATS = frozenset(
    {"date", "time", "date-time", "duration", "email", "idn-email", "hostname", "idn-hostname", "ipv4", "ipv6", "uuid"}
    | {"uri", "uri-reference", "iri", "iri-reference", "uri-template", "json-pointer", "relative-json-pointer", "regex"}
)
_DEFAULT_STEPS = 200_000

Warnings = list[tuple[KeyPath, str]]


def prepare_parameters(written: Node, warnings: Warnings) -> Schema:
    """Raises `BadValue`, located within the schema, if it cannot be served."""
    root = _common(written, warnings)
    _check_root(root)
    root = {"type": "object", "properties": {}, **root, "additionalProperties": False}
    _close(root, ())
    _complete(root)
    effort = Effort(_DEFAULT_STEPS)
    for at, node in reversed(list(walk(root))):  # Innermost first: an outer default is filled from the inner ones.
        if "default" in node and at:
            _vet_default(node, at, effort, warnings)
    return Schema(root)


def prepare_returns(written: Node, warnings: Warnings) -> Schema:
    root = _common(written, warnings)
    _complete(root)
    return Schema(root)


def _common(written: Node, warnings: Warnings) -> Node:
    if not jsonschema_rs.meta.is_valid({keyword: value for keyword, value in written.items() if keyword != "$schema"}):
        raise _metaschema_fault(written)
    root = inline(written)
    costs: dict[str, float] = {}
    for at, node in walk(root):
        for keyword in sorted(node.keys() - _KEYWORDS):
            if not keyword.startswith("x-") and len(warnings) < 10:
                hint = "".join(f' Did you mean "{close}"?' for close in closest_names(keyword, _KEYWORDS))
                warnings.append(((*at, keyword), f"is no JSON Schema keyword, so it has no effect.{hint}"))
        if "format" in node and node["format"] not in _FORMATS and len(warnings) < 10:
            hint = "".join(f' Did you mean "{close}"?' for close in closest_names(node["format"], _FORMATS))
            warnings.append(((*at, "format"), f"is not a known format, so it is not checked.{hint}"))
        for pattern in patterns_of(node):
            if (cost := steps_per_byte(pattern)) is None:
                raise BadValue(
                    (*at, "pattern" if node.get("pattern") == pattern else "patternProperties"),
                    f"is not a valid ECMAScript regular expression, or is too large: {show_value(pattern)}. "
                    "Python's (?P<name>...) and \\Z are written (...) and $.",
                )
            costs[pattern] = cost
            if len(costs) > limits.SCHEMA_PATTERNS or [*costs.values()].count(math.inf) > limits.SCHEMA_COSTLY_PATTERNS:
                raise BadValue(
                    (),
                    f"has more than {limits.SCHEMA_PATTERNS} patterns, or more than {limits.SCHEMA_COSTLY_PATTERNS} "
                    "that are very large or use lookaround or backreferences. Move some into the `check` function.",
                )
    return root


def _metaschema_fault(written: Node) -> BadValue:
    import jsonschema  # Slow to import and to run, but the reference, and its messages are the clearer.

    reference = jsonschema.Draft202012Validator(jsonschema.Draft202012Validator.META_SCHEMA)
    error = jsonschema.exceptions.best_match(reference.iter_errors(written))
    if error is None:
        return BadValue((), "is not valid JSON Schema 2020-12.")
    at, hint = tuple(error.absolute_path), ""
    if at[-1:] == ("required",):
        hint = " List the required names on the object: `required: [name]`."
    elif at[-1:] == ("type",):
        hint = ' Use string, integer, number, boolean, array, object or, in quotes, "null".'
    return BadValue(at, f"is not valid JSON Schema 2020-12: {error.message[:300]}.{hint}")


def _check_root(root: Node) -> None:
    if root.get("type", "object") not in ("object", ["object"]):
        raise BadValue(("type",), "must be object: parameters are passed by name.")
    root.pop("type", None)
    for keyword in ("oneOf", "anyOf", "allOf", "enum", "const", "not"):
        if keyword in root:
            raise BadValue(
                (keyword,), "at the top level makes clients refuse the tool. Test that rule in a `check` function."
            )
    for keyword in ("additionalProperties", "unevaluatedProperties", "patternProperties"):
        if root.get(keyword, False) is not False:
            raise BadValue((keyword,), "leaves the top level open. Put free-form keys in a parameter of type object.")
    if "properties" not in root:
        for keyword in root.keys() - _KEYWORDS:
            if isinstance(root[keyword], dict) and not keyword.startswith("x-"):
                raise BadValue((keyword,), "is no JSON Schema keyword. Parameters are listed under `properties`.")
    for name in root.get("properties", ()):
        if name == "ctx":
            raise BadValue(("properties", name), "has the name that handlers use for their context. Rename it.")
        if not _PARAMETER_NAME.fullmatch(name):
            raise BadValue(
                ("properties", name),
                "has a name that clients reject. Use 1 to 64 of A-Z, a-z, 0-9, _ . and -, and put this one in `title`.",
            )


def _companions(node: Node, *, alternatives: bool) -> list[Node]:
    """The subschemas that describe the very same object as `node`."""
    found = []
    for steps, child in children(node):
        if steps[0] in ("allOf", "then", "else", "dependentSchemas") or (
            alternatives and steps[0] in ("anyOf", "oneOf")
        ):
            found += [child, *_companions(child, alternatives=alternatives)]
    return found


def _close(node: Node, at: KeyPath, *, is_part: bool = False) -> None:
    """Refuse unknown keys on each object that lists properties. An object described in parts is closed as a whole."""
    lists_properties = bool(node.get("properties")) or any(part.get("properties") for part in node.get("allOf", ()))
    if lists_properties and not is_part:
        parts = _companions(node, alternatives=True)
        if not any({"additionalProperties", "unevaluatedProperties"} & each.keys() for each in (node, *parts)):
            node["additionalProperties"] = False
            for part in parts:
                for keyword in ("properties", "patternProperties"):
                    for name in part.get(keyword, ()):
                        node.setdefault(keyword, {}).setdefault(name, {})
    if node.get("additionalProperties") is False and "patternProperties" not in node:
        for name in node.get("required", ()):
            if name not in (known := node.get("properties", {})):
                reason = f'names "{name}", which is not under `properties`. {did_you_mean(name, known)}'
                raise BadValue((*at, "required"), reason)
    for steps, child in children(node):
        if steps[0] not in _CONDITIONS:
            part_of_this = steps[0] == "allOf" or (steps[0] in ("anyOf", "oneOf") and (lists_properties or is_part))
            _close(child, at + steps, is_part=part_of_this)


def _complete(root: Node) -> None:
    """Add what some clients insist on, in a form that changes no verdict."""
    nodes = [node for _, node in walk(root)]
    counts_items = any("unevaluatedItems" in node for node in nodes)  # `items` would mark every item as evaluated.
    for node in nodes:
        types = declared_types(node)
        if "array" in types and not counts_items:
            node.setdefault("items", {})
        if "object" in types:
            node.setdefault("properties", {})


def _vet_default(node: Node, at: KeyPath, effort: Effort, warnings: Warnings) -> None:
    """A default that its own schema refuses would fail every call that relies on it."""
    written: Any = node["default"]
    if written is None and not allows(node, "null"):
        del node["default"]  # A common way to write "optional".
        return
    try:
        default, schema = Mender(node).mend(written, effort), Schema(node)
    except TooMuchWork:
        raise BadValue((*at, "default"), "is too large once the defaults within it are filled in.") from None
    text = str(default)
    if schema.is_cheap(text) and not schema.accepts(default):
        del node["default"]
        warnings.append(
            ((*at, "default"), f"is ignored: {show_value(written)} does not fit {format_key_path(at[-1:])}'s schema.")
        )
    elif isinstance(written, str):
        node["default"] = default
