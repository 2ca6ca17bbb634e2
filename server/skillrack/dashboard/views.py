"""The data behind each page of the dashboard. The larger views have modules of their own.

A view takes the query of a request to /api/NAME, and returns what is sent as JSON. Every list in it has a bound.
"""

from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any

from skillrack.dashboard.calls_view import one_call, recent_calls
from skillrack.dashboard.folders import Folders
from skillrack.dashboard.next_steps import next_steps
from skillrack.dashboard.overview_view import overview
from skillrack.dashboard.query import Query, SortKeys, capped, choice, has_words, page_of, sorted_as_asked, words_of
from skillrack.reports.readiness import STATES
from skillrack.reports.rollouts import ROLLOUT_STATES, rollout_state, rollout_status
from skillrack.reports.skills import inventory
from skillrack.reports.titles import titles_for
from skillrack.store.reader import Row, reading

View = Callable[[Folders, Query], dict[str, Any]]

_SKILL_SORT_KEYS: SortKeys = {
    "name": lambda skill: skill["name"].casefold(),
    "status": lambda skill: STATES.index(skill["status"]),
    "permissions": lambda skill: len(skill["permissions"] or ()),
}


def skills(folders: Folders, query: Query) -> dict[str, Any]:
    """The skills, problems and warnings that hold every word of `find`. A `state` narrows only the list of skills."""
    check = folders.readiness()
    found = inventory(check)
    wanted_state = choice(query, "state", STATES)
    words = words_of(query.get("find", ""))

    matching = [skill for skill in found["skills"] if has_words(_texts_of(skill), words)]
    counts = Counter(skill["status"] for skill in matching)
    if wanted_state is not None:
        matching = [skill for skill in matching if skill["status"] == wanted_state]
    return {
        "states": {state: counts[state] for state in STATES if counts[state]},
        "skills": page_of(sorted_as_asked(matching, query, _SKILL_SORT_KEYS), query),
        "problems": _notices_with_words(found["problems"], words),
        "warnings": _notices_with_words(found["warnings"], words),
        "next_steps": next_steps(check.catalog),
    }


def _texts_of(skill: Row) -> list[str | None]:
    return [skill["name"], skill["title"], skill["own_name"], skill["description"], skill["category"], *skill["tags"]]


def _notices_with_words(notices: list[Row], words: list[str]) -> dict[str, Any]:
    return capped([notice for notice in notices if has_words(notice.values(), words)])


def canaries(folders: Folders, query: Query) -> dict[str, Any]:
    """The status of each rollout in the config, with those that want attention first.

    A rollout names a skill's stable version, and perhaps a canary: a new version that takes a share of the calls.
    """
    check = folders.readiness()
    catalog = check.catalog
    rollouts = []
    for name in sorted(catalog.config.settings.rollout):
        state, _ = rollout_state(name, check)
        rollouts.append({"skill": name, "state": state})
    rollouts.sort(key=lambda rollout: ROLLOUT_STATES.index(rollout["state"]))

    page = page_of(rollouts, query)
    names = [rollout["skill"] for rollout in page["rows"]]
    with reading(catalog.config) as log:
        page["rows"] = [rollout_status(name, check, log) for name in names]
    return {"rollouts": page, "titles": titles_for(set(names), catalog), "next_steps": next_steps(catalog)}


def ping(folders: Folders, query: Query) -> dict[str, Any]:
    """Nothing. A page that is paused asks for it, to learn whether the dashboard is still there."""
    return {}


VIEWS: Mapping[str, View] = {
    "overview": overview,
    "skills": skills,
    "calls": recent_calls,
    "call": one_call,
    "canaries": canaries,
    "ping": ping,
}
