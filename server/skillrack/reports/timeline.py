"""Calls, errors and latency over time, with the statistics of the same period from the same pass over the log."""

import math
import time
from dataclasses import replace
from typing import Any

import sqlalchemy as sa
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler

from skillrack.config.source import Config
from skillrack.reports.stats import Tally, group_calls, summarize
from skillrack.store.reader import IS_LIVE, CallFilter, LogReader
from skillrack.store.tables import calls

_MAX_STEPS = 60
_DAY = 86_400
_STEP_SECONDS = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10_800, 21_600, 43_200, _DAY)
_MIN_PERIOD_SECONDS = 30


def timeline(log: LogReader, where: CallFilter, seconds: float | None, config: Config | None) -> dict[str, Any]:
    """Return the statistics of a period, and a point for each step of it, for the dashboard's charts.

    The period is the last `seconds`, widened to whole steps. With None, it is the time since the first call.
    A step is a stretch of time that makes one bar. The result's `step` is its length in seconds.
    """
    now = time.time()
    since = _period_start(log, now, seconds)
    start, step = _first_step(since, now)
    last_step = int(now - start) // step

    if seconds is not None:
        where = replace(where, since=start)
    step_number = _WholePart((calls.c.started_at - start) / float(step))
    groups = group_calls(log, where, bucket=step_number)
    tallies = [Tally() for _ in range(last_step + 1)]
    for group in groups:
        # Another machine's clock may be ahead of ours.
        index = max(0, min(group.bucket, last_step))
        tallies[index].add(group)
    points = [_point(start + index * step, tally) for index, tally in enumerate(tallies)]
    return {"step": step, "points": points, **summarize(groups, log, where, config)}


def widened_start(seconds: float) -> int:
    """Return when the timeline of the last `seconds` starts, so that a list can hold the calls that it counts."""
    now = time.time()
    start, _ = _first_step(now - seconds, now)
    return start


def _first_step(since: float, now: float) -> tuple[int, int]:
    """Return the start and the length of a period's first step.

    Steps lie on the local clock's round times, so that a bar keeps its calls as time passes.
    """
    step = _step_seconds(now - since)
    utc_offset = time.localtime(now).tm_gmtoff
    return int(since - (since + utc_offset) % step), step


def _period_start(log: LogReader, now: float, seconds: float | None) -> float:
    if seconds is not None:
        return now - seconds
    query = sa.select(calls.c.started_at).where(IS_LIVE).order_by(calls.c.started_at).limit(1)
    first_call_at: float = log.value(query) or now
    return min(first_call_at, now - _MIN_PERIOD_SECONDS)


def _step_seconds(period_seconds: float) -> int:
    """Return the shortest round length of step that does not cut a period into too many steps."""
    shortest = period_seconds / _MAX_STEPS
    for step in _STEP_SECONDS:
        if step >= shortest:
            return step
    return math.ceil(shortest / _DAY) * _DAY


def _point(started_at: int, tally: Tally) -> dict[str, Any]:
    """Return one step's figures. A call has `failed` by the skill's fault, and is `rejected` for any other error."""
    figures = tally.to_json()
    return {
        "at": started_at,
        "calls": figures["calls"],
        "failed": figures["failed"],
        "p50_ms": figures["p50_ms"],
        "p95_ms": figures["p95_ms"],
        "rejected": tally.endings["arguments"] + tally.endings["refused"],
    }


class _WholePart(sa.sql.functions.FunctionElement[int]):
    """SQL for a number without its fraction.

    Each database needs its own: PostgreSQL's cast rounds, and SQLite may be built with no floor().
    """

    type = sa.Integer()
    inherit_cache = True


@compiles(_WholePart)
def _whole_part_by_cast(element: _WholePart, compiler: SQLCompiler, **options: Any) -> str:
    return f"CAST({compiler.process(element.clauses, **options)} AS INTEGER)"


@compiles(_WholePart, "postgresql")
def _whole_part_by_floor(element: _WholePart, compiler: SQLCompiler, **options: Any) -> str:
    return f"CAST(floor({compiler.process(element.clauses, **options)}) AS BIGINT)"
