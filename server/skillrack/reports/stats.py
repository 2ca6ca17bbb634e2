"""Statistics for each skill and version, from one pass over the call log. Replays and tests are left out."""

import math
from array import array
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Any

import sqlalchemy as sa

from skillrack.config.principal_names import LOCAL_NAME
from skillrack.config.source import Config
from skillrack.search.feedback import accepted, searches
from skillrack.search.labels import query_key
from skillrack.store.reader import HAS_HUNG, IS_LIVE, CallFilter, LogReader
from skillrack.store.tables import calls

_MAX_UNKNOWN_NAMES = 20
# For rows that do not say who caused a failure: those of format 0001, and of calls that were cut off.
# Any other code is the skill's.
_FAILURE_BY_ERROR_CODE = {
    "invalid_arguments": "arguments",
    "needs_input": "arguments",
    "unknown_skill": "refused",
    "permission_denied": "refused",
    "rate_limited": "refused",
    "busy": "refused",
    "interrupted": "cancelled",
}
# A call falls back if the user is asked for more input, or if it is a search with no clear answer.
# This maps the log's word for each fallback to the report's.
_FALLBACK_NAMES = {"asked": "clarifications", "no_fit": "no_fit", "unsure": "unsure"}


def _new_durations() -> "array[float]":
    """Return an empty array, which holds the durations of a long log in far less memory than a list."""
    return array("d")


@dataclass(frozen=True)
class CallGroup:
    """The calls to one version of a skill that all ended in the same way."""

    durations: "array[float]"
    """In milliseconds, one for each call."""
    skill: str
    version: str | None
    """None if there was no skill of that name."""
    status: str
    error_code: str | None
    failure: str | None
    """Who caused the error: "arguments" for the caller, "refused" for a guard, and "execution" for the skill.

    A call that was cancelled after a long wait has "execution" too, although it has no error.
    """
    fallback: str | None
    bucket: Any = 0
    """What else they were grouped by, such as the number of their stretch of time."""

    @property
    def ending(self) -> str:
        """Either "ok", "cancelled", or who caused the error: "arguments", "refused" or "execution"."""
        if self.failure:
            return self.failure
        if self.error_code:
            return _FAILURE_BY_ERROR_CODE.get(self.error_code, "execution")
        return self.status


@dataclass
class Tally:
    """Running totals for some set of calls, such as those of one version or one minute."""

    endings: Counter[str] = field(default_factory=Counter)
    errors: Counter[str] = field(default_factory=Counter)
    fallbacks: Counter[str] = field(default_factory=Counter)
    durations: "array[float]" = field(default_factory=_new_durations)
    hung: int = 0
    """How many of the calls were cancelled after a long wait. They are among those that ended in "execution"."""
    labelled_searches: int = 0
    """How many of the calls followed a search for which the operator has said which skills are right."""
    correct_searches: int = 0
    """How many of those went to one of the right skills."""

    def add(self, group: CallGroup) -> None:
        count = len(group.durations)
        self.endings[group.ending] += count
        if group.error_code:
            self.errors[group.error_code] += count
        if group.status == "cancelled" and group.failure:
            self.hung += count
        if group.fallback:
            self.fallbacks[_FALLBACK_NAMES[group.fallback]] += count
        elif group.error_code == "needs_input":
            self.fallbacks["clarifications"] += count
        if group.ending in ("ok", "execution"):  # A refusal takes no time, and would flatter the rest.
            self.durations += group.durations

    def add_labelled_search(self, *, is_correct: bool) -> None:
        self.labelled_searches += 1
        if is_correct:
            self.correct_searches += 1

    def to_json(self) -> dict[str, Any]:
        ran = self.endings["ok"] + self.endings["execution"]
        durations = sorted(self.durations)
        fallback_names = (*_FALLBACK_NAMES.values(), "unknown_names")
        return {
            "calls": self.endings.total(),
            "ran": ran,
            "failed": self.endings["execution"],
            "cancelled": self.endings["cancelled"] + self.hung,
            "hung": self.hung,
            "errors": dict(self.errors.most_common()),
            "argument_pass_rate": _ratio(ran, ran + self.endings["arguments"]),
            "success_rate": _ratio(self.endings["ok"], ran),
            "fallbacks": {name: self.fallbacks[name] for name in fallback_names},
            "trigger_accuracy": _ratio(self.correct_searches, self.labelled_searches),
            "labelled": self.labelled_searches,
            "p50_ms": _percentile(durations, 50),
            "p95_ms": _percentile(durations, 95),
        }


def statistics(log: LogReader, where: CallFilter, config: Config | None) -> dict[str, Any]:
    """Return the figures that `skillrack stats` shows.

    Trigger accuracy is how often a search led to the right skill. It needs the operator's labels, which say what is
    right for a query and are in the config's feedback file. With no config, it is None.
    """
    return summarize(group_calls(log, where), log, where, config)


def by_principals(log: LogReader, where: CallFilter) -> list[dict[str, Any]]:
    """Return each principal's figures, the busiest first. Their nested calls count too."""
    tallies: defaultdict[str, Tally] = defaultdict(Tally)
    for group in group_calls(log, where, bucket=sa.func.coalesce(calls.c.principal, LOCAL_NAME)):
        tallies[group.bucket].add(group)
    rows = [{"principal": name, **tally.to_json()} for name, tally in tallies.items()]
    return sorted(rows, key=lambda row: (-row["calls"], row["principal"]))


def group_calls(log: LogReader, where: CallFilter, *, bucket: sa.ColumnElement[Any] | None = None) -> list[CallGroup]:
    """Read the calls that pass a filter, and group them. `bucket` is SQL for one more thing to group by."""
    # In the order of `CallGroup`'s fields.
    key_columns: list[sa.ColumnElement[Any]] = [
        calls.c.skill,
        calls.c.version,
        calls.c.status,
        calls.c.error_code,
        sa.case((HAS_HUNG, "execution"), else_=calls.c.failure),
        calls.c.fallback,
    ]
    if bucket is not None:
        key_columns.append(bucket)
    query = sa.select(*key_columns, calls.c.duration_ms).where(IS_LIVE, *where.conditions())
    durations_by_key: defaultdict[tuple[Any, ...], array[float]] = defaultdict(_new_durations)
    # This loop runs for every call in the log, so it makes no object but the key.
    for row in log.rows(query):
        durations_by_key[row[:-1]].append(row[-1])
    return [CallGroup(durations, *key) for key, durations in durations_by_key.items()]


def summarize(groups: list[CallGroup], log: LogReader, where: CallFilter, config: Config | None) -> dict[str, Any]:
    """Add up groups of calls: for each version of each skill, for names that no skill has, and in total."""
    total = Tally()
    by_version: defaultdict[tuple[str, str], Tally] = defaultdict(Tally)
    unknown_names: Counter[str] = Counter()
    for group in groups:
        total.add(group)
        if group.version:
            by_version[group.skill, group.version].add(group)
        else:
            unknown_names[group.skill] += len(group.durations)
    total.fallbacks["unknown_names"] = unknown_names.total()
    if config:
        _count_labelled_searches(by_version, total, log, where, config)

    skills = []
    for (skill, version), tally in sorted(by_version.items()):
        skills.append({"skill": skill, "version": version, **tally.to_json()})
    return {
        "skills": skills,
        "unknown_names": dict(unknown_names.most_common(_MAX_UNKNOWN_NAMES)),
        "total": total.to_json(),
    }


def _count_labelled_searches(
    by_version: dict[tuple[str, str], Tally], total: Tally, log: LogReader, where: CallFilter, config: Config
) -> None:
    """Add to the tallies how often a search that has a label led to a skill that the label expects."""
    expected_by_query = {query_key(label.query): label.expected for label in accepted(config)}
    if not expected_by_query:
        return
    until = where.until or math.inf
    for search in searches(log, where.since):
        expected = expected_by_query.get(query_key(search.query))
        called = (search.skill or "", search.version or "")
        if expected is None or called not in by_version or search.at >= until:
            continue
        is_correct = search.skill in expected
        total.add_labelled_search(is_correct=is_correct)
        by_version[called].add_labelled_search(is_correct=is_correct)


def _percentile(ordered: list[float], percent: int) -> float | None:
    """Return a percentile by nearest rank, so that it is a time that some call took."""
    if not ordered:
        return None
    rank = math.ceil(len(ordered) * percent / 100)
    return ordered[rank - 1]


def _ratio(part: int, whole: int) -> float | None:
    if not whole:
        return None
    return round(part / whole, 6)
