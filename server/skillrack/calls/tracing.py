"""Calls as OpenTelemetry spans. They carry names and codes, and never arguments, results or messages."""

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

_TRACEPARENT = re.compile(r"[0-9a-f]{2}-([0-9a-f]{32})-[0-9a-f]{16}-")
_FLUSH_SECONDS = 5


def trace_id_in(carrier: Mapping[str, str]) -> str | None:
    match = _TRACEPARENT.match(carrier.get("traceparent", ""))
    return match[1] if match else None


class Tracing:
    def __init__(self, exporters: list[str]) -> None:
        from importlib.metadata import entry_points

        from opentelemetry.sdk.resources import OTELResourceDetector, Resource
        from opentelemetry.sdk.trace import TracerProvider
        from opentelemetry.sdk.trace.export import BatchSpanProcessor

        resource = Resource.create({"service.name": "skillrack"}).merge(OTELResourceDetector().detect())
        self._provider = TracerProvider(resource=resource, shutdown_on_exit=False)
        self._tracer = self._provider.get_tracer("skillrack")
        installed = entry_points(group="opentelemetry_traces_exporter")
        for name in exporters:
            if name in installed.names:
                self._provider.add_span_processor(BatchSpanProcessor(installed[name].load()()))
            else:
                package = f"opentelemetry-exporter-{name.replace('_', '-')}"
                logger.error("No spans go to the exporter %s, which is not installed. Is it in %s?", name, package)

    def begin(self, record: CallRecord, parent: "Span | None", carrier: Mapping[str, str]) -> "Span":
        from opentelemetry import trace
        from opentelemetry.context import Context
        from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

        context = (
            trace.set_span_in_context(parent) if parent else TraceContextTextMapPropagator().extract(carrier, Context())
        )
        span = self._tracer.start_span(
            "tools/call", context, trace.SpanKind.INTERNAL if parent else trace.SpanKind.SERVER
        )
        record.trace_id = trace.format_trace_id(span.get_span_context().trace_id)
        return span

    def end(self, span: "Span", record: CallRecord) -> None:
        from opentelemetry.trace import StatusCode

        if record.version:  # An unknown name can be any text.
            span.update_name(f"{'execute_tool' if record.parent_id else 'tools/call'} {record.skill}")
        attributes = {
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.name": record.version and record.skill,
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
        flush = threading.Thread(
            target=self._provider.shutdown, daemon=True
        )  # A collector that is down is not waited for.
        flush.start()
        flush.join(_FLUSH_SECONDS)


def from_environment() -> Tracing | None:
    def variable(*names: str) -> str:
        return next(filter(None, (os.environ.get(f"OTEL_{name}", "").strip().lower() for name in names)), "")

    has_endpoint = variable("EXPORTER_OTLP_TRACES_ENDPOINT", "EXPORTER_OTLP_ENDPOINT")
    names = re.findall(r"\w+", variable("TRACES_EXPORTER") or ("otlp" if has_endpoint else ""))
    if not names or "none" in names or variable("SDK_DISABLED") == "true":
        return None
    is_grpc = variable("EXPORTER_OTLP_TRACES_PROTOCOL", "EXPORTER_OTLP_PROTOCOL") == "grpc"
    otlp = "otlp_proto_grpc" if is_grpc else "otlp_proto_http"
    try:
        return Tracing([otlp if name == "otlp" else name for name in names])
    except ValueError as error:
        logger.error("No spans are exported, since an OTEL_ variable is wrong: %s", error)
        return None
