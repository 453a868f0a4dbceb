"""The OpenTelemetry SDK, exporting OTLP over HTTP as the standard variables say."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from opentelemetry.context import Context
from opentelemetry.exporter.otlp.proto.http.metric_exporter import OTLPMetricExporter
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import PeriodicExportingMetricReader
from opentelemetry.sdk.resources import OTELResourceDetector, Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.sdk.trace.id_generator import RandomIdGenerator
from opentelemetry.trace import Span, SpanContext, SpanKind, StatusCode, get_current_span, set_span_in_context, use_span
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from fusion_runtime.telemetry import HEADER, Attributes, Kind
from fusion_runtime.telemetry.instruments import INSTRUMENTS, SECONDS

_FLUSH = 5.0  # seconds that a missing collector may hold up an exit

_chosen = ContextVar[SpanContext | None]("ids", default=None)


class _Ids(RandomIdGenerator):
    """Random ids, but for a span whose ids were handed out before it was made."""

    def generate_trace_id(self) -> int:
        return ids.trace_id if (ids := _chosen.get()) else super().generate_trace_id()

    def generate_span_id(self) -> int:
        return ids.span_id if (ids := _chosen.get()) else super().generate_span_id()


class Exporter:
    def __init__(self, service: str) -> None:
        name = "fusion" if service == "fusion" else f"fusion-{service.removeprefix('fusion-')}"
        ours = {"service.name": name, "service.namespace": "fusion", "service.instance.id": os.urandom(8).hex()}
        resource = Resource.create(ours).merge(OTELResourceDetector().detect())
        self._traces = TracerProvider(resource=resource, id_generator=_Ids(), shutdown_on_exit=False)
        if _exports("TRACES"):
            self._traces.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
        readers = [PeriodicExportingMetricReader(OTLPMetricExporter())] if _exports("METRICS") else []
        self._metrics = MeterProvider(resource=resource, metric_readers=readers, shutdown_on_exit=False)
        self._tracer = self._traces.get_tracer("fusion")
        meter = self._metrics.get_meter("fusion")
        self._instruments: dict[str, Callable[[float, Attributes], None]] = {}
        for metric, (kind, unit, about, _) in INSTRUMENTS.items():
            if kind == "histogram":
                histogram = meter.create_histogram(metric, unit, about, explicit_bucket_boundaries_advisory=SECONDS)
                self._instruments[metric] = histogram.record
            elif kind == "counter":
                self._instruments[metric] = meter.create_counter(metric, unit, about).add

    @contextmanager
    def span(self, name: str, parent: str | None, kind: Kind, attributes: Attributes) -> Iterator[str | None]:
        span = self._tracer.start_span(name, _context(parent), SpanKind[kind.upper()], attributes)
        with use_span(span, end_on_exit=True, record_exception=False, set_status_on_exception=False):
            try:
                yield _traceparent(span)
            except Exception as error:
                _fail(span, type(error).__name__)  # only the type: a message might name an author and a commit
                raise

    def fail(self, cause: str) -> None:
        _fail(get_current_span(), cause)

    def new_trace(self) -> str | None:
        return _traceparent(self._tracer.start_span("", Context()))  # never ended, so never sent

    def finished(
        self, name: str, traceparent: str, parent: str | None, began: float, attributes: Attributes, error: str | None
    ) -> None:
        ids = get_current_span(_context(traceparent)).get_span_context()
        if not ids.trace_flags.sampled:
            return
        token = _chosen.set(ids)
        try:
            span = self._tracer.start_span(name, _context(parent), attributes=attributes, start_time=int(began * 1e9))
        finally:
            _chosen.reset(token)
        if error:
            _fail(span, error)
        span.end()

    def measure(self, metric: str, value: float, attributes: Attributes) -> None:
        self._instruments[metric](value, attributes)

    def shutdown(self) -> None:
        flushes = [threading.Thread(target=end, daemon=True) for end in (self._traces.shutdown, self._metrics.shutdown)]
        for flush in flushes:
            flush.start()
        for flush in flushes:
            flush.join(_FLUSH / len(flushes))


def _context(traceparent: str | None) -> Context:
    return TraceContextTextMapPropagator().extract({HEADER: traceparent} if traceparent else {}, Context())


def _traceparent(span: Span) -> str | None:
    carrier: dict[str, str] = {}
    TraceContextTextMapPropagator().inject(carrier, set_span_in_context(span))
    return carrier.get(HEADER)


def _fail(span: Span, cause: str) -> None:
    span.set_attribute("error.type", cause)
    span.set_status(StatusCode.ERROR)


def _exports(signal: str) -> bool:
    """Whether to export this signal. Nothing is sent to an address that nobody named."""
    exporter = os.environ.get(f"OTEL_{signal}_EXPORTER")
    if exporter:
        return "otlp" in exporter.split(",")
    return any(os.environ.get(f"OTEL_EXPORTER_OTLP_{part}ENDPOINT") for part in ("", f"{signal}_"))
