"""The data of the Overview page: what needs attention, and the figures of a period."""

from collections import Counter
from operator import itemgetter
from typing import Any

from skillrack.catalog.versions import version_order
from skillrack.dashboard.folders import Folders
from skillrack.dashboard.next_steps import next_steps
from skillrack.dashboard.query import Query, SortKeys, capped, page_of, period_seconds, sorted_as_asked
from skillrack.dashboard.skill_filter import SkillFilter, skill_filter
from skillrack.reports.skills import inventory
from skillrack.reports.timeline import timeline
from skillrack.reports.titles import titles_for
from skillrack.store.reader import CallFilter, Row, reading

_MAX_NOTICES = 5
_FIGURES = ("calls", "cancelled", "argument_pass_rate", "success_rate", "trigger_accuracy", "p50_ms", "p95_ms")
_SORT_KEYS: SortKeys = {
    "skill": lambda row: row["skill"].casefold(),
    "version": lambda row: version_order(row["version"]),
    "errors": lambda row: _errors(row),
    "fallbacks": lambda row: sum(row["fallbacks"].values()),
    **{figure: itemgetter(figure) for figure in _FIGURES},
}


def overview(folders: Folders, query: Query) -> dict[str, Any]:
    """The figures and charts for a `period`, of the skills that `skill` means or of all.

    `statuses` has an item for each row of `skills`: the status of that version if it needs attention, or else None.
    """
    check = folders.readiness()
    catalog = check.catalog
    with reading(catalog.config) as log:
        wanted = skill_filter(query.get("skill"), catalog, log)
        where = CallFilter(principal=query.get("principal"), extra=wanted.conditions)
        report = timeline(log, where, period_seconds(query, default="24h"), catalog.config)
        is_empty = not log.last_id()

    found = inventory(check)
    not_ready = [skill for skill in found["skills"] if skill["needs_attention"] and wanted.has(skill["name"])]
    statuses = {(skill["name"], skill["version"]): skill["status"] for skill in not_ready}
    rows = sorted(report["skills"], key=lambda row: _urgency(row, _version_of(row) in statuses))
    page = page_of(sorted_as_asked(rows, query, _SORT_KEYS), query)
    unexplained = [row for row in rows if _version_of(row) not in statuses]
    failing = capped([row for row in unexplained if row["failed"] or _is_unanswered(row)], _MAX_NOTICES)
    return {
        **report,
        "skills": page,
        "is_empty": is_empty,
        "attention": {
            "skills": capped(not_ready, _MAX_NOTICES),
            "states": Counter(skill["status"] for skill in not_ready),
            "problems": capped(_other_problems(found["problems"], not_ready, wanted), _MAX_NOTICES),
            "failing": failing,
        },
        "statuses": [statuses.get(_version_of(row)) for row in page["rows"]],
        "titles": titles_for({row["skill"] for row in page["rows"] + failing["rows"]}, catalog),
        "other_matches": wanted.other_matches,
        "next_steps": next_steps(catalog),
    }


def _version_of(row: Row) -> tuple[str, str]:
    return row["skill"], row["version"]


def _urgency(row: Row, needs_attention: bool) -> tuple[float, ...]:
    """A key that puts failing skills first, then those that are not ready, then other errors, then the busiest."""
    failed_share = 0.0
    if _is_unanswered(row):
        failed_share = 1.0
    elif row["failed"]:
        failed_share = row["failed"] / row["ran"]
    return -failed_share, -row["failed"], not needs_attention, -_errors(row) / row["calls"], -row["calls"]


def _is_unanswered(row: Row) -> bool:
    """Whether its callers gave up more often than they got an answer, as they do when a skill hangs."""
    answered: int = row["ran"] - row["hung"]
    return bool(row["cancelled"] > answered)


def _errors(row: Row) -> int:
    return sum(row["errors"].values())


def _other_problems(problems: list[Row], not_ready: list[Row], wanted: SkillFilter) -> list[Row]:
    """The problems that no skill's status tells of, such as a folder that cannot be read or a name in two folders."""
    explained = {skill["name"] for skill in not_ready if skill["status"] in ("broken", "refused")}
    return [problem for problem in problems if problem["skill"] not in explained and wanted.has(problem["skill"])]
