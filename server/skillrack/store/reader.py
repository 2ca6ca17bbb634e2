"""Questions put to the call log."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa

from skillrack.config.source import Config
from skillrack.problems import printable
from skillrack.store.store import Store
from skillrack.store.tables import calls, rollbacks

Row = dict[str, Any]

IS_LIVE = calls.c.origin.is_(None)
"""Made by a user, and not by a replay or a test."""
_WENT_WELL = IS_LIVE & calls.c.parent_id.is_(None) & (calls.c.status == "ok")


@dataclass(frozen=True)
class Where:
    skill: str | None = None
    version: str | None = None
    session_id: str | None = None
    status: str | None = None
    since: float | None = None
    until: float | None = None

    def conditions(self) -> list[sa.ColumnElement[bool]]:
        given = {key: value for key, value in asdict(self).items() if value is not None}
        times = {"since": calls.c.started_at.__ge__, "until": calls.c.started_at.__lt__}
        return [times[key](value) if key in times else calls.c[key] == printable(value) for key, value in given.items()]


class LogReader:
    def __init__(self, connection: sa.Connection | None) -> None:
        self._connection = connection

    def rows(self, query: sa.Executable) -> Iterator[Any]:
        """Streamed, so that a long log never has to fit in memory."""
        if self._connection:
            for batch in self._connection.execute(query.execution_options(yield_per=5000)).partitions():
                yield from batch
            self._connection.rollback()  # A reader that stays must not hold up a migration.

    def latest(self, limit: int | None, *conditions: sa.ColumnElement[bool]) -> list[Row]:
        """Oldest first."""
        query = calls.select().where(*conditions).order_by(calls.c.started_at.desc(), calls.c.id.desc()).limit(limit)
        return [_public(row._asdict()) for row in self.rows(query)][::-1]

    def last_id(self) -> int:
        return next(iter(list(self.rows(sa.select(sa.func.max(calls.c.id))))), [0])[0] or 0

    def after(self, row_id: int, *conditions: sa.ColumnElement[bool]) -> Iterator[tuple[int, Row]]:
        """In the order of writing, each with its row id."""
        query = calls.select().where(calls.c.id > row_id, *conditions).order_by(calls.c.id)
        return ((row.id, _public(row._asdict())) for row in self.rows(query))

    def starting(self, prefix: str) -> list[Row]:
        """Up to two calls whose ids start so."""
        return self.latest(2, calls.c.call_id.between(prefix.ljust(32, "0"), prefix.ljust(32, "f")))

    def tree(self, call: Row) -> Row:
        """The top-most recorded call above this one, with `children` at each level, in order of starting."""
        while call["parent_id"] and (parents := self.latest(1, calls.c.call_id == call["parent_id"])):
            [call] = parents
        level = [top := {**call}]
        while level:
            by_id, ids = {each["call_id"]: each for each in level}, [each["call_id"] for each in level]
            for each in level:
                each["children"] = []
            level = [
                row
                for at in range(0, len(ids), 500)
                for row in self.latest(None, calls.c.parent_id.in_(ids[at : at + 500]))
            ]
            for row in level:
                by_id[row["parent_id"]]["children"].append(row)
        return top

    def rollbacks(self) -> dict[tuple[str, str], Row]:
        """By skill and version. One holds until it has a `lifted_at`."""
        return {(row.skill, row.version): row._asdict() for row in self.rows(rollbacks.select())}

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
def reading(config: Config) -> Iterator[LogReader]:
    """Raises `StoreError`. A log that is not there yet reads as an empty one."""
    if not config.settings.log.url and not os.path.exists(config.log_file):
        yield LogReader(None)
        return
    store = Store(config)
    try:
        with store.reading() as connection:
            yield LogReader(connection)
    finally:
        store.close()


def iso_time(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="microseconds")


def _public(row: Row) -> Row:
    del row["id"]
    row["started_at"] = iso_time(row["started_at"])
    return {**row, **{key: json.loads(row[key]) for key in ("arguments", "result") if row[key] is not None}}
