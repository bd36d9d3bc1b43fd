"""What is sent: OTLP requests, all encoded before any clock starts. Model calls state no cost, so the server prices."""

import gzip
import itertools
import json
import random
import time
from base64 import b64decode
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from google.protobuf.json_format import MessageToDict
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest as Request
from opentelemetry.proto.common.v1.common_pb2 import KeyValue
from opentelemetry.proto.trace.v1.trace_pb2 import Span

from tests.runs import CASES, SECOND, Run, encode, tag

REQUEST_SPANS = 512  # the SDKs' default
DAY = 86_400 * SECOND
CAPTURES = Path(__file__).parents[1] / "tests" / "captures"
_JOINING_KEYS = ("fanout.run.id", "session.id", "gen_ai.conversation.id")


@dataclass(frozen=True)
class Load:
    bodies: list[bytes]
    spans: int

    @classmethod
    def of(cls, spans: Iterable[Span], sizes: Iterable[int] | None = None) -> Self:
        remaining, sizes, bodies, total = iter(spans), iter(sizes or itertools.repeat(REQUEST_SPANS)), [], 0
        while batch := list(itertools.islice(remaining, next(sizes))):
            bodies.append(encode(batch))
            total += len(batch)
        return cls(bodies, total)

    def head(self, spans: int) -> Self:
        bodies = self.bodies[: max(1, len(self.bodies) * spans // self.spans)]
        return type(self)(bodies, sum(len(spans_in(Request.FromString(body))) for body in bodies))

    def renewed(self, later_ns: int = 0) -> Self:
        """The same runs as new ones, which is many times quicker than building them."""
        salt, bodies = random.randbytes(4), []
        for body, names in zip(self.bodies, self._joining_names, strict=True):
            for name in names:
                body = body.replace(name, _salted(name, salt))
            request = Request.FromString(body)
            for span in spans_in(request):
                span.trace_id = salt + span.trace_id[4:]
                span.start_time_unix_nano += later_ns
                span.end_time_unix_nano += later_ns
                for link in span.links:
                    link.trace_id = salt + link.trace_id[4:]
            bodies.append(request.SerializeToString())
        return type(self)(bodies, self.spans)

    def as_json(self) -> Self:
        requests = (MessageToDict(Request.FromString(body), use_integers_for_enums=True) for body in self.bodies)
        return type(self)([_with_hex_ids(request) for request in requests], self.spans)

    def save_framed(self, path: Path) -> None:
        """As the Collector's file exporter writes protobuf."""
        path.write_bytes(b"".join(len(body).to_bytes(4, "big") + body for body in self.bodies))

    @cached_property
    def _joining_names(self) -> list[set[bytes]]:
        """For each body, the encoded attributes by which its traces would join their copies."""
        return [
            {
                pair.SerializeToString()
                for span in (
                    spans_in(Request.FromString(body)) if any(k.encode() in body for k in _JOINING_KEYS) else ()
                )
                for pair in span.attributes
                if pair.key in _JOINING_KEYS
            }
            for body in self.bodies
        ]


def spans_in(request: Request) -> list[Span]:
    return [span for resource in request.resource_spans for scope in resource.scope_spans for span in scope.spans]


def typical(count: int, days: float = 0.01) -> Iterator[Span]:
    """Runs of about 40 spans over the last `days`: three in four are clean, and the rest are every built case."""
    rnd, made, first = random.Random(), 0, _ago(days)
    for build in itertools.cycle([CASES["clean"]] * 160 + list(CASES.values())):
        if made >= count:
            return
        run = Run(rnd, first + int(days * DAY * made / count), stated_cost=False)
        build(run)
        made += len(run.spans)
        yield from run.spans


def with_prompts(count: int) -> Iterator[Span]:
    """Typical runs, with about 4 KB of message text on each model call."""
    words = ["".join(random.choices("etaoinshrdlucm", k=random.randrange(2, 9))) for _ in range(3000)]
    for span in typical(count):
        if span.name.startswith("chat"):
            parts = [{"type": "text", "content": " ".join(random.choices(words, k=650))}]
            tag(span, {"gen_ai.input.messages": json.dumps([{"role": "user", "parts": parts}])})
        yield span


def wide(count: int) -> Run:
    """One run of up to 1,000 workers."""
    run = Run(random.Random(), _ago(0), stated_cost=False)
    workers = max(1, min(1000, count // 10))
    for number in range(workers):
        start = 2.0 + number // 16 * 5
        worker = run.workers[run.worker(start=start)]
        for _ in range(count // workers - 6 - 2 * run.separate_gates):
            run.call(worker["span"], start + run.rnd.uniform(0, 3))
    run.end("verified")
    return run


def captured(count: int) -> Load:
    """Real frameworks' protobuf exports, repeated under new ids."""
    files = [gzip.decompress(path.read_bytes()) for path in sorted(CAPTURES.glob("*/*.pb.gz"))]
    loads = [Load([body], len(spans_in(Request.FromString(body)))) for body in files]
    bodies, total = [b""], 0
    for load in itertools.cycle(loads):
        if total >= count:
            break
        if total >= len(bodies) * REQUEST_SPANS:
            bodies.append(b"")
        bodies[-1] += load.renewed().bodies[0]  # protobuf messages merge when joined
        total += load.spans
    return Load(bodies, total)


def _ago(days: float) -> int:
    return time.time_ns() - int(days * DAY) - 600 * SECOND


def _salted(encoded: bytes, salt: bytes) -> bytes:
    pair = KeyValue.FromString(encoded)
    if text := pair.value.string_value:
        pair.value.string_value = (salt.hex() + text[8:])[: len(text)]
    return pair.SerializeToString()


def _with_hex_ids(request: dict[str, Any]) -> bytes:
    for resource in request["resourceSpans"]:
        for span in (span for scope in resource["scopeSpans"] for span in scope["spans"]):
            span.update(
                {key: b64decode(span[key]).hex() for key in ("traceId", "spanId", "parentSpanId") if key in span}
            )
    return json.dumps(request, separators=(",", ":")).encode()
