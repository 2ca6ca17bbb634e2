"""The data behind each page. Every list has a bound, and says how long it would be without one."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import sqlalchemy as sa

from skillrack.dashboard.folders import Folders
from skillrack.reports.skills import STATES
from skillrack.reports.timeline import timeline
from skillrack.rollout.status import rollout_status
from skillrack.store.reader import IS_LIVE, Row, Where, reading
from skillrack.store.tables import PAYLOAD, calls

Query = Mapping[str, str]
View = Callable[[Folders, Query], dict[str, Any]]

_PERIODS = {"5m": 300, "1h": 3600, "24h": 86_400, "7d": 604_800, "30d": 2_592_000, "all": None}
_KINDS = {"live": IS_LIVE, "top": IS_LIVE & calls.c.parent_id.is_(None), "rehearsed": calls.c.origin.is_not(None)}
_MOST_ROWS = 200
_CALLS_A_PAGE = 50
_MOST_IN_TREE = 1000


class BadQuery(Exception):
    pass


def overview(folders: Folders, query: Query) -> dict[str, Any]:
    config, seconds = folders.configured().config, _PERIODS[_choice(query, "period", _PERIODS) or "24h"]
    with reading(config) as log:
        report = timeline(log, query.get("skill"), seconds, config)
        is_empty = not log.last_id()
    busiest = sorted(report["skills"], key=lambda each: -each["calls"])
    return {**report, "skills": _capped(busiest), "is_empty": is_empty}


def skills(folders: Folders, query: Query) -> dict[str, Any]:
    found, state = folders.inventory(), _choice(query, "state", STATES)
    words = query.get("find", "").casefold().split()

    def fits(*texts: object) -> bool:
        text = " ".join(str(each) for each in texts if each).casefold()
        return all(word in text for word in words)

    fitting = [
        each
        for each in found["skills"]
        if not words or fits(each["name"], each["title"], each["description"], each["category"], *each["tags"])
    ]
    counts = Counter(each["status"] for each in fitting)
    return {
        "states": {each: counts[each] for each in STATES if counts[each]},
        "skills": _capped([each for each in fitting if state in (None, each["status"])]),
        **{key: _capped([each for each in found[key] if fits(*each.values())]) for key in ("problems", "warnings")},
    }


def recent(folders: Folders, query: Query) -> dict[str, Any]:
    status = _choice(query, "status", ("ok", "error", "cancelled"))
    conditions = Where(query.get("skill"), query.get("version"), query.get("session"), status).conditions()
    if kind := _choice(query, "kind", _KINDS):
        conditions.append(_KINDS[kind])
    if before := query.get("before"):
        other = calls.alias()
        at, row_id = (
            sa.select(column).where(other.c.call_id == before).scalar_subquery()
            for column in other.c["started_at", "id"]
        )
        conditions += [calls.c.started_at <= at, (calls.c.started_at < at) | (calls.c.id < row_id)]
    # The ids come first, from an index: sorting a busy skill's whole rows takes several times as long.
    ids = sa.select(calls.c.id).where(*conditions).order_by(calls.c.started_at.desc(), calls.c.id.desc())
    with reading(folders.configured().config) as log:
        rows = log.latest(None, calls.c.id.in_(ids.limit(_CALLS_A_PAGE + 1).correlate(None)))[::-1]
    return {"calls": [_brief(row) for row in rows[:_CALLS_A_PAGE]], "has_older": len(rows) > _CALLS_A_PAGE}


def call(folders: Folders, query: Query) -> dict[str, Any]:
    prefix = query.get("id", "").lower()
    with reading(folders.configured().config) as log:
        found = log.starting(prefix) if re.fullmatch("[0-9a-f]{1,32}", prefix) else []
        if len(found) != 1:
            raise BadQuery(f'{"More than one call has" if found else "No call has"} an id that starts "{prefix}".')
        [row] = found
        tree = list(_flattened(log.tree(row), 0))
    # As text, since a browser would round a long number.
    texts = {
        key: None if row[key] is None else json.dumps(row[key], ensure_ascii=False, indent=2)
        for key in ("arguments", "result")
    }
    return {"call": row | texts, "tree": _capped(tree, _MOST_IN_TREE)}


def canaries(folders: Folders, query: Query) -> dict[str, Any]:
    catalog = folders.catalog()
    settings = sorted(catalog.config.settings.rollout.items(), key=lambda each: (not each[1].canary, each[0]))
    with reading(catalog.config) as log:
        rows = [rollout_status(name, rollout, catalog, log) for name, rollout in settings[:_MOST_ROWS]]
    return {"rollouts": {"rows": rows, "count": len(settings)}}


VIEWS: Mapping[str, View] = {
    "overview": overview,
    "skills": skills,
    "calls": recent,
    "call": call,
    "canaries": canaries,
}


def _choice(query: Query, key: str, known: Mapping[str, object] | tuple[str, ...]) -> str | None:
    if key in query and query[key] not in known:
        raise BadQuery(f'{key} must be one of {", ".join(known)}, got "{query[key]}".')
    return query.get(key)


def _capped(rows: list[Row], most: int = _MOST_ROWS) -> dict[str, Any]:
    return {"rows": rows[:most], "count": len(rows)}


def _brief(row: Row) -> Row:
    return {key: value for key, value in row.items() if key not in (*PAYLOAD, "children")}


def _flattened(row: Row, depth: int) -> Iterator[Row]:
    yield {**_brief(row), "depth": depth}
    for child in row["children"]:
        yield from _flattened(child, depth + 1)
