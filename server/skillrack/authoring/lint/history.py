"""Compares parameters with those at a git revision, for changes that would refuse a call that used to pass."""

import os
import subprocess
from collections.abc import Iterator

from skillrack.authoring.lint.finding import Finding, at
from skillrack.catalog.catalog import version_order
from skillrack.problems import KeyPath, format_key_path, show_value
from skillrack.schema.shape import Node, declared_types
from skillrack.skills.skill import Skill

_RAISED = ("minimum", "exclusiveMinimum", "minLength", "minItems", "minProperties")
_LOWERED = ("maximum", "exclusiveMaximum", "maxLength", "maxItems", "maxProperties")
_CHANGED = (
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


class GitError(Exception):
    pass


def _git(folder: str, *arguments: str, **variables: str) -> str:
    try:
        done = subprocess.run(
            ["git", *arguments], cwd=folder, env=os.environ | variables, capture_output=True, stdin=subprocess.DEVNULL
        )
    except FileNotFoundError:
        raise GitError("git is not installed") from None
    if done.returncode:
        raise GitError(done.stderr.decode("utf-8", "replace").strip().removeprefix("fatal: "))
    return os.fsdecode(done.stdout).strip()


def check_out(root: str, revision: str, target: str) -> None:
    """Writes what a skills root held at a revision to `target`, through an index of its own."""
    tree = _git(root, "rev-parse", "--verify", "--end-of-options", f"{revision}^{{tree}}")
    os.makedirs(target)
    if _git(root, "ls-tree", tree, "."):  # Empty if the root is newer than the revision.
        own = {"GIT_DIR": _git(root, "rev-parse", "--absolute-git-dir"), "GIT_INDEX_FILE": f"{target}.index"}
        _git(target, "read-tree", _git(root, "rev-parse", f"{tree}:./"), GIT_WORK_TREE=target, **own)
        _git(target, "checkout-index", "--all", GIT_WORK_TREE=target, **own)


def check_changes(skill: Skill, old: Skill, revision: str) -> Iterator[Finding]:
    if not skill.traits.has_own_parameters or not old.traits.has_own_parameters or _major(skill) > _major(old):
        return
    for location, change in _breaks(old.parameters.json, skill.parameters.json, ()):
        name = format_key_path(step for step in location if step not in ("properties", "items"))
        message = f"Since {revision}, {name} {change}, which breaks callers of version {old.version}."
        fix = f'Undo it, or set version: "{_major(old) + 1}.0.0".'
        yield at(skill, ("parameters", *location), "breaking-change", message, fix)


def _major(skill: Skill) -> int:
    return next(iter(version_order(skill.version)[0]), 0)


def _breaks(old: Node, new: Node, location: KeyPath) -> Iterator[tuple[KeyPath, str]]:
    if old == new:
        return
    if any(keyword in node for node in (old, new) for keyword in ("anyOf", "oneOf")):
        # Each thing that could be sent must still fit one of the alternatives.
        for before in _alternatives(old):
            tries = [list(_breaks(before, after, location)) for after in _alternatives(new)]
            yield from min(
                tries, key=lambda found: (any("no longer takes" in change for _, change in found), len(found))
            )
        return
    before_types, types = declared_types(old), declared_types(new)
    if types and (
        lost := [kind for kind in before_types or ["any type"] if kind not in types + ["integer"] * ("number" in types)]
    ):
        yield location, f"no longer takes {' or '.join(lost)}"
        return
    before_options, options = ([node["const"]] if "const" in node else node.get("enum") for node in (old, new))
    if options is not None and before_options is None:
        yield location, "takes only fixed values"
    elif options is not None and before_options and (gone := [each for each in before_options if each not in options]):
        yield location, f"no longer takes {', '.join(map(show_value, gone[:5]))}"
    for inclusive, exclusive in (("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum")):
        old = {inclusive: old[exclusive], **old} if exclusive in old else old  # The one implies the other.
    for keyword in (*_RAISED, *_LOWERED, *_CHANGED):
        if (
            keyword in new
            and new[keyword] != old.get(keyword)
            and _is_stricter(keyword, old.get(keyword), new[keyword])
        ):
            yield location, f"has a stricter {keyword}"
    yield from _object_breaks(old, new, location)
    for keyword in ("items", "additionalProperties"):
        if isinstance(new.get(keyword), dict) and old.get(keyword) is not False:
            yield from _breaks(
                old[keyword] if isinstance(old.get(keyword), dict) else {}, new[keyword], (*location, keyword)
            )


def _is_stricter(keyword: str, before: float | None, after: float) -> bool:
    if keyword in _CHANGED:
        return after is not False
    if before is None:
        return keyword in _LOWERED or "inimum" in keyword or after > 0
    return after > before if keyword in _RAISED else after < before


def _object_breaks(old: Node, new: Node, location: KeyPath) -> Iterator[tuple[KeyPath, str]]:
    before, after = old.get("properties", {}), new.get("properties", {})
    is_closed = new.get("additionalProperties") is False
    if is_closed and old.get("additionalProperties") is not False:
        yield location, "no longer takes keys that it does not list"
    for name in before:
        if name in after:
            yield from _breaks(before[name], after[name], (*location, "properties", name))
        elif is_closed:
            yield (*location, "properties", name), "is gone"
    for name in new.get("required", ()):
        was_needed = name in old.get("required", ()) and "default" not in before.get(name, {})
        if not was_needed and "default" not in after.get(name, {}):
            yield (*location, "properties", name), "is required"


def _alternatives(node: Node) -> list[Node]:
    rest = {keyword: value for keyword, value in node.items() if keyword not in ("anyOf", "oneOf")}
    return [rest | branch for branch in node.get("anyOf") or node.get("oneOf") or [{}]]
