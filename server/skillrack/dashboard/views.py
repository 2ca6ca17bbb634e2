"""The data behind each page of the dashboard.

A view takes the query of a request to /api/NAME, and returns what is sent as JSON. Every list in it has a bound.
"""

import json
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import Any

import sqlalchemy as sa

from skillrack.dashboard.folders import Folders
from skillrack.reports.rollouts import rollout_status
from skillrack.reports.skills import STATES
from skillrack.reports.timeline import timeline
from skillrack.store.reader import IS_LIVE, CallFilter, Row, reading
from skillrack.store.tables import PAYLOAD, calls

Query = Mapping[str, str]
View = Callable[[Folders, Query], dict[str, Any]]

_PERIOD_SECONDS = {"5m": 300, "1h": 3600, "24h": 86_400, "7d": 604_800, "30d": 2_592_000, "all": None}
_CALL_STATUSES = ("ok", "error", "cancelled")
# The values of the parameter `kind`, each with its SQL condition.
_CALL_KINDS = {
    "live": IS_LIVE,  # Made by a user, or by a skill that a user called.
    "top": IS_LIVE & calls.c.parent_id.is_(None),  # Made by a user directly.
    "rehearsed": calls.c.origin.is_not(None),  # Made by a replay or a test.
}
_MAX_ROWS = 200
_MAX_TREE_ROWS = 1000
_CALLS_PER_PAGE = 50


class BadQuery(Exception):
    """A request's query cannot be answered. The page shows the message."""


def overview(folders: Folders, query: Query) -> dict[str, Any]:
    """The figures and charts for a `period`, of one `skill` or of all."""
    config = folders.config()
    period = _choice(query, "period", _PERIOD_SECONDS) or "24h"
    with reading(config) as log:
        report = timeline(log, query.get("skill"), _PERIOD_SECONDS[period], config)
        is_empty = not log.last_id()
    busiest_first = sorted(report["skills"], key=lambda skill: -skill["calls"])
    return {**report, "skills": _capped(busiest_first), "is_empty": is_empty}


def skills(folders: Folders, query: Query) -> dict[str, Any]:
    """The skills, problems and warnings that hold every word of `find`. A `state` narrows only the list of skills."""
    inventory = folders.inventory()
    wanted_state = _choice(query, "state", STATES)
    words = query.get("find", "").casefold().split()

    matching = _skills_with_words(inventory["skills"], words)
    counts = Counter(skill["status"] for skill in matching)
    if wanted_state is not None:
        matching = [skill for skill in matching if skill["status"] == wanted_state]
    return {
        "states": {state: counts[state] for state in STATES if counts[state]},
        "skills": _capped(matching),
        "problems": _capped(_notices_with_words(inventory["problems"], words)),
        "warnings": _capped(_notices_with_words(inventory["warnings"], words)),
    }


def _skills_with_words(rows: list[Row], words: list[str]) -> list[Row]:
    if not words:
        return rows
    matching = []
    for skill in rows:
        texts = [skill["name"], skill["title"], skill["description"], skill["category"], *skill["tags"]]
        if _has_words(texts, words):
            matching.append(skill)
    return matching


def _notices_with_words(rows: list[Row], words: list[str]) -> list[Row]:
    return [notice for notice in rows if _has_words(notice.values(), words)]


def _has_words(values: Iterable[object], words: list[str]) -> bool:
    """Whether each word occurs in one of the values, in any letter case."""
    text = " ".join(str(value) for value in values if value).casefold()
    return all(word in text for word in words)


def recent_calls(folders: Folders, query: Query) -> dict[str, Any]:
    """One page of the calls that match the query, newest first. `before` is the id of the previous page's last call."""
    conditions = CallFilter(
        skill=query.get("skill"),
        version=query.get("version"),
        session_id=query.get("session"),
        status=_choice(query, "status", _CALL_STATUSES),
    ).conditions()
    kind = _choice(query, "kind", _CALL_KINDS)
    if kind:
        conditions.append(_CALL_KINDS[kind])
    if "before" in query:
        conditions += _older_than(query["before"])

    # The ids come first, from an index: sorting a busy skill's whole rows takes several times as long.
    ids = sa.select(calls.c.id).where(*conditions).order_by(calls.c.started_at.desc(), calls.c.id.desc())
    page_ids = ids.limit(_CALLS_PER_PAGE + 1).correlate(None)  # The extra one shows whether there is another page.
    with reading(folders.config()) as log:
        rows = log.latest(None, calls.c.id.in_(page_ids))  # No limit: `page_ids` has one.
    rows.reverse()
    page = [_summary(row) for row in rows[:_CALLS_PER_PAGE]]
    return {"calls": page, "has_older": len(rows) > _CALLS_PER_PAGE}


def _older_than(call_id: str) -> list[sa.ColumnElement[bool]]:
    """The conditions for calls that started before this one. Those that started together go by their row ids."""
    other = calls.alias()
    started_at = sa.select(other.c.started_at).where(other.c.call_id == call_id).scalar_subquery()
    row_id = sa.select(other.c.id).where(other.c.call_id == call_id).scalar_subquery()
    return [calls.c.started_at <= started_at, (calls.c.started_at < started_at) | (calls.c.id < row_id)]


def one_call(folders: Folders, query: Query) -> dict[str, Any]:
    """The call whose id starts with `id`, in full, and the tree of calls that it is part of."""
    prefix = query.get("id", "").lower()
    with reading(folders.config()) as log:
        matches = []
        if re.fullmatch("[0-9a-f]{1,32}", prefix):
            matches = log.with_id_prefix(prefix)
        if not matches:
            raise BadQuery(f'No call has an id that starts "{prefix}".')
        if len(matches) > 1:
            raise BadQuery(f'More than one call has an id that starts "{prefix}".')
        [row] = matches
        tree = list(_flatten(log.tree(row), depth=0))

    call = dict(row)
    for key in ("arguments", "result"):
        if row[key] is not None:  # These go as text, since a browser would round a long number.
            call[key] = json.dumps(row[key], ensure_ascii=False, indent=2)
    return {"call": call, "tree": _capped(tree, _MAX_TREE_ROWS)}


def _flatten(row: Row, depth: int) -> Iterator[Row]:
    """A call and all the calls below it, each followed by its own."""
    yield {**_summary(row), "depth": depth}
    for child in row["children"]:
        yield from _flatten(child, depth + 1)


def canaries(folders: Folders, query: Query) -> dict[str, Any]:
    """The status of each rollout in the config, by name, with those that have a canary first.

    A rollout names a skill's stable version, and perhaps a canary: a new version that takes a share of the calls.
    """
    catalog = folders.catalog()
    rollouts = catalog.config.settings.rollout
    names = sorted(rollouts, key=lambda name: (not rollouts[name].canary, name))
    with reading(catalog.config) as log:
        rows = [rollout_status(name, rollouts[name], catalog, log) for name in names[:_MAX_ROWS]]
    return {"rollouts": {"rows": rows, "count": len(names)}}


VIEWS: Mapping[str, View] = {
    "overview": overview,
    "skills": skills,
    "calls": recent_calls,
    "call": one_call,
    "canaries": canaries,
}


def _choice(query: Query, key: str, choices: Collection[str]) -> str | None:
    """The value of a parameter that must be one of `choices`, or None if it is not given."""
    value = query.get(key)
    if value is not None and value not in choices:
        raise BadQuery(f'{key} must be one of {", ".join(choices)}, got "{value}".')
    return value


def _capped(rows: list[Row], limit: int = _MAX_ROWS) -> dict[str, Any]:
    """The first rows of a list, and how many there are in all."""
    return {"rows": rows[:limit], "count": len(rows)}


def _summary(row: Row) -> Row:
    """A call's row without its large columns and its nested calls."""
    return {key: value for key, value in row.items() if key not in PAYLOAD and key != "children"}
