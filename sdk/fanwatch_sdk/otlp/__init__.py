"""The `otlp` extra: export in one call, and the cap applied to a framework's own spans."""

import os
from weakref import WeakSet

try:
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.resources import Resource
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(f"{error}. Install the extra: fanwatch-sdk[otlp].", name=error.name) from error

from opentelemetry import trace

from fanwatch_sdk.otlp.counting import count_framework_calls

__all__ = ["count_framework_calls", "setup"]

_exporting: WeakSet[TracerProvider] = WeakSet()


def setup(service: str | None = None, *, endpoint: str | None = None, token: str | None = None) -> TracerProvider:
    """Export spans to the fanwatch server at `endpoint`, and count frameworks' model and tool calls.

    Call it once, before instrumenting a framework. It adds to the global tracer provider, or installs one. Whatever
    is not given comes from the `OTEL_*` variables.
    """
    if isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider):
        trace.set_tracer_provider(
            TracerProvider(resource=Resource.create({"service.name": service} if service else {}))
        )
    provider = trace.get_tracer_provider()
    if not isinstance(provider, TracerProvider):
        raise TypeError(
            f"The global tracer provider is a {type(provider).__name__}, which `setup` cannot add to. Export through "
            "it, and give the OpenTelemetry SDK provider behind it to `count_framework_calls`."
        )
    if provider not in _exporting:
        exporter = OTLPSpanExporter(
            endpoint=f"{endpoint.rstrip('/').removesuffix('/v1/traces')}/v1/traces" if endpoint else None,
            headers={"Authorization": f"Bearer {token}"} if token else None,
        )
        # The stock queue of 2,048 spans drops some in a wide fan-out, and the stock 5 s is slow for a live view.
        provider.add_span_processor(
            BatchSpanProcessor(
                exporter,
                max_queue_size=None if "OTEL_BSP_MAX_QUEUE_SIZE" in os.environ else 65_536,
                schedule_delay_millis=None if "OTEL_BSP_SCHEDULE_DELAY" in os.environ else 1_000,
            )
        )
        _exporting.add(provider)
    count_framework_calls(provider)
    return provider
