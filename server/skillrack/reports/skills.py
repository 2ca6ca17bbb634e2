"""Reports how each skill stands: whether it can run, and which of the permissions that it asks for are granted."""

from typing import Any

from skillrack.catalog.catalog import Catalog
from skillrack.catalog.entry import CatalogEntry
from skillrack.catalog.import_faults import known_fault
from skillrack.policy.commands import grant_command
from skillrack.policy.exposure import exposures
from skillrack.policy.grants import access_of, ungranted_calls
from skillrack.policy.idle_grants import idle_grants
from skillrack.problems import Problem
from skillrack.skills.location import path_of_location
from skillrack.skills.skill import Skill

STATES = ("broken", "refused", "needs grant", "unread", "waiting", "disabled", "ready")
"""Every status that a skill can have. Those that want attention come first.

A skill is "refused" if it asks for a path that can never be granted, "unread" if its file must be run to be described,
and "waiting" if another folder serves its name.
"""


def skill_entry(skill: Skill, catalog: Catalog, is_faulty: bool) -> dict[str, Any]:
    """Describe a served skill for `skillrack list`. `is_faulty` says that its code is known to fail on import."""
    access = access_of(skill, catalog)
    ungranted_callees = ungranted_calls(skill, catalog)
    if is_faulty:
        status = "broken"
    elif access.refused:
        status = "refused"
    elif access.has_missing or ungranted_callees:
        status = "needs grant"
    else:
        status = "ready"
    not_granted = dict(access.missing.to_json())
    if ungranted_callees:
        not_granted["calls"] = ungranted_callees
    dependencies = dict.fromkeys((*(skill.code.packages or ()), *access.packages))
    return {
        **skill.summary(),
        "form": skill.kind,
        "folder": skill.folder,
        "path": skill.path,
        "owner": skill.manifest.owner,
        "status": status,
        "permissions": skill.manifest.permissions.to_json(),
        "dependencies": list(dependencies),
        "programs": [program.path for program in access.programs],
        "shell": skill.has_shell,
        "not_granted": not_granted,
    }


def inventory(catalog: Catalog) -> dict[str, list[dict[str, Any]]]:
    """Describe every skill for the dashboard, whether or not it is served, with all problems and warnings."""
    rows = []
    import_faults = []
    served_locations = set()
    for skill in (*catalog.skills.values(), *catalog.canaries.values()):
        fault = known_fault(catalog.config.state, skill)
        if fault:
            import_faults.append(fault)
        rows.append(_served_row(skill, catalog, fault))
        served_locations.add(skill.location)
    for location, entry in catalog.entries.items():
        if location not in served_locations:
            rows.append(_unserved_row(location, entry, catalog))
    rows.sort(key=lambda row: (STATES.index(row["status"]), row["name"]))
    # An exposure is a skill's path, or the workspace, that is refused because access to it would undo confinement.
    problems = [*catalog.problems, *import_faults, *exposures(catalog)]
    return {
        "skills": rows,
        "problems": [problem.to_json() for problem in problems],
        "warnings": [warning.to_json() for warning in (*catalog.warnings, *idle_grants(catalog))],
    }


def _served_row(skill: Skill, catalog: Catalog, import_fault: Problem | None) -> dict[str, Any]:
    listed = skill_entry(skill, catalog, is_faulty=import_fault is not None)
    access = access_of(skill, catalog)
    is_canary = catalog.canaries.get(skill.name) is skill  # A second version, which takes a share of the calls.
    # Why its paths are refused, or else why the grant under its name does not apply to its folder.
    reason = access.refused or access.void_because
    if import_fault:
        reason = str(import_fault)
    remedy = None
    if listed["not_granted"] and not is_canary:
        remedy = grant_command(skill, catalog)
    return {
        "name": listed["name"],
        "version": listed["version"],
        "title": listed["title"],
        "description": listed["description"],
        "category": listed["category"],
        "tags": listed["tags"],
        "path": listed["path"],
        "status": listed["status"],
        "is_canary": is_canary,
        "reason": reason,
        "remedy": remedy,
        "permissions": _permission_rows(listed["permissions"], listed["not_granted"], is_refused=bool(access.refused)),
    }


def _permission_rows(
    requested: dict[str, list[str]], not_granted: dict[str, list[str]], *, is_refused: bool
) -> list[dict[str, Any]]:
    """Return a row for each requested path, host, secret and so on. A skill that is refused gets no path at all."""
    rows = []
    for kind, items in requested.items():
        is_withheld = is_refused and kind in ("read", "write")
        for item in items:
            is_granted = not is_withheld and item not in not_granted.get(kind, ())
            rows.append({"kind": kind, "item": item, "granted": is_granted})
    return rows


def _unserved_row(location: str, entry: CatalogEntry, catalog: Catalog) -> dict[str, Any]:
    status, reason = _why_unserved(entry, catalog)
    row: dict[str, Any] = {
        "name": entry.name,
        "version": None,
        "title": None,
        "description": None,
        "category": entry.read.category,
        "tags": [],
        "path": path_of_location(location),
        "status": status,
        "is_canary": False,
        "reason": reason,
        "remedy": None,
        "permissions": None,
    }
    if entry.skill:
        row["version"] = entry.skill.version
        row["title"] = entry.skill.manifest.title
        row["description"] = entry.skill.manifest.published_description
    return row


def _why_unserved(entry: CatalogEntry, catalog: Catalog) -> tuple[str, str | None]:
    """Return the status of an entry that is not served, and the reason to show beside it."""
    if entry.problem:
        return "broken", str(entry.problem)
    if entry.skill and entry.name in catalog.unfit:  # A workflow that does not fit the skills that it calls.
        return "broken", str(catalog.unfit[entry.name])
    if entry.read.undescribed:
        return "unread", "Only running this file can tell what is in it. `skillrack list` does that."
    if entry.skill:
        return "waiting", "Another folder serves this name."
    return "disabled", None
