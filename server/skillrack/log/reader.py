"""Questions put to the call log."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa

from skillrack.config.source import Config
from skillrack.log.store import Store
from skillrack.log.tables import calls

Row = dict[str, Any]

IS_LIVE = calls.c.origin.is_(None)
"""Made by a user, and not by a replay or a test."""
_WENT_WELL = IS_LIVE & calls.c.parent_id.is_(None) & (calls.c.status == "ok")


class Reader:
    def __init__(self, connection: sa.Connection | None) -> None:
        self._connection = connection

    def rows(self, query: sa.Executable) -> Iterator[Any]:
        """Streamed, so that a long log never has to fit in memory."""
        if self._connection:
            for batch in self._connection.execute(query.execution_options(yield_per=5000)).partitions():
                yield from batch

    def latest(self, limit: int | None, **equal: str | None) -> list[Row]:
        """The latest calls whose columns have the given values, oldest first."""
        conditions = (calls.c[column] == value for column, value in equal.items() if value is not None)
        query = calls.select().where(*conditions).order_by(calls.c.started_at.desc(), calls.c.id.desc()).limit(limit)
        return [_public(row._asdict()) for row in self.rows(query)][::-1]

    def successes(self, since: float, until: float) -> dict[str, int]:
        """By skill, how many calls from clients went well."""
        counted = _WENT_WELL, calls.c.skill != "find_skills"
        query = sa.select(calls.c.skill, sa.func.count()).where(*counted, calls.c.started_at.between(since, until))
        return dict(self.rows(query.group_by(calls.c.skill)))

    def searches_and_successes(self, since: float | None) -> Iterator[Any]:
        """Clients' calls that went well, oldest first, from the first search that can still be read."""
        is_search = calls.c.skill == "find_skills"
        readable = is_search, calls.c.arguments.is_not(None), calls.c.started_at >= (since or 0)
        first = sa.select(calls.c.started_at).where(*readable).order_by(calls.c.started_at).limit(1).scalar_subquery()
        query = sa.select(
            *calls.c["started_at", "session_id", "principal", "skill", "version"],
            *(sa.case((is_search, column)) for column in calls.c["arguments", "result"]),
        )
        return self.rows(query.where(_WENT_WELL, calls.c.started_at >= first).order_by(calls.c.started_at))


@contextmanager
def reading(config: Config) -> Iterator[Reader]:
    """Raises `StoreError`. A log that is not there yet reads as an empty one."""
    if not os.path.exists(config.log_file):
        yield Reader(None)
        return
    store = Store(config.log_file)
    try:
        with store.reading() as connection:
            yield Reader(connection)
    finally:
        store.close()


def iso_time(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="microseconds")


def _public(row: Row) -> Row:
    del row["id"]
    row["started_at"] = iso_time(row["started_at"])
    return {**row, **{key: json.loads(row[key]) for key in ("arguments", "result") if row[key] is not None}}
