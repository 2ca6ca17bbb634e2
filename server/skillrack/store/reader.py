"""Queries of the call log, for the commands and the dashboard. Open it with `reading`.

The table `calls` has a row for each call. One that a skill made is nested, and its `parent_id` is its caller's
`call_id`. The column `id` only numbers the rows as they are written. A search is a call of `find_skills`.
"""

import json
import re
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa

from skillrack.config.principal_names import LOCAL_NAME
from skillrack.config.source import Config
from skillrack.problems import printable
from skillrack.store.database import Store, StoreError
from skillrack.store.run import Run
from skillrack.store.runs import NEEDS_DECISION
from skillrack.store.sweep import sweep
from skillrack.store.tables import calls, open_calls, rollbacks, runs

Row = dict[str, Any]
"""A row by column name. In a call's row, `started_at` is ISO text, and `arguments` and `result` are decoded."""

IS_LIVE = calls.c.origin.is_(None)
"""The condition that a call is real use. The column `origin` is NULL then, and otherwise "replay" or "test"."""
_IS_CLIENT_SUCCESS = IS_LIVE & calls.c.parent_id.is_(None) & (calls.c.status == "ok")

_HUNG_MS = 10_000
HAS_HUNG = (calls.c.status == "cancelled") & (calls.c.duration_ms >= _HUNG_MS)
"""The condition that a caller gave up after a long wait. A skill that hangs shows no error if they all do."""
HAS_FAILED = (calls.c.failure == "execution") | HAS_HUNG
"""The condition that a call failed by the skill's own fault."""

_CALL_ID_CHARS = 32
_ROWS_PER_FETCH = 5000
_IDS_PER_QUERY = 500


@dataclass(frozen=True)
class CallFilter:
    """A filter on calls, which becomes a query's WHERE clause. A field that is None lets every call through.

    `since` and `until` bound a call's start, in seconds since the epoch.
    """

    skill: str | None = None
    version: str | None = None
    session_id: str | None = None
    principal: str | None = None
    """A name, or "@local" for the calls that have none."""
    status: str | None = None
    """Or "interrupted", for the errors that have that code."""
    since: float | None = None
    until: float | None = None
    extra: tuple[sa.ColumnElement[bool], ...] = ()
    """Any other conditions, as SQL."""

    def conditions(self) -> list[sa.ColumnElement[bool]]:
        """Return the filter as SQL conditions, all of which must hold."""
        exact = {"skill": self.skill, "version": self.version, "session_id": self.session_id}
        status_column = "error_code" if self.status == "interrupted" else "status"
        exact[status_column] = self.status
        conditions = list(self.extra)
        for column, value in exact.items():
            if value is not None:
                conditions.append(calls.c[column] == printable(value))
        if self.principal == LOCAL_NAME:
            conditions.append(calls.c.principal.is_(None))
        elif self.principal is not None:
            conditions.append(calls.c.principal == printable(self.principal))
        if self.since is not None:
            conditions.append(calls.c.started_at >= self.since)
        if self.until is not None:
            conditions.append(calls.c.started_at < self.until)
        return conditions


class LogReader:
    """Reads calls and rollbacks through one connection. With no connection, it reads as an empty log."""

    def __init__(self, connection: sa.Connection | None) -> None:
        self._connection = connection

    def rows(self, query: sa.Executable) -> Iterator[Any]:
        """Yield SQLAlchemy's rows for any query. They are streamed, so that a long log need not fit in memory."""
        if self._connection is None:
            return
        result = self._connection.execute(query.execution_options(yield_per=_ROWS_PER_FETCH))
        for batch in result.partitions():
            yield from batch
        self._connection.rollback()  # A reader that stays open must not hold up a migration.

    def value(self, query: sa.Executable) -> Any:
        """Return the first column of a query's first row, or None if it has no rows."""
        rows = list(self.rows(query))
        if not rows:
            return None
        return rows[0][0]

    def latest(self, limit: int | None, *conditions: sa.ColumnElement[bool]) -> list[Row]:
        """Return the latest `limit` calls that meet the conditions, or with None all of them, oldest first."""
        query = calls.select().where(*conditions)
        newest_first = query.order_by(calls.c.started_at.desc(), calls.c.id.desc()).limit(limit)
        found = [_decoded(row) for row in self.rows(newest_first)]
        found.reverse()
        return found

    def last_id(self) -> int:
        """Return the highest row id, or 0 for an empty log."""
        return self.value(sa.select(sa.func.max(calls.c.id))) or 0

    def after(self, row_id: int, *conditions: sa.ColumnElement[bool]) -> Iterator[tuple[int, Row]]:
        """Yield the calls that were written after a row, in the order of writing, each with its own row id."""
        query = calls.select().where(calls.c.id > row_id, *conditions).order_by(calls.c.id)
        for row in self.rows(query):
            yield row.id, _decoded(row)

    def with_id_prefix(self, prefix: str) -> list[Row]:
        """Return up to two calls whose ids start with a prefix, which is enough to tell whether it is ambiguous."""
        if not re.fullmatch("[0-9a-f]{1,32}", prefix):
            return []
        lowest = prefix.ljust(_CALL_ID_CHARS, "0")
        highest = prefix.ljust(_CALL_ID_CHARS, "f")
        return self.latest(2, calls.c.call_id.between(lowest, highest))

    def tree(self, call: Row) -> Row:
        """Return the root of the tree that a call is part of. Each call in it has `children`, in order of starting."""
        root = dict(self._root_of(call))
        level = [root]
        while level:
            parents = {}
            for parent in level:
                parent["children"] = []
                parents[parent["call_id"]] = parent
            level = self._children_of(list(parents))
            for child in level:
                parents[child["parent_id"]]["children"].append(child)
        return root

    def _root_of(self, call: Row) -> Row:
        """Follow a call's parents upwards, for as long as they are in the log."""
        while call["parent_id"]:
            parents = self.latest(1, calls.c.call_id == call["parent_id"])
            if not parents:
                break
            call = parents[0]
        return call

    def _children_of(self, call_ids: list[str]) -> list[Row]:
        children = []
        for start in range(0, len(call_ids), _IDS_PER_QUERY):
            batch = call_ids[start : start + _IDS_PER_QUERY]
            children += self.latest(None, calls.c.parent_id.in_(batch))
        return children

    def running(self) -> list[Row]:
        """Return the calls that have been running for a while, oldest first, each with its latest `progress`."""
        query = sa.select(open_calls.c.logged, runs.c.news).outerjoin(runs, runs.c.call_id == open_calls.c.call_id)
        found = []
        for logged, news in self.rows(query):
            row = json.loads(logged)
            row["progress"] = json.loads(news or "{}").get("progress")
            found.append({**row, "started_at": iso_time(row["started_at"])})
        return sorted(found, key=lambda row: row["started_at"])

    def stopped(self) -> list[Run]:
        """Return the runs that wait for the operator or for a server, oldest first."""
        is_ownerless = (runs.c.status == "running") & runs.c.server_id.is_(None)
        query = runs.select().where(NEEDS_DECISION | is_ownerless).order_by(runs.c.started_at)
        return [Run(**row._asdict()) for row in self.rows(query)]

    def rollbacks(self) -> dict[tuple[str, str], Row]:
        """Return every rollback of a canary, by skill and version. One is in force until it has a `lifted_at`."""
        return {(row.skill, row.version): row._asdict() for row in self.rows(rollbacks.select())}

    def successes(self, since: float, until: float) -> dict[str, int]:
        """Count each skill's successful calls from clients. Searches and nested calls do not count."""
        query = (
            sa.select(calls.c.skill, sa.func.count())
            .where(_IS_CLIENT_SUCCESS, calls.c.skill != "find_skills", calls.c.started_at.between(since, until))
            .group_by(calls.c.skill)
        )
        return dict(self.rows(query))

    def searches_and_successes(self, since: float | None) -> Iterator[Any]:
        """Yield clients' successful calls, oldest first, from the first search whose arguments are still kept.

        Each row is a named tuple: `started_at`, `session_id`, `principal` (the caller's name), `skill`, `version`,
        `search_arguments` and `search_result`. The last two are JSON text for a search, and otherwise None.
        """
        is_search = calls.c.skill == "find_skills"
        first_search_at = (
            sa.select(calls.c.started_at)
            .where(is_search, calls.c.arguments.is_not(None), calls.c.started_at >= (since or 0))
            .order_by(calls.c.started_at)
            .limit(1)
            .scalar_subquery()
        )
        query = sa.select(
            calls.c.started_at,
            calls.c.session_id,
            calls.c.principal,
            calls.c.skill,
            calls.c.version,
            sa.case((is_search, calls.c.arguments)).label("search_arguments"),
            sa.case((is_search, calls.c.result)).label("search_result"),
        )
        is_no_poll = calls.c.skill.not_in(["get_result", "cancel_call"])
        query = query.where(_IS_CLIENT_SUCCESS, is_no_poll, calls.c.started_at >= first_search_at)
        return self.rows(query.order_by(calls.c.started_at))


@contextmanager
def reading(config: Config) -> Iterator[LogReader]:
    """Open the call log that a config names. One that is not there yet reads as empty. Raises `StoreError`."""
    if not config.has_log:
        yield LogReader(connection=None)
        return
    with closing(Store(config)) as store:
        with suppress(StoreError):  # A log that cannot be written can still be read.
            sweep(store)
        with store.reading() as connection:
            yield LogReader(connection)


def iso_time(seconds: float) -> str:
    """Format seconds since the epoch as ISO 8601, in UTC."""
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="microseconds")


def _decoded(stored: Any) -> Row:
    """Turn one of SQLAlchemy's rows of the `calls` table into the form that commands show."""
    row: Row = stored._asdict()
    del row["id"]
    row["started_at"] = iso_time(row["started_at"])
    for column in ("arguments", "result"):
        if row[column] is not None:
            row[column] = json.loads(row[column])
    return row
