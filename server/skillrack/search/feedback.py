"""Links each logged search to the skill that was then called successfully."""

import hashlib
import json
import os
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from skillrack import limits
from skillrack.config.source import Config
from skillrack.files import write_private
from skillrack.problems import read_text
from skillrack.search.labels import Label, query_key, read_labels
from skillrack.store.reader import LogReader, iso_time

_LINK_SECONDS = 600
_OPEN_SEARCHES = 20


@dataclass(slots=True)
class Search:
    query: str
    at: float
    results: list[str]
    skill: str | None = None
    version: str | None = None


def searches(log: LogReader, since: float | None = None) -> list[Search]:
    found: list[Search] = []
    recent: dict[tuple[str, str], deque[Search]] = {}
    for at, session, principal, skill, version, arguments, result in log.searches_and_successes(since):
        # A stateless client may call on another connection than it searched on.
        owners = [("session", session), *([("principal", principal)] if principal else ())]
        if skill == "find_skills":
            if search := _search(at, arguments, result):
                found.append(search)
                for owner in owners:
                    recent.setdefault(owner, deque(maxlen=_OPEN_SEARCHES)).appendleft(search)
        elif own := [each for owner in owners for each in recent.get(owner, ()) if at - each.at <= _LINK_SECONDS]:
            showing = [each for each in own if skill in each.results]
            latest = [each for each in list(recent.get(owners[0], ()))[:1] if each is own[0]]
            if search := next((each for each in showing or latest if not each.skill), None):
                search.skill, search.version = skill, version
    return found


def _search(at: float, arguments: str | None, result: str | None) -> Search | None:
    given = json.loads(arguments or "{}")
    query = given.get("query") if isinstance(given, dict) else None
    results = [card["name"] for card in json.loads(result)["skills"]] if result else []
    # Looking a skill up by its name says nothing of how people ask for it.
    return Search(query.strip(), at, results) if query and query.strip() not in ("", *results[:1]) else None


def accepted(config: Config) -> list[Label]:
    return read_labels(config.feedback_file) if os.path.exists(config.feedback_file) else []


def pending(config: Config, found: Iterable[Search], *, with_judged: bool = False) -> list[dict[str, Any]]:
    """What the operator has yet to judge, with repeats counted: pairs, then searches that led nowhere."""
    labelled, dismissed = {query_key(label.query) for label in accepted(config)}, set(_dismissed(config))
    if with_judged:
        labelled, dismissed = set(), set()
    groups: dict[tuple[str, str], list[Search]] = {}
    for search in found:
        groups.setdefault((query_key(search.query), search.skill or ""), []).append(search)
    led_somewhere = {key for key, skill in groups if skill}
    items = [
        {
            "id": hashlib.sha256(f"{key}\n{skill}".encode()).hexdigest()[:8],
            "query": last.query,
            "skill": last.skill,
            "rank": last.results.index(skill) + 1 if skill in last.results else None,
            "results": last.results[:5],
            "count": len(earlier) + 1,
            "last_at": iso_time(last.at),
        }
        for (key, skill), (*earlier, last) in groups.items()
        if key not in labelled and (skill or key not in led_somewhere)
    ]
    return sorted(
        (item for item in items if item["id"] not in dismissed), key=lambda item: (not item["skill"], -item["count"])
    )


def dismiss(config: Config, ids: Iterable[str]) -> None:
    write_private(_dismissed_file(config), "".join(f"{each}\n" for each in (*_dismissed(config), *ids)))


def _dismissed(config: Config) -> Iterator[str]:
    if os.path.exists(file := _dismissed_file(config)):
        yield from read_text(file, limits.CASES_BYTES).split()


def _dismissed_file(config: Config) -> str:
    return os.path.join(config.state, "dismissed.txt")
