"""The SDK's CPU time per worker, beyond that of the OpenTelemetry spans themselves.

Each worker returns at once, passes a judge and is merged. The spans that such a run makes are then made again with the
same attributes and no SDK, and that time is taken off. The event loop is the caller's, so starting it is not timed.
"""

import asyncio
import gc
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import closing
from functools import partial
from typing import Any

import fanwatch_sdk as fw
from fanwatch_sdk.otlp import count_framework_calls
from opentelemetry.sdk.trace import ReadableSpan, TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

FIT = fw.Fit(independent=True, discovered=True, exceeds_window=True, provable=True)
CAP = fw.Cap(usd=100, tokens=10**9, workers=10**6)
WIDTHS = (12, 200, 2_000, 20_000)
Batch = fw.Batch[dict[str, int]]
FanOut = Callable[[fw.Run, Sequence[fw.Contract]], Batch | Awaitable[Batch]]


def work(worker: fw.Worker) -> dict[str, int]:
    return {"count": 1}


def judge(result: dict[str, int]) -> bool:
    return result["count"] == 1


async def async_work(worker: fw.Worker) -> dict[str, int]:
    return work(worker)


async def async_judge(result: dict[str, int]) -> bool:
    return judge(result)


# By name: the concurrency, and how to dispatch.
MODES: dict[str, tuple[int, FanOut]] = {
    "sync": (1, lambda run, contracts: run.map(work, contracts, gate=fw.Gate(judge))),
    "threads": (16, lambda run, contracts: run.map(work, contracts, gate=fw.Gate(judge))),
    "asyncio": (16, lambda run, contracts: run.amap(async_work, contracts, gate=fw.Gate(async_judge))),
    "asyncio, plain judge": (16, lambda run, contracts: run.amap(async_work, contracts, gate=fw.Gate(judge))),
}


def with_sdk(provider: TracerProvider, loop: asyncio.AbstractEventLoop, workers: int, mode: str) -> None:
    concurrency, fan_out = MODES[mode]
    contracts = [
        fw.Contract(f"slice-{n}", "Count the rows", returns=["count"], tools=["query"], boundary=[f"table-{n}"])
        for n in range(workers)
    ]
    with fw.Run("bench", fit=FIT, cap=CAP, limits=fw.Limits(concurrency=concurrency), tracer_provider=provider) as run:
        batch = fan_out(run, contracts)
        (batch if isinstance(batch, fw.Batch) else loop.run_until_complete(batch)).merge()


def spans_alone(provider: TracerProvider, spans: Sequence[tuple[str, dict[str, Any]]]) -> None:
    tracer = provider.get_tracer("bench")
    *inner, (lead_name, lead_attributes) = spans
    with tracer.start_as_current_span(lead_name, attributes=lead_attributes):
        for name, attributes in inner:
            tracer.start_span(name, attributes=attributes).end()


def recorded(action: Callable[[TracerProvider], None]) -> Sequence[ReadableSpan]:
    provider, exporter = TracerProvider(shutdown_on_exit=False), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    action(provider)
    return exporter.get_finished_spans()


def cpu_seconds(action: Callable[[], None]) -> float:
    gc.collect()
    started = time.process_time()
    action()
    return time.process_time() - started


def overhead_per_worker(workers: int, mode: str, rounds: int = 5) -> float:
    """In microseconds, from the best of the rounds."""
    plain, counting = TracerProvider(shutdown_on_exit=False), TracerProvider(shutdown_on_exit=False)
    count_framework_calls(counting)
    with closing(asyncio.new_event_loop()) as loop:
        run = partial(with_sdk, loop=loop, workers=workers, mode=mode)
        spans = [(span.name, dict(span.attributes or {})) for span in recorded(run)]
        timings = [
            (cpu_seconds(partial(run, counting)), cpu_seconds(partial(spans_alone, plain, spans)))
            for _ in range(rounds)
        ]
    whole, floor = map(min, zip(*timings, strict=True))
    return (whole - floor) / workers * 1e6
