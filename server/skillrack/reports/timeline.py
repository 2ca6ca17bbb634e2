"""Calls, errors and latency over time, with the statistics of the same period from the same pass over the log."""

import math
import time
from typing import Any

import sqlalchemy as sa
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler

from skillrack.config.source import Config
from skillrack.reports.stats import Tally, grouped, summary
from skillrack.store.reader import IS_LIVE, LogReader, Where
from skillrack.store.tables import calls

_MOST_STEPS = 60
_DAY = 86_400
_STEP_SECONDS = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10_800, 21_600, 43_200, _DAY)
_SHORTEST_SECONDS = 30


def timeline(log: LogReader, skill: str | None, seconds: float | None, config: Config | None) -> dict[str, Any]:
    """The last `seconds`, widened to whole steps or, with None, the time since the first call."""
    now = time.time()
    since = min(_first_call(log) or now, now - _SHORTEST_SECONDS) if seconds is None else now - seconds
    least = (now - since) / _MOST_STEPS
    step = next((each for each in _STEP_SECONDS if each >= least), math.ceil(least / _DAY) * _DAY)
    # Steps lie on the local clock's round times, so that a bar keeps its calls as time passes.
    start = int(since - (since + time.localtime(now).tm_gmtoff) % step)
    tallies = [Tally() for _ in range(int(now - start) // step + 1)]
    where = Where(skill, since=None if seconds is None else start)
    groups = grouped(log, where, _WholePart((calls.c.started_at - start) / float(step)))
    for (_, _, status, code, failure, fallback, index), times in groups.items():
        # Another machine's clock may be ahead of ours.
        tallies[max(0, min(index, len(tallies) - 1))].add(status, code, failure, fallback, times)
    return {
        "step": step,
        "points": [_point(start + index * step, tally) for index, tally in enumerate(tallies)],
        **summary(groups, log, where, config),
    }


def _first_call(log: LogReader) -> float | None:
    rows = list(log.rows(sa.select(calls.c.started_at).where(IS_LIVE).order_by(calls.c.started_at).limit(1)))
    return rows[0][0] if rows else None


def _point(at: int, tally: Tally) -> dict[str, Any]:
    figures = tally.to_json()
    return {
        "at": at,
        **{key: figures[key] for key in ("calls", "failed", "p50_ms", "p95_ms")},
        "rejected": tally.errors.total() - figures["failed"],
    }


class _WholePart(sa.sql.functions.FunctionElement[int]):
    """PostgreSQL's cast rounds, and SQLite may be built with no floor()."""

    type = sa.Integer()
    inherit_cache = True


@compiles(_WholePart)
def _by_cast(element: _WholePart, compiler: SQLCompiler, **options: Any) -> str:
    return f"CAST({compiler.process(element.clauses, **options)} AS INTEGER)"


@compiles(_WholePart, "postgresql")
def _by_floor(element: _WholePart, compiler: SQLCompiler, **options: Any) -> str:
    return f"CAST(floor({compiler.process(element.clauses, **options)}) AS BIGINT)"
