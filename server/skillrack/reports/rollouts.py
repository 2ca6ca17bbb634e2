"""Reports how a rollout stands, with its canary's figures beside the stable version's.

A rollout is the config's choice of a skill's stable version and, if it has one, of a canary: a new version that takes
a share of the calls until it fails too often and is rolled back.
"""

import json
from typing import Any

import sqlalchemy as sa

from skillrack.catalog.canaries import version_fault
from skillrack.catalog.catalog import Catalog
from skillrack.config.settings import Rollout
from skillrack.models import Permissions
from skillrack.policy.grants import access_of, ungranted_calls
from skillrack.reports.stats import statistics
from skillrack.rollout.verdict import rollback_reason
from skillrack.store.reader import IS_LIVE, CallFilter, LogReader, iso_time
from skillrack.store.tables import calls

_CALLS_COMPARED = 2000


def rollout_status(name: str, rollout: Rollout, catalog: Catalog, log: LogReader) -> dict[str, Any]:
    """Return what `skillrack rollout status` and the dashboard show of one skill's rollout.

    Its `rollback` is None unless one is in force. An operator can lift one, which lets the canary run again.
    """
    rollback = None
    lifted_at = None
    rollback_row = log.rollbacks().get((name, rollout.canary or ""))
    if rollback_row:
        lifted_at = rollback_row["lifted_at"]
        if lifted_at is None:
            rollback = {"at": iso_time(rollback_row["at"]), **json.loads(rollback_row["figures"])}
    state, reason = _state_and_reason(name, rollout, catalog, rollback)
    since = _comparison_start(log, CallFilter(skill=name, version=rollout.canary or rollout.stable, since=lifted_at))
    return {
        "skill": name,
        "stable": rollout.stable,
        "canary": rollout.canary,
        "percent": rollout.percent,
        "state": state,
        "reason": reason,
        "rollback": rollback,
        "since": iso_time(since) if since else None,
        "figures": {
            "stable": _figures(log, name, rollout.stable, since),
            "canary": _figures(log, name, rollout.canary, since),
        },
    }


def canary_obstacle(name: str, catalog: Catalog) -> str | None:
    """Say why a skill's canary can get no calls, or return None if nothing stops it."""
    if name not in catalog.canaries:
        return catalog.idle_canaries.get(name)
    canary = catalog.canaries[name]
    access = access_of(canary, catalog)
    if access.refused:
        return access.refused
    if access.has_missing:
        return f"{canary.version} asks for what is not granted: {access.missing}"
    if canary.planned_calls:  # The skills that a workflow's steps call.
        callees = ungranted_calls(canary, catalog)
        if callees:
            return f"{canary.version} asks for what is not granted: {Permissions(calls=tuple(callees))}"
    return None


def _state_and_reason(
    name: str, rollout: Rollout, catalog: Catalog, rollback: dict[str, Any] | None
) -> tuple[str, str | None]:
    """Return the name of the rollout's state, and what is wrong, if anything."""
    if not rollout.canary:
        return "stable only", version_fault(name, rollout.stable, catalog.claims.get(name, {}))
    if rollback:
        return "rolled back", rollback_reason(rollback)
    obstacle = canary_obstacle(name, catalog)
    if obstacle:
        return "blocked", obstacle
    if not rollout.percent:
        return "paused", None
    return "running", None


def _comparison_start(log: LogReader, where: CallFilter) -> float | None:
    """Return when the first of a version's latest calls started, or None if it has no calls.

    Both versions are measured from then on, so that an outage shows in each. The stretch is short, so that a long
    log costs no more.
    """
    latest = (
        sa.select(calls.c.started_at)
        .where(IS_LIVE, *where.conditions())
        .order_by(calls.c.started_at.desc())
        .limit(_CALLS_COMPARED)
        .subquery()
    )
    start: float | None = log.value(sa.select(sa.func.min(latest.c.started_at)))
    return start


def _figures(log: LogReader, name: str, version: str | None, since: float | None) -> dict[str, Any] | None:
    """Return one version's row as `skillrack stats` gives it, or None if it has had no calls."""
    if not version:
        return None
    rows: list[dict[str, Any]] = statistics(log, CallFilter(skill=name, version=version, since=since), config=None)[
        "skills"
    ]
    for row in rows:
        if row["version"] == version:
            return row
    return None
