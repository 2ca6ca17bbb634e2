"""What Prometheus reads at /metrics."""

import contextlib

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from prometheus_client.exposition import choose_encoder
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response

from skillrack.calls.builtin import BUILT_INS
from skillrack.catalog.catalog import Catalog
from skillrack.protocol.auth import principal_of
from skillrack.rack import Rack
from skillrack.store.record import CallRecord

_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60)
# The last few stay, so that their final counts can still be scraped.
_RETIRED_VERSIONS = 32


class Metrics:
    def __init__(self, rack: Rack) -> None:
        self._registry = registry = CollectorRegistry()
        labels = ["skill", "version"]
        self._calls = Counter("skillrack_calls", "Calls that have ended.", [*labels, "outcome"], registry=registry)
        self._times = Histogram(
            "skillrack_call_seconds", "Time of calls that ran.", labels, registry=registry, buckets=_SECONDS
        )
        gauges = {
            "skills": ("Skills served.", lambda: len(rack.reloader.catalog.skills)),
            "load_problems": ("Things that failed to load.", lambda: len(rack.reloader.problems())),
            "calls_in_flight": ("Calls that have not ended.", lambda: rack.dispatcher.in_flight),
            "workers": ("Worker processes.", lambda: rack.pool.size),
            "log_rows_waiting": ("Calls not yet in the log.", lambda: rack.log.waiting),
            "log_rows_dropped": ("Calls that the log had no room for.", lambda: rack.log.dropped),
            "log_up": ("Whether the log is being written.", lambda: not rack.log.trouble),
        }
        for name, (about, read) in gauges.items():
            Gauge(f"skillrack_{name}", about, registry=registry).set_function(read)
        ProcessCollector(registry=registry)
        self._outcomes: dict[tuple[str, str], set[str]] = {}
        self._retired: list[tuple[str, str]] = []
        rack.dispatcher.listeners.append(self._count)
        rack.reloader.listeners.append(self._forget)

    def _count(self, record: CallRecord) -> None:
        # Unknown names are the caller's text, and each would make a new series.
        labels = (record.skill, record.version) if record.version else ("", "")
        self._calls.labels(*labels, outcome := record.error_code or record.status).inc()
        self._outcomes.setdefault(labels, set()).add(outcome)
        if record.status == "ok" or record.failure == "execution":
            self._times.labels(*labels).observe(record.duration_ms / 1000)

    def _forget(self, old: Catalog, new: Catalog) -> None:
        """Or each version that was ever called would keep its series for as long as the server runs."""
        gone = {
            (name, version)
            for name, version in self._outcomes
            if name and name not in BUILT_INS and all(skill.version != version for skill in new.versions(name))
        }
        retired = [labels for labels in self._retired if labels in gone] + sorted(gone.difference(self._retired))
        self._retired = retired[-_RETIRED_VERSIONS:]
        for labels in retired[:-_RETIRED_VERSIONS]:
            with contextlib.suppress(KeyError):  # It has no times if no call ran.
                self._times.remove(*labels)
            for outcome in self._outcomes.pop(labels):
                self._calls.remove(*labels, outcome)

    def page(self, request: Request) -> Response:
        if principal_of(request).is_limited:
            return PlainTextResponse("Metrics name every skill. Use a token with no `skills` or `tags` limit.\n", 403)
        encode, media_type = choose_encoder(request.headers.get("accept", ""))
        return Response(encode(self._registry), headers={"Content-Type": media_type})
