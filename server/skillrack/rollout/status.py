"""How each rollout stands, with its canary's figures beside stable's."""

import json
from typing import Any

import sqlalchemy as sa

from skillrack.catalog.canaries import version_fault
from skillrack.catalog.catalog import Catalog
from skillrack.config.settings import Rollout
from skillrack.models import Permissions
from skillrack.policy.grants import access_of, ungranted_calls
from skillrack.reports.stats import statistics
from skillrack.rollout.verdict import told
from skillrack.store.reader import IS_LIVE, LogReader, Where, iso_time
from skillrack.store.tables import calls

_CALLS_COMPARED = 2000


def rollout_status(name: str, rollout: Rollout, catalog: Catalog, log: LogReader) -> dict[str, Any]:
    row = log.rollbacks().get((name, rollout.canary or ""))
    is_out = row is not None and row["lifted_at"] is None
    rollback = {"at": iso_time(row["at"]), **json.loads(row["figures"])} if row and is_out else None
    if not rollout.canary:
        state, reason = "stable only", version_fault(name, rollout.stable, catalog.claims.get(name, {}))
    elif rollback:
        state, reason = "rolled back", told(rollback)
    elif reason := canary_obstacle(name, catalog):
        state = "blocked"
    else:
        state = "running" if rollout.percent else "paused"
    # One stretch of time for both, so that an outage shows in each, and a short one, so that a long log costs no more.
    own = Where(skill=name, version=rollout.canary or rollout.stable, since=row["lifted_at"] if row else None)
    latest = sa.select(calls.c.started_at).where(IS_LIVE, *own.conditions()).order_by(calls.c.started_at.desc())
    began = list(log.rows(sa.select(sa.func.min(latest.limit(_CALLS_COMPARED).subquery().c.started_at))))
    since = began[0][0] if began else None
    figures = {
        each["version"]: each
        for version in filter(None, (rollout.stable, rollout.canary))
        for each in statistics(log, Where(name, version, since=since), None)["skills"]
    }
    return {
        "skill": name,
        "stable": rollout.stable,
        "canary": rollout.canary,
        "percent": rollout.percent,
        "state": state,
        "reason": reason,
        "rollback": rollback,
        "since": since and iso_time(since),
        "figures": {"stable": figures.get(rollout.stable), "canary": figures.get(rollout.canary)},
    }


def canary_obstacle(name: str, catalog: Catalog) -> str | None:
    if name not in catalog.canaries:
        return catalog.idle_canaries.get(name)
    access = access_of(canary := catalog.canaries[name], catalog)
    lack = access.missing if access.lacks else None
    if canary.planned_calls and (guarded := ungranted_calls(canary, catalog)):
        lack = lack or Permissions(calls=tuple(guarded))
    return access.refused or (f"{canary.version} asks for what is not granted: {lack}" if lack else None)
