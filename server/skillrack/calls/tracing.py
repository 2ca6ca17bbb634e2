"""Exports calls as OpenTelemetry spans. They carry names and codes, and never arguments, results or messages.

OpenTelemetry is imported only where it is used, so that a server with tracing off does not load it at launch.
"""

import logging
import os
import re
import threading
from collections.abc import Mapping
from typing import TYPE_CHECKING

from skillrack.store.record import CallRecord

if TYPE_CHECKING:
    from opentelemetry.trace import Span

logger = logging.getLogger(__name__)

# A W3C traceparent header is VERSION-TRACE_ID-PARENT_ID-FLAGS.
_TRACEPARENT = re.compile(r"[0-9a-f]{2}-(?P<trace_id>[0-9a-f]{32})-[0-9a-f]{16}-")
_FLUSH_SECONDS = 5


def trace_id_in(carrier: Mapping[str, str]) -> str | None:
    """Return the id of the trace that a client's trace headers name, if they name one."""
    match = _TRACEPARENT.match(carrier.get("traceparent", ""))
    if match is None:
        return None
    return match["trace_id"]


class Tracing:
    """Makes a span for each call, and sends the spans to the named exporters in the background."""

    def __init__(self, exporters: list[str]) -> None:
        from importlib.metadata import entry_points

        from opentelemetry.sdk.resources import OTELResourceDetector, Resource
        from opentelemetry.sdk.trace import TracerProvider
        from opentelemetry.sdk.trace.export import BatchSpanProcessor

        # What the OTEL_ variables say wins over the default name.
        resource = Resource.create({"service.name": "skillrack"}).merge(OTELResourceDetector().detect())
        self._provider = TracerProvider(resource=resource, shutdown_on_exit=False)
        self._tracer = self._provider.get_tracer("skillrack")
        installed = entry_points(group="opentelemetry_traces_exporter")
        for name in exporters:
            if name in installed.names:
                exporter_class = installed[name].load()
                self._provider.add_span_processor(BatchSpanProcessor(exporter_class()))
            else:
                package = f"opentelemetry-exporter-{name.replace('_', '-')}"
                logger.error("No spans go to the exporter %s, which is not installed. Is it in %s?", name, package)

    def begin(self, record: CallRecord, parent: "Span | None", carrier: Mapping[str, str]) -> "Span":
        """Start a call's span, and note its trace in the record.

        A nested call's span lies under `parent`. Any other continues the trace in `carrier`, the client's headers.
        """
        from opentelemetry import trace
        from opentelemetry.context import Context
        from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

        if parent:
            context = trace.set_span_in_context(parent)
            kind = trace.SpanKind.INTERNAL
        else:
            context = TraceContextTextMapPropagator().extract(carrier, Context())
            kind = trace.SpanKind.SERVER
        span = self._tracer.start_span("tools/call", context, kind)
        record.trace_id = trace.format_trace_id(span.get_span_context().trace_id)
        return span

    def end(self, span: "Span", record: CallRecord) -> None:
        """End a call's span, with the name and outcome that its record now has."""
        from opentelemetry.trace import StatusCode

        skill_name = None
        if record.version:  # Otherwise no skill was found, and the name could be any text that the caller sent.
            skill_name = record.skill
            operation = "execute_tool" if record.parent_id else "tools/call"
            span.update_name(f"{operation} {skill_name}")
        attributes = {
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.name": skill_name,
            "gen_ai.tool.call.id": record.call_id,
            "skillrack.version": record.version,
            "skillrack.step": record.step,
            "skillrack.status": record.status,
            "error.type": record.error_code,
        }
        span.set_attributes({key: value for key, value in attributes.items() if value})
        if record.error_code:
            span.set_status(StatusCode.ERROR)
        span.end()

    def close(self) -> None:
        """Send the spans that are left, but wait only a few seconds, since the collector may be down."""
        flush = threading.Thread(target=self._provider.shutdown, daemon=True)
        flush.start()
        flush.join(_FLUSH_SECONDS)


def from_environment() -> Tracing | None:
    """Set up tracing as the standard OTEL_ variables ask. Return None if they ask for none, or one is wrong."""
    names = _requested_exporters()
    if not names or "none" in names or _first_variable("OTEL_SDK_DISABLED") == "true":
        return None
    try:
        return Tracing([_entry_point_name(name) for name in names])
    except ValueError as error:
        logger.error("No spans are exported, since an OTEL_ variable is wrong: %s", error)
        return None


def _requested_exporters() -> list[str]:
    """Return the exporters that are named. With none named, an endpoint is taken as a request for OTLP."""
    listed = _first_variable("OTEL_TRACES_EXPORTER")
    if listed:
        return re.findall(r"\w+", listed)
    if _first_variable("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "OTEL_EXPORTER_OTLP_ENDPOINT"):
        return ["otlp"]
    return []


def _entry_point_name(exporter: str) -> str:
    """Return the name under which an exporter is installed. OTLP has one for each protocol."""
    if exporter != "otlp":
        return exporter
    if _first_variable("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL", "OTEL_EXPORTER_OTLP_PROTOCOL") == "grpc":
        return "otlp_proto_grpc"
    return "otlp_proto_http"


def _first_variable(*names: str) -> str:
    """Return the first of these environment variables that is not blank, in lower case, or else an empty string."""
    for name in names:
        value = os.environ.get(name, "").strip().lower()
        if value:
            return value
    return ""
