"""The examples' command line, and where their spans go."""

import argparse
import json
from base64 import b64decode
from collections.abc import Sequence
from pathlib import Path

from fanwatch_sdk import otlp
from google.protobuf.json_format import MessageToDict
from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import ReadableSpan, TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SpanExporter, SpanExportResult


def command_line(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--bug", action="store_true", help="hide a gap, as described above")
    parser.add_argument("--endpoint", metavar="URL", help="send the spans to this fanwatch server")
    parser.add_argument("--out", metavar="FILE", type=Path, help="append the spans to this OTLP JSON Lines file")
    return parser


def start_tracing(service: str, options: argparse.Namespace) -> TracerProvider:
    """A real program needs only `otlp.setup(service)`. These can also write a file, or send nothing."""
    provider = TracerProvider(resource=Resource.create({"service.name": service}))
    trace.set_tracer_provider(provider)
    otlp.count_framework_calls(provider)
    if options.endpoint:
        otlp.setup(endpoint=options.endpoint)
    if options.out:
        provider.add_span_processor(BatchSpanProcessor(JsonLinesExporter(options.out)))
    return provider


class JsonLinesExporter(SpanExporter):
    def __init__(self, path: Path) -> None:
        self._path = path

    def export(self, spans: Sequence[ReadableSpan]) -> SpanExportResult:
        request = MessageToDict(encode_spans(spans), use_integers_for_enums=True)
        for resource in request["resourceSpans"]:
            for scope in resource["scopeSpans"]:
                for holder in (each for span in scope["spans"] for each in (span, *span.get("links", ()))):
                    for key in holder.keys() & {"traceId", "spanId", "parentSpanId"}:
                        holder[key] = b64decode(holder[key]).hex()  # OTLP's JSON has hex where protobuf's has base64
        with self._path.open("ab", buffering=0) as file:  # one write, since several processes may share the file
            file.write(json.dumps(request).encode() + b"\n")
        return SpanExportResult.SUCCESS
