"""Takes out a canary that fails significantly more than stable. It goes by the log, so all servers' calls count."""

import json
import logging
import math
import time
from typing import Any

import sqlalchemy as sa

from skillrack.config.settings import Rollout
from skillrack.store.reader import IS_LIVE, LogReader
from skillrack.store.store import Store
from skillrack.store.tables import calls

logger = logging.getLogger(__name__)

_WINDOW = 200
_FEWEST_STABLE = 5
_HUNG_MS = 10_000
_MARGIN = 0.05
# Low, because the test is repeated as calls come in.
_CHANCE = 0.001


def judge(store: Store, name: str, rollout: Rollout) -> bool:
    """Whether this took the canary out."""
    with store.reading() as connection:
        log = LogReader(connection)
        earlier = log.rollbacks().get((name, rollout.canary or ""))
        if earlier and earlier["lifted_at"] is None:
            return False
        figures = _damning_figures(log, name, rollout, earlier["lifted_at"] if earlier else 0)
    if figures is None:
        return False
    store.put_rollback(
        {"skill": name, "version": rollout.canary, "at": time.time(), "figures": json.dumps(figures), "lifted_at": None}
    )
    logger.error("The canary %s %s is rolled back: %s.", name, rollout.canary, told(figures))
    return True


def told(figures: dict[str, Any]) -> str:
    stable = "{stable_failed} of {stable_calls} for stable" if figures["stable_calls"] else "a stable taken to be sound"
    return ("it failed {canary_failed} of {canary_calls} calls, against " + stable + " (p = {p:.2g})").format(**figures)


def _damning_figures(log: LogReader, name: str, rollout: Rollout, since: float) -> dict[str, Any] | None:
    def tally(version: str | None, since: float, limit: int | None) -> tuple[int, int, float]:
        # A version that hangs shows no error if its callers give up first.
        has_hung = (calls.c.status == "cancelled") & (calls.c.duration_ms >= _HUNG_MS)
        has_failed = (calls.c.failure == "execution") | has_hung
        own = calls.c.skill == name, calls.c.version == version, calls.c.started_at >= since
        query = sa.select(sa.case((has_failed, 1)).label("failed"), calls.c.started_at).order_by(
            calls.c.started_at.desc()
        )
        latest = query.where(*own, IS_LIVE, has_failed | (calls.c.status == "ok")).limit(limit).subquery()
        [row] = log.rows(sa.select(sa.func.count(), sa.func.count(latest.c.failed), sa.func.min(latest.c.started_at)))
        return row[0], row[1], row[2]

    count, failed, began = tally(rollout.canary, since, max(_WINDOW, rollout.min_calls))
    if count < rollout.min_calls or failed < _MARGIN * count:
        return None
    # Over the same time, so that an outage which hits both is held against neither.
    stable_count, stable_failed, _ = tally(rollout.stable, began, 100 * _WINDOW)
    if stable_count < _FEWEST_STABLE:
        stable_count, stable_failed, _ = tally(rollout.stable, 0, _WINDOW)
    # With nothing to compare with, as at 100%, stable is taken to be sound.
    assumed = max(count, 20) if stable_count < _FEWEST_STABLE and not stable_failed else stable_count
    chance = _fisher(failed, count, stable_failed, assumed)
    if chance >= _CHANCE or failed / count - stable_failed / assumed < _MARGIN:
        return None
    return {
        "canary_calls": count,
        "canary_failed": failed,
        "stable_calls": stable_count,
        "stable_failed": stable_failed,
        "p": chance,
    }


def _fisher(failed: int, count: int, other_failed: int, other_count: int) -> float:
    """The chance of the canary getting this many of the failures or more, were they dealt out at random."""

    def log_ways(among: int, chosen: int) -> float:
        return math.lgamma(among + 1) - math.lgamma(chosen + 1) - math.lgamma(among - chosen + 1)

    failures = failed + other_failed
    every = log_ways(count + other_count, failures)
    shares = range(failed, min(count, failures) + 1)
    return sum(math.exp(log_ways(count, each) + log_ways(other_count, failures - each) - every) for each in shares)
