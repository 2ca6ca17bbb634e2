"""Refuses a schema that cannot be served. Each check raises `BadValue`, with a key path within the schema."""

import math
import re

import jsonschema_rs

from skillrack import limits
from skillrack.problems import BadValue, KeyPath, show_value
from skillrack.schema.keywords import KNOWN_KEYWORDS
from skillrack.schema.patterns import steps_per_byte
from skillrack.schema.schema import patterns_of
from skillrack.schema.shape import Node

_PARAMETER_NAME = re.compile(r"[A-Za-z0-9_.-]{1,64}")
_MAX_MESSAGE_CHARS = 300
_METASCHEMA_HINTS: dict[KeyPath, str] = {
    ("required",): " List the required names on the object: `required: [name]`.",
    ("type",): ' Use string, integer, number, boolean, array, object or, in quotes, "null".',
}


def check_metaschema(written: Node) -> None:
    """Refuse a schema that is not valid JSON Schema 2020-12, whichever draft its `$schema` names."""
    without_draft = dict(written)
    without_draft.pop("$schema", None)
    if jsonschema_rs.meta.is_valid(without_draft):
        return

    import jsonschema  # Slow to import and to run, but the reference, and its messages are the clearer.

    validator = jsonschema.Draft202012Validator(jsonschema.Draft202012Validator.META_SCHEMA)
    error = jsonschema.exceptions.best_match(validator.iter_errors(written))
    if error is None:
        raise BadValue((), "is not valid JSON Schema 2020-12.")
    key_path = tuple(error.absolute_path)
    hint = _METASCHEMA_HINTS.get(key_path[-1:], "")
    raise BadValue(key_path, f"is not valid JSON Schema 2020-12: {error.message[:_MAX_MESSAGE_CHARS]}.{hint}")


def check_patterns(node: Node, key_path: KeyPath, costs: dict[str, float]) -> None:
    """Refuse a subschema's pattern if it is invalid, or one too many for the whole schema.

    `costs` holds the cost of matching each pattern seen so far in the whole schema, and is added to. The cost is
    infinite for a pattern that needs the backtracking engine.
    """
    for pattern in patterns_of(node):
        cost = steps_per_byte(pattern)
        if cost is None:
            keyword = "pattern" if node.get("pattern") == pattern else "patternProperties"
            raise BadValue(
                (*key_path, keyword),
                f"is not a valid ECMAScript regular expression, or is too large: {show_value(pattern)}. "
                "Python's (?P<name>...) and \\Z are written (...) and $.",
            )
        costs[pattern] = cost
        costly_count = list(costs.values()).count(math.inf)
        if len(costs) > limits.SCHEMA_PATTERNS or costly_count > limits.SCHEMA_COSTLY_PATTERNS:
            raise BadValue(
                (),
                f"has more than {limits.SCHEMA_PATTERNS} patterns, or more than {limits.SCHEMA_COSTLY_PATTERNS} "
                "that are very large or use lookaround or backreferences. Move some into the `check` function.",
            )


def check_top_level(root: Node) -> None:
    """Refuse a schema of parameters unless it is a plain object with a fixed set of named properties."""
    if root.get("type", "object") not in ("object", ["object"]):
        raise BadValue(("type",), "must be object: parameters are passed by name.")
    for keyword in ("oneOf", "anyOf", "allOf", "enum", "const", "not"):
        if keyword in root:
            reason = "at the top level makes clients refuse the tool. Test that rule in a `check` function."
            raise BadValue((keyword,), reason)
    for keyword in ("additionalProperties", "unevaluatedProperties", "patternProperties"):
        if root.get(keyword, False) is not False:
            raise BadValue((keyword,), "leaves the top level open. Put free-form keys in a parameter of type object.")

    if "properties" in root:
        _check_parameter_names(root["properties"])
    else:
        _check_for_misplaced_parameters(root)


def _check_parameter_names(properties: dict[str, Node]) -> None:
    for name in properties:
        if name == "ctx":
            raise BadValue(("properties", name), "has the name that handlers use for their context. Rename it.")
        if not _PARAMETER_NAME.fullmatch(name):
            raise BadValue(
                ("properties", name),
                "has a name that clients reject. Use 1 to 64 of A-Z, a-z, 0-9, _ . and -, and put this one in `title`.",
            )


def _check_for_misplaced_parameters(root: Node) -> None:
    """Refuse what looks like a parameter written directly at the top level."""
    for keyword in root.keys() - KNOWN_KEYWORDS:
        if isinstance(root[keyword], dict) and not keyword.startswith("x-"):
            raise BadValue((keyword,), "is no JSON Schema keyword. Parameters are listed under `properties`.")
