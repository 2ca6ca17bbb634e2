"""How each skill stands: whether it can run, and what it asks for against what it is granted."""

from collections.abc import Iterator
from typing import Any

from skillrack.catalog.catalog import Catalog
from skillrack.catalog.import_faults import known_fault
from skillrack.policy.exposure import exposures
from skillrack.policy.grants import access_of, grant_command, ungranted_calls
from skillrack.skills.skill import Skill, path_of_location

STATES = ("broken", "refused", "needs grant", "unread", "waiting", "disabled", "ready")
"""Those that want attention come first."""


def skill_entry(skill: Skill, catalog: Catalog, is_faulty: bool) -> dict[str, Any]:
    access, calls = access_of(skill, catalog), ungranted_calls(skill, catalog)
    return {
        **skill.summary(),
        "form": skill.kind,
        "folder": skill.folder,
        "path": skill.path,
        "owner": skill.manifest.owner,
        "status": "broken"
        if is_faulty
        else "refused"
        if access.refused
        else "needs grant"
        if access.lacks or calls
        else "ready",
        "permissions": skill.manifest.permissions.to_json(),
        "dependencies": list(skill.code.requirements.packages) if skill.code.requirements else [],
        "not_granted": access.missing.to_json() | ({"calls": calls} if calls else {}),
    }


def inventory(catalog: Catalog) -> dict[str, list[dict[str, Any]]]:
    """Every place that holds a skill, whether or not it serves, with the problems and warnings of them all."""
    serving = [*catalog.skills.values(), *catalog.canaries.values()]
    faults = {skill: fault for skill in serving if (fault := known_fault(catalog.config.state, skill))}
    entries = [
        *(_serving(skill, catalog, str(faults[skill]) if skill in faults else None) for skill in serving),
        *_idle(catalog, {skill.location for skill in serving}),
    ]
    return {
        "skills": sorted(entries, key=lambda entry: (STATES.index(entry["status"]), entry["name"])),
        "problems": [each.to_json() for each in (*catalog.problems, *faults.values(), *exposures(catalog))],
        "warnings": [each.to_json() for each in catalog.warnings],
    }


def _serving(skill: Skill, catalog: Catalog, fault: str | None) -> dict[str, Any]:
    entry, access = skill_entry(skill, catalog, bool(fault)), access_of(skill, catalog)
    is_canary = catalog.canaries.get(skill.name) is skill
    closed = ("read", "write") if access.refused else ()
    return {
        **{
            key: entry[key] for key in ("name", "version", "title", "description", "category", "tags", "path", "status")
        },
        "is_canary": is_canary,
        "reason": fault or access.refused or access.void_because,
        "remedy": grant_command(skill.name, catalog.config) if entry["not_granted"] and not is_canary else None,
        "permissions": [
            {"kind": kind, "item": item, "granted": not (kind in closed or item in entry["not_granted"].get(kind, ()))}
            for kind, items in entry["permissions"].items()
            for item in items
        ],
    }


def _idle(catalog: Catalog, serving: set[str]) -> Iterator[dict[str, Any]]:
    for place, slot in catalog.entries.items():
        if place in serving:
            continue
        if problem := slot.problem or (slot.skill and catalog.unfit.get(slot.name)):
            status, reason = "broken", str(problem)
        elif slot.read.undescribed:
            status, reason = "unread", "Only running this file can tell what is in it. `skillrack list` does that."
        elif slot.skill:
            status, reason = "waiting", "Another folder serves this name."
        else:
            status, reason = "disabled", None
        yield {
            "name": slot.name,
            "version": slot.skill and slot.skill.version,
            "title": slot.skill and slot.skill.manifest.title,
            "description": slot.skill and slot.skill.manifest.published_description,
            "category": slot.read.category,
            "tags": [],
            "path": path_of_location(place),
            "status": status,
            "is_canary": False,
            "reason": reason,
            "remedy": None,
            "permissions": None,
        }
