"""Figures for each skill and version, from one pass over the log. Replays and tests are left out."""

import math
from array import array
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Any

import sqlalchemy as sa

from skillrack.config.source import Config
from skillrack.search.feedback import accepted, searches
from skillrack.search.labels import query_key
from skillrack.store.reader import IS_LIVE, LogReader, Where
from skillrack.store.tables import calls

_NAMES_TOLD = 20
# For rows of format 0001, which do not say whose a failure was.
_FAILURES = dict.fromkeys(("invalid_arguments", "needs_input"), "arguments")
_FAILURES |= dict.fromkeys(("unknown_skill", "permission_denied", "rate_limited", "busy"), "refused")
_FALLBACKS = {"asked": "clarifications", "no_fit": "no_fit", "unsure": "unsure"}

Groups = dict[tuple[Any, ...], "array[float]"]


@dataclass
class Tally:
    endings: Counter[str] = field(default_factory=Counter)
    errors: Counter[str] = field(default_factory=Counter)
    fallbacks: Counter[str] = field(default_factory=Counter)
    durations: "array[float]" = field(default_factory=lambda: array("d"))
    triggers: Counter[bool] = field(default_factory=Counter)

    def add(
        self, status: str, code: str | None, failure: str | None, fallback: str | None, times: "array[float]"
    ) -> None:
        ending = failure or (_FAILURES.get(code, "execution") if code else status)
        self.endings[ending] += len(times)
        if code:
            self.errors[code] += len(times)
        if fallback or code == "needs_input":
            self.fallbacks[_FALLBACKS[fallback or "asked"]] += len(times)
        if ending in ("ok", "execution"):  # A refusal takes no time, and would flatter the rest.
            self.durations += times

    def to_json(self) -> dict[str, Any]:
        ran, times = self.endings["ok"] + self.endings["execution"], sorted(self.durations)
        return {
            "calls": self.endings.total(),
            "ran": ran,
            "failed": self.endings["execution"],
            "cancelled": self.endings["cancelled"],
            "errors": dict(self.errors.most_common()),
            "argument_pass_rate": _share(ran, ran + self.endings["arguments"]),
            "success_rate": _share(self.endings["ok"], ran),
            "fallbacks": {kind: self.fallbacks[kind] for kind in (*_FALLBACKS.values(), "unknown_names")},
            "trigger_accuracy": _share(self.triggers[True], self.triggers.total()),
            "labelled": self.triggers.total(),
            "p50_ms": percentile(times, 50),
            "p95_ms": percentile(times, 95),
        }


def percentile(ordered: list[float], percent: int) -> float | None:
    """By nearest rank, so it is a time that some call took."""
    return ordered[math.ceil(len(ordered) * percent / 100) - 1] if ordered else None


def _share(part: int, whole: int) -> float | None:
    return round(part / whole, 6) if whole else None


def statistics(log: LogReader, where: Where, config: Config | None) -> dict[str, Any]:
    """With no config, whose feedback file holds the labels, trigger accuracy is left out."""
    return summary(grouped(log, where), log, where, config)


def grouped(log: LogReader, where: Where, *also: sa.ColumnElement[Any]) -> Groups:
    """The calls' durations by skill, version, status, error code, failure, fallback and then each of `also`."""
    keys = calls.c["skill", "version", "status", "error_code", "failure", "fallback"]
    groups: Groups = defaultdict(lambda: array("d"))
    for row in log.rows(sa.select(*keys, *also, calls.c.duration_ms).where(IS_LIVE, *where.conditions())):
        groups[row[:-1]].append(row[-1])
    return groups


def summary(groups: Groups, log: LogReader, where: Where, config: Config | None) -> dict[str, Any]:
    tallies: defaultdict[tuple[str, str], Tally] = defaultdict(Tally)
    total, unknown = Tally(), Counter[str]()
    for (skill, version, status, code, failure, fallback, *_), times in groups.items():
        total.add(status, code, failure, fallback, times)
        if version:
            tallies[skill, version].add(status, code, failure, fallback, times)
        else:
            unknown[skill] += len(times)
    total.fallbacks["unknown_names"] = unknown.total()
    labels = {query_key(label.query): label.expected for label in accepted(config)} if config else {}
    for search in searches(log, where.since) if labels else ():
        expected, called = labels.get(query_key(search.query)), (search.skill or "", search.version or "")
        if expected is not None and called in tallies and search.at < (where.until or math.inf):
            for tally in (total, tallies[called]):
                tally.triggers[search.skill in expected] += 1
    return {
        "skills": [
            {"skill": skill, "version": version, **tally.to_json()}
            for (skill, version), tally in sorted(tallies.items())
        ],
        "unknown_names": dict(unknown.most_common(_NAMES_TOLD)),
        "total": total.to_json(),
    }
