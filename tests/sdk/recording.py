"""Runs of the SDK whose spans are kept, and the server's audit of them."""

import asyncio
import inspect

import fanwatch_sdk as fw
from fanwatch_sdk.otlp import count_framework_calls
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from fanwatch.judge import Judge
from fanwatch.settings import Settings
from ingest.protobuf import decode

FIT = fw.Fit(independent=True, discovered=True, exceeds_window=True, provable=True)
PASS_ALL = fw.Gate(lambda: True)


class Recording:
    def __init__(self, **provider_options):
        self.exporter = InMemorySpanExporter()
        self.provider = TracerProvider(shutdown_on_exit=False, **provider_options)
        self.provider.add_span_processor(SimpleSpanProcessor(self.exporter))
        count_framework_calls(self.provider)

    def run(self, **options):
        return fw.Run("test", **{"fit": FIT, "tracer_provider": self.provider, **options})

    def spans(self, key, value):
        return [span for span in self.exporter.get_finished_spans() if span.attributes.get(key) == value]

    def audit(self, stalled=None):
        body = encode_spans(self.exporter.get_finished_spans()).SerializeToString()
        [run] = audit(decode([body]).spans, stalled)
        return run


def audit(spans, stalled=None):
    return Judge(Settings()).audit(spans, stalled).runs


def rules(run):
    return {finding.rule.value for finding in run.findings}


def contract(id, **fields):
    return fw.Contract(id, f"Do {id}", **{"returns": ["answer"], "tools": ["grep"], "boundary": [f"{id}.py"], **fields})


def contracts(count):
    return [contract(f"s{number}") for number in range(count)]


def answer(worker):
    return {"answer": worker.contract.id}


def pay(scope, tokens=100, usd=0.01, **options):
    with scope.model_call("gpt-4.1", provider="openai", **options) as call:
        call.report(tokens, 0, usd=usd)


def on_threads(parent, work, contracts, **options):
    return parent.map(work, contracts, **options)


def on_asyncio(parent, work, contracts, **options):
    async def async_work(worker):
        await asyncio.sleep(0)
        return await result if inspect.isawaitable(result := work(worker)) else result

    return asyncio.run(parent.amap(async_work, contracts, **options))


def on_asyncio_threads(parent, work, contracts, **options):
    return asyncio.run(parent.amap(work, contracts, **options))
