"""OpenTelemetry spans. Nothing of OpenTelemetry is imported unless the environment names a collector."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeAlias

from loguru import logger

from reachbot._observe.secrets import scrub_record

if TYPE_CHECKING:
    from opentelemetry.trace import Tracer

Attribute: TypeAlias = str | int | float | bool | None


@dataclass(slots=True)
class _Export:
    """One for the process, like the logger."""

    tracer: Tracer | None = None


_export = _Export()
_UNRECORDED = nullcontext(lambda **attributes: None)


def span(name: str, /, **attributes: Attribute) -> AbstractContextManager[Callable[..., None]]:
    """Time a block. It yields a function that takes more attributes, such as the outcome."""
    return _recorded(_export.tracer, name, attributes) if _export.tracer else _UNRECORDED


@contextmanager
def _recorded(tracer: Tracer, name: str, attributes: dict[str, Attribute]) -> Iterator[Callable[..., None]]:
    from opentelemetry.trace import StatusCode

    # An exception's text may hold a secret or someone's data, so only its type is recorded.
    with tracer.start_as_current_span(name, record_exception=False, set_status_on_exception=False) as current:

        def note(**more: Attribute) -> None:
            for key, value in more.items():
                if value is not None:
                    current.set_attribute(key, scrub_record(value) if isinstance(value, str) else value)

        note(**attributes)
        try:
            yield note
        except Exception as error:
            current.set_status(StatusCode.ERROR, type(error).__name__)
            raise


def configure_spans() -> Callable[[], None]:
    """Export by OTLP over HTTP if an endpoint is set. The result sends what is waiting and stops; it blocks."""
    env = os.environ.get
    if not (env("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT") or env("OTEL_EXPORTER_OTLP_ENDPOINT")):
        return lambda: None
    if env("OTEL_TRACES_EXPORTER") == "none":
        return lambda: None
    if env("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL", env("OTEL_EXPORTER_OTLP_PROTOCOL")) == "grpc":
        logger.warning("Spans are not exported: set OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf and an HTTP endpoint")
        return lambda: None
    try:
        from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
        from opentelemetry.sdk.resources import Resource
        from opentelemetry.sdk.trace import TracerProvider
        from opentelemetry.sdk.trace.export import BatchSpanProcessor
    except ImportError:
        logger.warning("Spans are not exported: install the extra, as in pip install '.[otel]'")
        return lambda: None

    resource = Resource.create({"service.name": env("OTEL_SERVICE_NAME", "agent-reach")})
    provider = TracerProvider(resource=resource, shutdown_on_exit=False)
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    _export.tracer = provider.get_tracer("reachbot")

    def shutdown() -> None:
        _export.tracer = None
        provider.shutdown()

    return shutdown
