"""The data of the Calls page, and of the page for one call."""

import json
from collections.abc import Iterator
from typing import Any

import sqlalchemy as sa

from skillrack.catalog.catalog import Catalog
from skillrack.dashboard.folders import Folders
from skillrack.dashboard.next_steps import next_steps
from skillrack.dashboard.query import BadQuery, Query, capped, choice, period_seconds
from skillrack.dashboard.skill_filter import skill_filter
from skillrack.dashboard.unfinished_view import unfinished_calls
from skillrack.reports.outcomes import outcome_of, with_script_error
from skillrack.reports.timeline import widened_start
from skillrack.reports.titles import titles_for
from skillrack.reports.tracebacks import own_frames
from skillrack.store.reader import HAS_FAILED, IS_LIVE, CallFilter, Row, reading
from skillrack.store.tables import PAYLOAD, calls

# The values of the parameters `status` and `kind`, each with its SQL condition.
_CALL_STATUSES = {
    "ok": (calls.c.status == "ok") & calls.c.failure.is_(None),
    "error": calls.c.status == "error",
    "cancelled": calls.c.status == "cancelled",
    "interrupted": calls.c.error_code == "interrupted",
    "failed": HAS_FAILED,  # By the skill's own fault, as the Overview counts them.
}
_CALL_KINDS = {
    "live": IS_LIVE,  # Made by a user, or by a skill that a user called.
    "top": IS_LIVE & calls.c.parent_id.is_(None),  # Made by a user directly.
    "rehearsed": calls.c.origin.is_not(None),  # Made by a replay or a test.
}
_MAX_TREE_ROWS = 1000
_CALLS_PER_PAGE = 50
_ERROR_CHARS = 200


def recent_calls(folders: Folders, query: Query) -> dict[str, Any]:
    """One page of the calls that match the query, newest first. `before` is the id of the previous page's last call."""
    catalog = folders.catalog()
    conditions = _conditions(query)
    with reading(catalog.config) as log:
        wanted = skill_filter(query.get("skill"), catalog, log)
        # The ids come first, from an index: sorting a busy skill's whole rows takes several times as long.
        ids = sa.select(calls.c.id).where(*conditions, *wanted.conditions)
        newest_first = ids.order_by(calls.c.started_at.desc(), calls.c.id.desc())
        page_ids = newest_first.limit(_CALLS_PER_PAGE + 1).correlate(None)  # The extra one shows that there are more.
        rows = log.latest(None, calls.c.id.in_(page_ids))  # No limit: `page_ids` has one.
        is_empty = not log.last_id()
        unfinished = [call for call in unfinished_calls(log, catalog.config) if wanted.has(call["skill"])]
    rows.reverse()
    page = [_summary(row) for row in rows[:_CALLS_PER_PAGE]]
    return {
        "calls": page,
        "unfinished": capped(unfinished, _CALLS_PER_PAGE),
        "has_older": len(rows) > _CALLS_PER_PAGE,
        "is_empty": is_empty,
        "titles": titles_for({call["skill"] for call in page + unfinished}, catalog),
        "other_matches": wanted.other_matches,
        "next_steps": next_steps(catalog),
    }


def _conditions(query: Query) -> list[sa.ColumnElement[bool]]:
    """The query as SQL, apart from its `skill`."""
    seconds = period_seconds(query, default="all")
    conditions = CallFilter(
        version=query.get("version"),
        session_id=query.get("session"),
        principal=query.get("principal"),
        since=widened_start(seconds) if seconds else None,
    ).conditions()
    status = choice(query, "status", _CALL_STATUSES)
    if status:
        conditions.append(_CALL_STATUSES[status])
    kind = choice(query, "kind", _CALL_KINDS)
    if kind:
        conditions.append(_CALL_KINDS[kind])
    if "before" in query:
        conditions += _older_than(query["before"])
    return conditions


def _older_than(call_id: str) -> list[sa.ColumnElement[bool]]:
    """The conditions for calls that started before this one. Those that started together go by their row ids."""
    other = calls.alias()
    started_at = sa.select(other.c.started_at).where(other.c.call_id == call_id).scalar_subquery()
    row_id = sa.select(other.c.id).where(other.c.call_id == call_id).scalar_subquery()
    return [calls.c.started_at <= started_at, (calls.c.started_at < started_at) | (calls.c.id < row_id)]


def one_call(folders: Folders, query: Query) -> dict[str, Any]:
    """The call whose id starts with `id`, in full, and the tree of calls that it is part of."""
    prefix = query.get("id", "").lower()
    catalog = folders.catalog()
    with reading(catalog.config) as log:
        matches = log.with_id_prefix(prefix)
        if not matches:
            raise BadQuery(f'No call has an id that starts "{prefix}".')
        if len(matches) > 1:
            raise BadQuery(f'More than one call has an id that starts "{prefix}".')
        [row] = matches
        tree = list(_flatten(log.tree(row), depth=0))

    call = {**with_script_error(row), "outcome": outcome_of(row)}
    for key in ("arguments", "result"):
        if row[key] is not None:  # These go as text, since a browser would round a long number.
            call[key] = json.dumps(row[key], ensure_ascii=False, indent=2)
    return {
        "call": call,
        "tree": capped(tree, _MAX_TREE_ROWS),
        "own_frames": own_frames(call["traceback"] or "", _folders_of(row["skill"], catalog)),
        "titles": titles_for({each["skill"] for each in tree}, catalog),
    }


def _folders_of(name: str, catalog: Catalog) -> list[str]:
    """The folders of all the versions of a skill."""
    return [skill.folder for skill in catalog.claims.get(name, {}).values() if skill]


def _flatten(row: Row, depth: int) -> Iterator[Row]:
    """A call and all the calls below it, each followed by its own."""
    yield {**_summary(row), "depth": depth}
    for child in row["children"]:
        yield from _flatten(child, depth + 1)


def _summary(row: Row) -> Row:
    """A call's row without its large columns and its nested calls, and with the start of its error's message."""
    summary = {key: value for key, value in row.items() if key not in PAYLOAD and key != "children"}
    message = with_script_error(row)["error_message"]
    if message and len(message) > _ERROR_CHARS:
        message = message[:_ERROR_CHARS] + "…"
    return {**summary, "outcome": outcome_of(row), "error": message}
