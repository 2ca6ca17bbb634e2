"""Describes skills for `skillrack list` and the dashboard: how each stands, and which permissions it is granted."""

from typing import Any

from skillrack.policy.grants import access_of, ungranted_calls
from skillrack.policy.idle_grants import idle_grants
from skillrack.reports.readiness import STATES, ReadinessCheck
from skillrack.skills.location import path_of_location
from skillrack.skills.skill import Skill


def skill_entry(skill: Skill, check: ReadinessCheck) -> dict[str, Any]:
    """Describe a served skill for `skillrack list`."""
    access = access_of(skill, check.catalog)
    dependencies = dict.fromkeys((*(skill.code.packages or ()), *access.packages))
    return {
        **skill.summary(),
        "form": skill.kind,
        "folder": skill.folder,
        "path": skill.path,
        "owner": skill.manifest.owner,
        **check.of(skill.location).to_json(),
        "hidden_from_model": skill.is_hidden,
        "server": skill.server.name if skill.server else None,
        "tools": list(skill.tool_names),
        "canary": _canary_of(skill, check),
        "permissions": skill.manifest.permissions.to_json(),
        "dependencies": list(dependencies),
        "programs": [program.path for program in access.programs],
        "shell": skill.has_shell,
        "not_granted": _not_granted(skill, check),
    }


def inventory(check: ReadinessCheck) -> dict[str, list[dict[str, Any]]]:
    """Describe every skill for the dashboard, whether or not it is served, with all problems and warnings.

    The skills that want attention come first.
    """
    catalog = check.catalog
    rows = [_row(location, check) for location in catalog.entries]
    rows += _missing_canary_rows(rows, check)
    rows += [_tool_row(skill, check) for skill in catalog.skills.values() if skill.server]
    rows.sort(key=_urgency)
    return {
        "skills": rows,
        "problems": [problem.to_json() for problem in check.problems()],
        "warnings": [warning.to_json() for warning in (*catalog.warnings, *idle_grants(catalog))],
    }


def _missing_canary_rows(rows: list[dict[str, Any]], check: ReadinessCheck) -> list[dict[str, Any]]:
    """A row for each canary that has none of its own, as when its folder is gone. It is made from its stable's row."""
    # A folder whose manifest is broken has no version, and may be the canary.
    unreadable = {row["name"] for row in rows if row["status"] == "broken" and row["version"] is None}
    names_with_row = unreadable | {row["name"] for row in rows if row["is_canary"]}
    missing = []
    for row in rows:
        canary = row["canary"]
        if canary and canary["needs_attention"] and row["name"] not in names_with_row:
            own_keys = {"path": check.catalog.config.file, "is_canary": True, "canary": None, "permissions": None}
            missing.append({**row, **canary, **canary["obstacles"][0], **own_keys})
    return missing


def _urgency(row: dict[str, Any]) -> tuple[bool, bool, int, str]:
    """A key that puts the skills that want attention first, and then those whose canaries do."""
    canary_needs_attention = row["canary"] is not None and row["canary"]["needs_attention"]
    return not row["needs_attention"], not canary_needs_attention, STATES.index(row["status"]), row["name"]


def _canary_of(skill: Skill, check: ReadinessCheck) -> dict[str, Any] | None:
    """How a stable version's canary stands, if it has one. A canary is a second version with a share of the calls."""
    rollout = check.catalog.config.settings.rollout.get(skill.name)
    if rollout is None or rollout.canary is None or check.is_canary(skill.location):
        return None
    return {"version": rollout.canary, **check.of_canary(skill.name).to_json()}


def _not_granted(skill: Skill, check: ReadinessCheck) -> dict[str, list[str]]:
    not_granted = dict(access_of(skill, check.catalog).missing.to_json())
    callees = ungranted_calls(skill, check.catalog)
    if callees:
        not_granted["calls"] = callees
    return not_granted


def _row(location: str, check: ReadinessCheck) -> dict[str, Any]:
    """A row's `reason` and `remedy` are those of the worst of its `obstacles`."""
    entry = check.catalog.entries[location]
    readiness = check.of(location).to_json()
    row: dict[str, Any] = {
        "name": entry.name,
        "version": None,
        "title": entry.read.own_name,
        "own_name": entry.read.own_name,
        "description": None,
        "category": entry.read.category,
        "tags": [],
        "path": path_of_location(location),
        "reason": None,
        "remedy": None,
        **readiness,
        "is_canary": check.is_canary(location),
        "canary": None,
        "hidden_from_model": False,
        "permissions": None,
    }
    if readiness["obstacles"]:
        row |= readiness["obstacles"][0]

    served = check.served.get(location)
    skill = served or entry.skill
    if skill:
        row |= skill.summary()
        del row["parameters"]
        row["hidden_from_model"] = skill.is_hidden
    if served:
        row["canary"] = _canary_of(served, check)
        row["permissions"] = _permission_rows(served, check)
    return row


def _tool_row(tool: Skill, check: ReadinessCheck) -> dict[str, Any]:
    """A server's tool stands as its server does."""
    row = {**_row(tool.location, check), **tool.summary(), "own_name": None, "hidden_from_model": False}
    del row["parameters"]
    return row


def _permission_rows(skill: Skill, check: ReadinessCheck) -> list[dict[str, Any]]:
    """Return a row for each requested path, host, secret and so on. A skill that is refused gets no path at all."""
    requested = skill.manifest.permissions.to_json()
    if not requested:
        return []
    not_granted = _not_granted(skill, check)
    is_refused = bool(access_of(skill, check.catalog).refused)
    rows = []
    for kind, items in requested.items():
        is_withheld = is_refused and kind in ("read", "write")
        for item in items:
            is_granted = not is_withheld and item not in not_granted.get(kind, ())
            rows.append({"kind": kind, "item": item, "granted": is_granted})
    return rows
