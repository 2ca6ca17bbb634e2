"""Finds what the call log holds against canaries: a rollback, or calls that get no answer.

A canary is a new version of a skill that takes a share of the calls.
"""

import json

import sqlalchemy as sa

from skillrack.config.source import Config
from skillrack.reports.obstacles import Obstacle, Severity
from skillrack.rollout.verdict import rollback_reason
from skillrack.store.database import StoreError
from skillrack.store.reader import HAS_FAILED, IS_LIVE, CallFilter, LogReader, reading
from skillrack.store.tables import calls

_LATEST_CALLS = 3


def logged_obstacles(config: Config, canaries: dict[str, str]) -> dict[str, Obstacle | None]:
    """By name, the obstacle that the log shows for each canary. `canaries` has their versions by name."""
    try:
        with reading(config) as log:
            return _read_obstacles(log, canaries)
    except StoreError as error:
        reason = f"It gets no calls while it cannot be judged. {error}"
        return dict.fromkeys(canaries, Obstacle("blocked", Severity.STOP, reason))


def _read_obstacles(log: LogReader, canaries: dict[str, str]) -> dict[str, Obstacle | None]:
    rollbacks = log.rollbacks()
    obstacles: dict[str, Obstacle | None] = {}
    for name, version in canaries.items():
        rollback = rollbacks.get((name, version))
        if rollback and rollback["lifted_at"] is None:
            evidence = rollback_reason(json.loads(rollback["figures"]))
            reason = f"It gets no calls, since {evidence}. Give the mended skill a new version."
            obstacles[name] = Obstacle("rolled back", Severity.STOP, reason)
        else:
            obstacles[name] = _hanging(log, name, version)
    return obstacles


def _hanging(log: LogReader, name: str, version: str) -> Obstacle | None:
    """An obstacle if none of a version's latest calls was answered. A rollback takes many more calls than that."""
    has_run = HAS_FAILED | (calls.c.status != "error")
    query = (
        sa.select(calls.c.status, calls.c.error_code, HAS_FAILED.label("has_failed"))
        .where(IS_LIVE, has_run, *CallFilter(skill=name, version=version).conditions())
        .order_by(calls.c.started_at.desc())
        .limit(_LATEST_CALLS)
    )
    latest = list(log.rows(query))
    if any(call.status != "cancelled" and call.error_code != "timeout" for call in latest):
        return None
    # One caller who gives up early shows nothing.
    if len(latest) < _LATEST_CALLS and not any(call.has_failed for call in latest):
        return None
    return Obstacle("hanging", Severity.ERROR, "Its latest calls timed out, or were cancelled with no answer.")
