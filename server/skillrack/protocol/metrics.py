"""Counts calls, and reports on the rack (the skills, their workers and the log), for Prometheus to read at /metrics."""

import contextlib
from collections.abc import Callable
from typing import NamedTuple

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from prometheus_client.exposition import choose_encoder
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response

from skillrack.calls.builtin import BUILT_INS
from skillrack.catalog.catalog import Catalog
from skillrack.protocol.auth import principal_of
from skillrack.rack import Rack
from skillrack.store.record import CallRecord

_BUCKET_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60)
# How many versions keep their series after they have left the catalog, so that their final counts can be scraped.
_MAX_RETIRED_VERSIONS = 32


class _Labels(NamedTuple):
    """The labels that the series of one version of a skill share."""

    skill: str
    version: str


# An unknown name is the caller's own text, and each would make a new series. So all of them share these labels.
_UNKNOWN_SKILL = _Labels(skill="", version="")


class Metrics:
    """One rack's metrics, which follow its calls and reloads from the moment this is made."""

    def __init__(self, rack: Rack) -> None:
        self._registry = CollectorRegistry()
        self._calls = Counter(
            "skillrack_calls", "Calls that have ended.", ["skill", "version", "outcome"], registry=self._registry
        )
        self._durations = Histogram(
            "skillrack_call_seconds",
            "Time of calls that ran.",
            ["skill", "version"],
            registry=self._registry,
            buckets=_BUCKET_SECONDS,
        )
        self._add_gauge("skills", "Skills served.", lambda: len(rack.reloader.catalog.skills))
        self._add_gauge("load_problems", "Things that failed to load.", lambda: len(rack.reloader.problems()))
        self._add_gauge("calls_in_flight", "Calls that have not ended.", lambda: len(rack.dispatcher.calls_in_flight))
        self._add_gauge("workers", "Worker processes.", lambda: rack.runner.worker_count)
        self._add_gauge("log_rows_waiting", "Calls not yet in the log.", lambda: rack.log.waiting)
        self._add_gauge("log_rows_dropped", "Calls that the log had no room for.", lambda: rack.log.dropped)
        self._add_gauge("log_up", "Whether the log is being written.", lambda: not rack.log.trouble)
        ProcessCollector(registry=self._registry)

        self._outcomes_seen: dict[_Labels, set[str]] = {}
        self._retired: list[_Labels] = []
        """The versions that have left the catalog and still have series, oldest first."""
        rack.dispatcher.listeners.append(self._count_call)
        rack.reloader.listeners.append(self._drop_old_versions)

    def page(self, request: Request) -> Response:
        """The answer to GET /metrics, in the format that the scraper asks for."""
        if principal_of(request).is_limited:
            message = "Metrics name every skill. Use a token with no `skills` or `tags` limit.\n"
            return PlainTextResponse(message, status_code=403)
        encode, media_type = choose_encoder(request.headers.get("accept", ""))
        return Response(encode(self._registry), headers={"Content-Type": media_type})

    def _add_gauge(self, name: str, description: str, read: Callable[[], float]) -> None:
        gauge = Gauge(f"skillrack_{name}", description, registry=self._registry)
        gauge.set_function(read)

    def _count_call(self, record: CallRecord) -> None:
        labels = _Labels(record.skill, record.version) if record.version else _UNKNOWN_SKILL
        outcome = record.error_code or record.status
        self._calls.labels(*labels, outcome).inc()
        self._outcomes_seen.setdefault(labels, set()).add(outcome)
        has_run = record.status == "ok" or record.failure == "execution"  # The skill itself failed.
        if has_run:
            self._durations.labels(*labels).observe(record.duration_ms / 1000)

    def _drop_old_versions(self, old: Catalog, new: Catalog) -> None:
        """Remove the series of all but the last few versions that have left the catalog.

        Otherwise each version that was ever called would keep its series for as long as the server runs.
        """
        gone = {labels for labels in self._outcomes_seen if _has_left(labels, new)}
        still_retired = [labels for labels in self._retired if labels in gone]
        newly_retired = sorted(gone.difference(self._retired))
        self._retired = still_retired + newly_retired
        while len(self._retired) > _MAX_RETIRED_VERSIONS:
            self._remove_series(self._retired.pop(0))

    def _remove_series(self, labels: _Labels) -> None:
        with contextlib.suppress(KeyError):  # It has no durations if no call ran.
            self._durations.remove(*labels)
        for outcome in self._outcomes_seen.pop(labels):
            self._calls.remove(*labels, outcome)


def _has_left(labels: _Labels, catalog: Catalog) -> bool:
    """Whether the labels are those of a skill's version that the catalog no longer has."""
    if not labels.skill or labels.skill in BUILT_INS:
        return False
    return all(skill.version != labels.version for skill in catalog.versions(labels.skill))
