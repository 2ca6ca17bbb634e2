"""Links each logged search to the skill that was then called successfully, for the operator to accept or dismiss.

The operator does that with `skillrack feedback`. An accepted search becomes a `Label`, a request with its right skill,
in the config's feedback file, and from then on it helps to rank that skill.
"""

import hashlib
import json
import os
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from skillrack import limits
from skillrack.config.source import Config
from skillrack.files import write_private
from skillrack.problems import read_text
from skillrack.search.labels import Label, query_key, read_labels
from skillrack.store.reader import LogReader, iso_time

_LINK_SECONDS = 600  # A call that comes later than this is not taken to follow from the search.
_SEARCHES_REMEMBERED = 20
_RESULTS_SHOWN = 5
_ID_CHARS = 8


@dataclass(slots=True)
class Search:
    """A logged call of `find_skills`, and the skill that it led to, if any."""

    query: str
    at: float
    results: list[str]
    """The names of the skills that it found, best first."""
    skill: str | None = None
    version: str | None = None
    """The version of `skill` that was called."""


class _RecentSearches:
    """The last few searches of each session and of each principal, newest first.

    A principal is an authenticated caller, such as the holder of one token. Principals count too, because a stateless
    client may call on another connection than it searched on.
    """

    def __init__(self) -> None:
        self._by_session: dict[str, deque[Search]] = {}
        self._by_principal: dict[str, deque[Search]] = {}

    def add(self, search: Search, session: str, principal: str) -> None:
        self._by_session.setdefault(session, deque(maxlen=_SEARCHES_REMEMBERED)).appendleft(search)
        if principal:
            self._by_principal.setdefault(principal, deque(maxlen=_SEARCHES_REMEMBERED)).appendleft(search)

    def leading_to(self, skill: str, called_at: float, session: str, principal: str) -> Search | None:
        """Return the search that a call of a skill follows from. One that is already linked is not linked again.

        It is the newest that showed the skill. If none showed it, it is the last search of the call's own session.
        """
        of_session = _shortly_before(called_at, self._by_session.get(session, ()))
        of_principal = _shortly_before(called_at, self._by_principal.get(principal, ()))
        candidates = [search for search in of_session + of_principal if skill in search.results]
        if not candidates:
            candidates = of_session[:1]
        for search in candidates:
            if not search.skill:
                return search
        return None


def _shortly_before(called_at: float, recent: Iterable[Search]) -> list[Search]:
    return [search for search in recent if called_at - search.at <= _LINK_SECONDS]


def searches(log: LogReader, since: float | None = None) -> list[Search]:
    """Read the searches in the log, oldest first, each linked to the skill that it led to."""
    found = []
    recent = _RecentSearches()
    for started_at, session, principal, skill, version, arguments, result in log.searches_and_successes(since):
        if skill == "find_skills":
            search = _parse_search(started_at, arguments, result)
            if search:
                found.append(search)
                recent.add(search, session, principal)
        else:
            search = recent.leading_to(skill, started_at, session, principal)
            if search:
                search.skill = skill
                search.version = version
    return found


def _parse_search(started_at: float, arguments_json: str | None, result_json: str | None) -> Search | None:
    """Read a logged call of `find_skills`. Return None unless it had a request in words."""
    arguments = json.loads(arguments_json or "{}")
    cards = []
    if result_json:
        cards = json.loads(result_json)["skills"]
    if not isinstance(arguments, dict) or not arguments.get("query"):
        return None
    query = arguments["query"].strip()
    if not query:
        return None
    if cards and query in (cards[0]["name"], cards[0].get("title")):
        return None  # Looking a skill up by its name says nothing of how people ask for it.
    return Search(query, started_at, results=[card["name"] for card in cards])


def accepted(config: Config) -> list[Label]:
    """Return the labels that the operator has accepted."""
    if not os.path.exists(config.feedback_file):
        return []
    return read_labels(config.feedback_file)


def pending(config: Config, found: Iterable[Search], *, with_judged: bool = False) -> list[dict[str, Any]]:
    """List what the operator has yet to judge, or with `with_judged`, all that there is.

    Requests that led to a skill come first, and then those that led nowhere. Within each, the most repeated is first.
    Each item is JSON for a group of repeats, with the keys that `_pending_item` gives it.
    """
    accepted_keys = {query_key(label.query) for label in accepted(config)}
    dismissed_ids = set(_dismissed_ids(config))

    items = []
    for repeats in _group_repeats(found):
        item = _pending_item(repeats)
        is_judged = query_key(item["query"]) in accepted_keys or item["id"] in dismissed_ids
        if with_judged or not is_judged:
            items.append(item)
    return sorted(items, key=lambda item: (not item["skill"], -item["count"]))


def _group_repeats(found: Iterable[Search]) -> list[list[Search]]:
    """Group searches by their request and the skill that they led to.

    Those that led nowhere are left out if the same request led to a skill another time.
    """
    groups: dict[tuple[str, str], list[Search]] = {}
    for search in found:
        groups.setdefault((query_key(search.query), search.skill or ""), []).append(search)
    for key, skill in list(groups):
        if skill:
            groups.pop((key, ""), None)
    return list(groups.values())


def _pending_item(repeats: list[Search]) -> dict[str, Any]:
    """Describe a group of repeats by the last of them. The id is the same on every run."""
    last = repeats[-1]
    skill = last.skill or ""
    identity = f"{query_key(last.query)}\n{skill}"
    rank = None
    if skill in last.results:
        rank = last.results.index(skill) + 1
    return {
        "id": hashlib.sha256(identity.encode()).hexdigest()[:_ID_CHARS],
        "query": last.query,
        "skill": last.skill,
        "rank": rank,
        "results": last.results[:_RESULTS_SHOWN],
        "count": len(repeats),
        "last_at": iso_time(last.at),
    }


def dismiss(config: Config, ids: Iterable[str]) -> None:
    """Keep the items with these ids out of `pending` from now on."""
    all_ids = [*_dismissed_ids(config), *ids]
    write_private(_dismissed_file(config), "".join(f"{item_id}\n" for item_id in all_ids))


def _dismissed_ids(config: Config) -> list[str]:
    file = _dismissed_file(config)
    if not os.path.exists(file):
        return []
    return read_text(file, limits.CASES_BYTES).split()


def _dismissed_file(config: Config) -> str:
    return os.path.join(config.state, "dismissed.txt")
