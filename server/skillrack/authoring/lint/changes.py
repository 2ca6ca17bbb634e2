"""The lint rule that finds changes to a skill's parameters which would refuse a call that used to pass.

It runs for `skillrack check --against`, and compares a skill's JSON Schema at that git revision with the present one.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from skillrack.authoring.lint.rule import Change, Context, Fault, manifest_fault
from skillrack.catalog.versions import version_order
from skillrack.problems import KeyPath, format_key_path, show_value
from skillrack.schema.shape import Node, declared_types
from skillrack.skills.skill import Skill

_MIN_VALUES = ("minimum", "exclusiveMinimum")
_MIN_SIZES = ("minLength", "minItems", "minProperties")
_MAXIMUMS = ("maximum", "exclusiveMaximum", "maxLength", "maxItems", "maxProperties")
# Two values of one of these cannot be ranked, so any change is taken to be stricter.
_OTHER_CONSTRAINTS = (
    "pattern",
    "format",
    "multipleOf",
    "uniqueItems",
    "not",
    "if",
    "contains",
    "propertyNames",
    "dependentRequired",
)
_UNIONS = ("anyOf", "oneOf")
_MAX_VALUES_SHOWN = 5


@dataclass(frozen=True)
class _Break:
    """One way in which a new schema refuses what the old one took."""

    key_path: KeyPath
    description: str
    """Words that follow the parameter's name, such as "is required"."""


def breaking_change(change: Change, context: Context) -> Iterator[Fault]:
    """Find changes to the parameters that break callers, unless the major version was raised."""
    old = change.old
    new = change.new
    if not new.traits.has_own_parameters or not old.traits.has_own_parameters:
        return
    if _major_version(new) > _major_version(old):
        return
    fix = f'Undo it, or set version: "{_major_version(old) + 1}.0.0".'
    for found in _breaks(old.parameters.json, new.parameters.json, key_path=()):
        name = format_key_path(step for step in found.key_path if step not in ("properties", "items"))
        message = f"Since {change.revision}, {name} {found.description}, which breaks callers of version {old.version}."
        yield manifest_fault(new, ("parameters", *found.key_path), message, fix)


def _major_version(skill: Skill) -> int:
    release_numbers, *_ = version_order(skill.version)
    if not release_numbers:
        return 0
    return release_numbers[0]


def _breaks(old: Node, new: Node, key_path: KeyPath) -> Iterator[_Break]:
    """Compare the old and the new schema of one value, and of all the values inside it."""
    if old == new:
        return
    if any(keyword in old or keyword in new for keyword in _UNIONS):
        yield from _union_breaks(old, new, key_path)
        return
    lost_types = _lost_types(old, new)
    if lost_types:
        yield _Break(key_path, f"no longer takes {' or '.join(lost_types)}")
        return
    yield from _fixed_value_breaks(old, new, key_path)
    yield from _constraint_breaks(old, new, key_path)
    yield from _property_breaks(old, new, key_path)
    yield from _required_breaks(old, new, key_path)
    yield from _member_breaks(old, new, key_path)


def _union_breaks(old: Node, new: Node, key_path: KeyPath) -> Iterator[_Break]:
    """Each old alternative must still fit one of the new ones. If none fits, the closest one's breaks are given."""

    def distance(breaks: list[_Break]) -> tuple[bool, int]:
        # An alternative that takes another kind of value is farther off than one that is only stricter.
        takes_another_kind = any("no longer takes" in found.description for found in breaks)
        return takes_another_kind, len(breaks)

    for old_alternative in _alternatives(old):
        comparisons = []
        for new_alternative in _alternatives(new):
            comparisons.append(list(_breaks(old_alternative, new_alternative, key_path)))
        yield from min(comparisons, key=distance)


def _alternatives(schema: Node) -> list[Node]:
    """Return each branch of a union, joined with the keywords beside the union. Any other schema is its one branch."""
    shared = {keyword: value for keyword, value in schema.items() if keyword not in _UNIONS}
    branches = schema.get("anyOf") or schema.get("oneOf") or [{}]
    return [shared | branch for branch in branches]


def _lost_types(old: Node, new: Node) -> list[str]:
    """Return the types that the old schema took and the new one does not."""
    new_types = set(declared_types(new))
    if not new_types:
        return []
    if "number" in new_types:
        new_types.add("integer")
    old_types = declared_types(old) or ["any type"]
    return [old_type for old_type in old_types if old_type not in new_types]


def _fixed_value_breaks(old: Node, new: Node, key_path: KeyPath) -> Iterator[_Break]:
    old_values = _fixed_values(old)
    new_values = _fixed_values(new)
    if new_values is None:
        return
    if old_values is None:
        yield _Break(key_path, "takes only fixed values")
        return
    removed = [show_value(value) for value in old_values if value not in new_values]
    if removed:
        yield _Break(key_path, f"no longer takes {', '.join(removed[:_MAX_VALUES_SHOWN])}")


def _fixed_values(schema: Node) -> list[Any] | None:
    """Return the values that `const` or `enum` allows, or None if the schema has neither."""
    if "const" in schema:
        return [schema["const"]]
    return schema.get("enum")


def _constraint_breaks(old: Node, new: Node, key_path: KeyPath) -> Iterator[_Break]:
    old_constraints = dict(old)
    # An exclusive bound implies the inclusive one, so going from the first to the second breaks nothing.
    if "exclusiveMinimum" in old:
        old_constraints.setdefault("minimum", old["exclusiveMinimum"])
    if "exclusiveMaximum" in old:
        old_constraints.setdefault("maximum", old["exclusiveMaximum"])
    for keyword in (*_MIN_VALUES, *_MIN_SIZES, *_MAXIMUMS, *_OTHER_CONSTRAINTS):
        if keyword in new and _is_stricter(keyword, old_constraints.get(keyword), new[keyword]):
            yield _Break(key_path, f"has a stricter {keyword}")


def _is_stricter(keyword: str, old_value: Any, new_value: Any) -> bool:
    """Tell whether a keyword's new value refuses more. `old_value` is None if the keyword is new."""
    if new_value == old_value:
        return False
    if keyword in _OTHER_CONSTRAINTS:
        return new_value is not False  # `uniqueItems: false` refuses nothing.
    if old_value is None:
        return keyword not in _MIN_SIZES or bool(new_value > 0)
    if keyword in _MAXIMUMS:
        return bool(new_value < old_value)
    return bool(new_value > old_value)


def _property_breaks(old: Node, new: Node, key_path: KeyPath) -> Iterator[_Break]:
    """Compare the keys that two object schemas take."""
    old_properties = old.get("properties", {})
    new_properties = new.get("properties", {})
    was_closed = old.get("additionalProperties") is False
    is_closed = new.get("additionalProperties") is False
    if is_closed and not was_closed:
        yield _Break(key_path, "no longer takes keys that it does not list")
    for name in old_properties:
        property_path = (*key_path, "properties", name)
        if name in new_properties:
            yield from _breaks(old_properties[name], new_properties[name], property_path)
        elif is_closed:
            yield _Break(property_path, "is gone")


def _required_breaks(old: Node, new: Node, key_path: KeyPath) -> Iterator[_Break]:
    for name in new.get("required", ()):
        if _must_be_sent(name, new) and not _must_be_sent(name, old):
            yield _Break((*key_path, "properties", name), "is required")


def _must_be_sent(name: str, schema: Node) -> bool:
    """Tell whether a key is required and has no default to fill it in."""
    property_schema = schema.get("properties", {}).get(name, {})
    return name in schema.get("required", ()) and "default" not in property_schema


def _member_breaks(old: Node, new: Node, key_path: KeyPath) -> Iterator[_Break]:
    """Compare the schemas of an array's items, and those of an object's unlisted keys."""
    for keyword in ("items", "additionalProperties"):
        old_member = old.get(keyword)
        new_member = new.get(keyword)
        if old_member is False or not isinstance(new_member, dict):
            continue
        if not isinstance(old_member, dict):
            old_member = {}  # It took anything.
        yield from _breaks(old_member, new_member, (*key_path, keyword))
