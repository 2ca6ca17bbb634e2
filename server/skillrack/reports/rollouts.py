"""Reports how a rollout stands, with its canary's figures beside the stable version's.

A rollout is the config's choice of a skill's stable version and, if it has one, of a canary: a new version that takes
a share of the calls until it fails too often and is rolled back.
"""

import json
from typing import Any

import sqlalchemy as sa

from skillrack.catalog.canaries import version_fault
from skillrack.reports.obstacles import Severity
from skillrack.reports.readiness import ReadinessCheck
from skillrack.reports.stats import statistics
from skillrack.rollout.verdict import rollback_reason
from skillrack.store.reader import IS_LIVE, CallFilter, LogReader, iso_time
from skillrack.store.tables import calls

ROLLOUT_STATES = ("hanging", "broken", "blocked", "rolled back", "running", "paused", "stable only")
"""Every state that a rollout can have. Those that want attention come first."""

_CALLS_COMPARED = 2000
# The router finds these before it sends a call to the canary. It finds no others but a syntax error.
_STATES_THE_ROUTER_AVOIDS = ("rolled back", "refused", "needs grant")


def rollout_status(name: str, check: ReadinessCheck, log: LogReader) -> dict[str, Any]:
    """Return what `skillrack rollout status` and the dashboard show of one skill's rollout.

    Its `rollback` is None unless one is in force. An operator can lift one, which lets the canary run again.
    """
    rollout = check.catalog.config.settings.rollout[name]
    stable = check.catalog.skills.get(name)
    state, reason = rollout_state(name, check)
    rollback = None
    lifted_at = None
    rollback_row = log.rollbacks().get((name, rollout.canary or ""))
    if rollback_row:
        lifted_at = rollback_row["lifted_at"]
        if lifted_at is None:
            rollback = {"at": iso_time(rollback_row["at"]), **json.loads(rollback_row["figures"])}
    if rollback and state == "rolled back":
        reason = rollback_reason(rollback)
    since = _comparison_start(log, CallFilter(skill=name, version=rollout.canary or rollout.stable, since=lifted_at))
    return {
        "skill": name,
        "stable": rollout.stable,
        "canary": rollout.canary,
        "percent": rollout.percent,
        "percent_now": _percent_now(name, check),
        "state": state,
        "reason": reason,
        "obstacles": {
            "stable": check.of(stable.location).to_json()["obstacles"] if stable else [],
            "canary": check.of_canary(name).to_json()["obstacles"] if rollout.canary else [],
        },
        "rollback": rollback,
        "since": iso_time(since) if since else None,
        "figures": {
            "stable": _figures(log, name, rollout.stable, since),
            "canary": _figures(log, name, rollout.canary, since),
        },
    }


def rollout_state(name: str, check: ReadinessCheck) -> tuple[str, str | None]:
    """Return one of `ROLLOUT_STATES`, and what is wrong, if anything. That has no full stop."""
    catalog = check.catalog
    rollout = catalog.config.settings.rollout[name]
    if not rollout.canary:
        return "stable only", version_fault(name, rollout.stable, catalog.claims.get(name, {}))
    readiness = check.of_canary(name)
    if readiness.can_be_called and readiness.status not in ("broken", "hanging"):
        return ("running" if rollout.percent else "paused"), None
    state = readiness.status if readiness.status in ROLLOUT_STATES else "blocked"
    reasons = [obstacle.reason for obstacle in readiness.obstacles]
    return state, " ".join(reasons).rstrip(".")


def _percent_now(name: str, check: ReadinessCheck) -> float:
    """The share that a canary really gets. It may get calls although they will fail, as for want of a secret."""
    if check.canary_serves_alone(name):
        return 100
    canary = check.catalog.canaries.get(name)
    if canary is None or canary.code.syntax_fault:
        return 0
    for obstacle in check.of(canary.location).obstacles:
        if obstacle.severity is Severity.STOP and obstacle.status in _STATES_THE_ROUTER_AVOIDS:
            return 0
    return check.catalog.config.settings.rollout[name].percent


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
    where = CallFilter(skill=name, version=version, since=since)
    rows: list[dict[str, Any]] = statistics(log, where, config=None)["skills"]
    for row in rows:
        if row["version"] == version:
            return row
    return None
