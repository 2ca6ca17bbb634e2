"""Rolls back a canary that fails significantly more often than the stable version.

A canary is a new version of a skill that takes a share of the calls. To roll it back is to note in the call log that
it must take no more. The counts come from that log too, so the calls of every server that shares it count.
"""

import json
import logging
import math
import time
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from skillrack.config.settings import Rollout
from skillrack.store.database import Store
from skillrack.store.reader import HAS_FAILED, IS_LIVE, LogReader
from skillrack.store.tables import calls

logger = logging.getLogger(__name__)

_WINDOW_CALLS = 200
"""How many of a version's latest calls are counted."""
_MAX_STABLE_CALLS = 100 * _WINDOW_CALLS
_MIN_STABLE_CALLS = 5
"""With fewer calls than this, a sample of stable is too small to compare with."""
_MIN_ASSUMED_STABLE_CALLS = 20
_MIN_RATE_DIFFERENCE = 0.05
"""How far the canary's failure rate must lie above stable's."""
_SIGNIFICANCE = 0.001
"""The p-value to get below. It is low because the test is repeated as calls come in."""


@dataclass(frozen=True)
class _Sample:
    """A count of one version's latest calls that either succeeded or failed by the skill's own fault."""

    calls: int
    failed: int
    first_started_at: float


def roll_back_if_failing(store: Store, name: str, rollout: Rollout) -> bool:
    """Roll back a skill's canary if the log shows it to be worse than stable. Return whether it did so just now."""
    with store.reading() as connection:
        log = LogReader(connection)
        earlier_rollback = log.rollbacks().get((name, rollout.canary or ""))
        since = 0
        if earlier_rollback:
            if earlier_rollback["lifted_at"] is None:
                return False
            since = earlier_rollback["lifted_at"]  # A canary that was let back in starts afresh.
        figures = _evidence_against_canary(log, name, rollout, since)
    if figures is None:
        return False
    store.put_rollback(
        {"skill": name, "version": rollout.canary, "at": time.time(), "figures": json.dumps(figures), "lifted_at": None}
    )
    logger.error("The canary %s %s is rolled back: %s.", name, rollout.canary, rollback_reason(figures))
    return True


def rollback_reason(figures: dict[str, Any]) -> str:
    """Put the figures that are stored with a rollback into words."""
    canary = f"{figures['canary_failed']} of {figures['canary_calls']} calls"
    if figures["stable_calls"]:
        stable = f"{figures['stable_failed']} of {figures['stable_calls']} for stable"
    else:
        stable = "a stable taken to be sound"
    return f"it failed {canary}, against {stable} (p = {figures['p']:.2g})"


def _evidence_against_canary(log: LogReader, name: str, rollout: Rollout, since: float) -> dict[str, Any] | None:
    """Return the figures that call for a rollback, or None if the canary may stay."""
    canary = _sample(log, name, rollout.canary, since=since, limit=max(_WINDOW_CALLS, rollout.min_calls))
    if canary.calls < rollout.min_calls or canary.failed < _MIN_RATE_DIFFERENCE * canary.calls:
        return None

    # Stable is counted over the same time, so that an outage which hits both is held against neither.
    stable = _sample(log, name, rollout.stable, since=canary.first_started_at, limit=_MAX_STABLE_CALLS)
    if stable.calls < _MIN_STABLE_CALLS:
        stable = _sample(log, name, rollout.stable, since=0, limit=_WINDOW_CALLS)
    stable_calls = stable.calls
    if stable.calls < _MIN_STABLE_CALLS and not stable.failed:
        # With nothing to compare with, as when the canary gets 100% of the calls, stable is taken to be sound.
        stable_calls = max(canary.calls, _MIN_ASSUMED_STABLE_CALLS)

    p_value = _fisher_exact(canary.failed, canary.calls, stable.failed, stable_calls)
    if p_value >= _SIGNIFICANCE:
        return None
    if canary.failed / canary.calls - stable.failed / stable_calls < _MIN_RATE_DIFFERENCE:
        return None
    return {
        "canary_calls": canary.calls,
        "canary_failed": canary.failed,
        "stable_calls": stable.calls,
        "stable_failed": stable.failed,
        "p": p_value,
    }


def _sample(log: LogReader, name: str, version: str | None, *, since: float, limit: int) -> _Sample:
    """Count up to `limit` of a version's latest calls. Replays and tests are left out."""
    has_succeeded = calls.c.status == "ok"
    latest = (
        sa.select(sa.case((HAS_FAILED, 1)).label("failed"), calls.c.started_at)
        .where(calls.c.skill == name, calls.c.version == version, calls.c.started_at >= since)
        .where(IS_LIVE, HAS_FAILED | has_succeeded)
        .order_by(calls.c.started_at.desc())
        .limit(limit)
        .subquery()
    )
    [row] = log.rows(sa.select(sa.func.count(), sa.func.count(latest.c.failed), sa.func.min(latest.c.started_at)))
    return _Sample(calls=row[0], failed=row[1], first_started_at=row[2])


def _fisher_exact(canary_failed: int, canary_calls: int, stable_failed: int, stable_calls: int) -> float:
    """Return the p-value of Fisher's one-sided exact test.

    It is the chance that the canary would get this many of the failures or more, were they dealt out at random.
    """
    all_failed = canary_failed + stable_failed
    log_all_ways = _log_binomial(canary_calls + stable_calls, all_failed)
    chances = []
    for failed in range(canary_failed, min(canary_calls, all_failed) + 1):
        log_ways = _log_binomial(canary_calls, failed) + _log_binomial(stable_calls, all_failed - failed)
        chances.append(math.exp(log_ways - log_all_ways))
    return sum(chances)


def _log_binomial(total: int, chosen: int) -> float:
    """Return the logarithm of the number of ways to choose `chosen` things out of `total`."""
    return math.lgamma(total + 1) - math.lgamma(chosen + 1) - math.lgamma(total - chosen + 1)
