"""Traces and metrics. Until an `OTEL_*` variable is set, these do nothing and import nothing.

Attributes never name an agent, its kind or its model beside an entry or a commit.
"""

from __future__ import annotations

import logging
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from fusion_runtime.telemetry.otlp import Exporter

HEADER = "traceparent"

Attributes = Mapping[str, str | int | float | bool]
Kind = Literal["internal", "producer", "consumer", "server", "client"]

_NONE: Attributes = {}
_exporter: Exporter | None = None
_current = ContextVar[str | None]("traceparent", default=None)

# An embedded run reports through its result, and keeps the terminal clear.
logging.getLogger("fusion").addHandler(logging.NullHandler())


def setup(service: str) -> None:
    global _exporter
    wanted = any(name.startswith("OTEL_") and value for name, value in os.environ.items())
    if wanted and _exporter is None and os.environ.get("OTEL_SDK_DISABLED", "").lower() != "true":
        from fusion_runtime.telemetry.otlp import Exporter

        _exporter = Exporter(service)


def shutdown() -> None:
    """Send what is still buffered."""
    global _exporter
    exporter, _exporter = _exporter, None
    if exporter:
        exporter.shutdown()


@contextmanager
def span(
    name: str, *, parent: str | None = None, kind: Kind = "internal", attributes: Attributes = _NONE
) -> Iterator[str | None]:
    """A span under `parent`, or else under the current one. Gives the `traceparent` to pass on."""
    parent = parent or _current.get()
    with _exporter.span(name, parent, kind, attributes) if _exporter else nullcontext(parent) as traceparent:
        token = _current.set(traceparent)
        try:
            yield traceparent
        finally:
            _current.reset(token)


def current() -> str | None:
    """The `traceparent` of the span that this code runs in."""
    return _current.get()


def measure(metric: str, value: float, attributes: Attributes = _NONE) -> None:
    if _exporter:
        _exporter.measure(metric, value, attributes)


def messaging(operation: Literal["send", "process"], subject: str) -> Attributes:
    """The conventional attributes of a span that sends or processes a message."""
    return {"messaging.system": "nats", "messaging.operation.name": operation, "messaging.destination.name": subject}
