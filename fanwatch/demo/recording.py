"""Writes made-up spans as an agent's process would export them."""

import json
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from random import Random
from typing import Any

import msgspec
import polars as pl

from fanout.money import ZERO, PriceList
from fanwatch.demo.jobs import JEV, Job, Model, Slice
from ingest import otlp_json

SECOND_NS = 10**9

Attributes = Mapping[str, object]


@dataclass
class Span:
    """Times are seconds since the run began."""

    trace_id: str
    id: str
    parent_id: str
    name: str
    start: float
    end: float
    attributes: dict[str, object]
    error: str | None = None


@dataclass
class Recording:
    """One run's spans, and a count of what it used."""

    job: Job
    random: Random
    prices: PriceList
    start_ns: int
    environment: str
    number: int
    pace: float = 1  # stretches every duration
    resource: dict[str, object] = field(default_factory=dict)
    spans: list[Span] = field(default_factory=list)
    used: Counter[str] = field(default_factory=Counter)
    usd: Decimal = ZERO

    def span(self, parent: Span | None, name: str, start: float, seconds: float, attributes: Attributes) -> Span:
        trace_id, parent_id = (parent.trace_id, parent.id) if parent else (self.random.randbytes(16).hex(), "")
        span = Span(trace_id, self.random.randbytes(8).hex(), parent_id, name, start, start + seconds, {**attributes})
        self.spans.append(span)
        return span

    def agent(self, parent: Span | None, name: str, start: float) -> Span:
        attributes = {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": name}
        return self.span(parent, f"invoke_agent {name}", start, 0, attributes)

    def call(
        self, parent: Span, model: Model, start: float, prompt: str, reply: str, tokens_in: int, cached: int = 0
    ) -> Span:
        tokens_in = max(int(tokens_in * self.random.uniform(0.8, 1.25)), cached)
        tokens_out = 1 if model == JEV else self.random.randrange(150, 1400)
        self.used.update(tokens=tokens_in + tokens_out, turns=1)
        self.usd += self.prices.price(*model, self.at_ns(start), tokens_in, tokens_out, cached, 0) or ZERO
        if model == JEV:
            decision = {
                "openinference.span.kind": "DECISION",
                "decision.model_name": model.name,
                "decision.token_count.input": tokens_in,
                "decision.token_count.output": tokens_out,
            }
            return self.span(parent, "decide", start, 0.2, decision)
        span = self.unanswered_call(parent, model, start, prompt, seconds=0.8 + tokens_out / 220)
        span.attributes |= {
            "gen_ai.response.id": f"resp_{span.id}",
            "gen_ai.response.finish_reasons": ["stop"],
            "gen_ai.output.messages": _messages("assistant", reply),
            "gen_ai.usage.input_tokens": tokens_in,
            "gen_ai.usage.output_tokens": tokens_out,
            "gen_ai.usage.cache_read.input_tokens": cached,
        }
        return span

    def unanswered_call(self, parent: Span, model: Model, start: float, prompt: str, seconds: float) -> Span:
        attributes = {
            "gen_ai.operation.name": "chat",
            "gen_ai.provider.name": model.provider,
            "gen_ai.request.model": model.name,
            "gen_ai.input.messages": _messages("user", prompt),
        }
        return self.span(parent, f"chat {model.name}", start, seconds, attributes)

    def tool(self, parent: Span, name: str, start: float, argument: str) -> Span:
        self.used.update(tool_calls=1)
        attributes = {
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.name": name,
            "gen_ai.tool.call.arguments": json.dumps({"input": argument}),
        }
        return self.span(parent, f"execute_tool {name}", start, self.random.uniform(0.2, 1.8), attributes)

    def work(self, agent: Span, piece: Slice, start: float, tools: tuple[str, ...]) -> float:
        """Look at each item in turn, with a context that grows. Gives the time at which that is done."""
        for turn, item in enumerate(piece.boundary):
            context = self.job.context_tokens
            prompt, reply = f"{piece.objective}: {', '.join(piece.boundary)}.", f"I will look at {item}."
            call = self.call(agent, self.job.worker_model, start, prompt, reply, context * (turn + 1), context * turn)
            call.attributes["gen_ai.response.finish_reasons"] = ["tool_calls"]
            start = self.tool(agent, tools[turn % len(tools)], call.end, item).end
        return start

    def conclude(self, agent: Span, piece: Slice, start: float) -> Span:
        context = self.job.context_tokens * len(piece.boundary)
        prompt = f"{piece.objective}. Report what you found."
        call = self.call(agent, self.job.worker_model, start, prompt, piece.result, context * 3 // 2, context)
        agent.end = call.end + 0.05
        return call

    def at_ns(self, seconds: float) -> int:
        return self.start_ns + int(seconds * self.pace * SECOND_NS)

    def request(self) -> bytes:
        """As OTLP/JSON."""
        origin = {"service.name": self.job.service, "deployment.environment.name": self.environment}
        resource = {"attributes": _pairs({**origin, "fanwatch.sample": True, **self.resource})}
        scope_spans = {"scope": {"name": "fanwatch.demo"}, "spans": [self._exported(span) for span in self.spans]}
        return msgspec.json.encode({"resourceSpans": [{"resource": resource, "scopeSpans": [scope_spans]}]})

    def _exported(self, span: Span) -> dict[str, Any]:
        exported: dict[str, Any] = {
            "traceId": span.trace_id,
            "spanId": span.id,
            "parentSpanId": span.parent_id,
            "name": span.name,
            "kind": 1,
            "startTimeUnixNano": self.at_ns(span.start),
            "endTimeUnixNano": self.at_ns(span.end),
            "attributes": _pairs(span.attributes),
        }
        if span.error:
            kind, _, message = span.error.partition(": ")
            exception = _pairs({"exception.type": kind, "exception.message": message})
            exported["events"] = [{"name": "exception", "timeUnixNano": self.at_ns(span.end), "attributes": exception}]
            exported["status"] = {"code": 2, "message": span.error}
        return exported


def decoded(recordings: Iterable[Recording]) -> pl.DataFrame:
    return otlp_json.decode([recording.request() for recording in recordings]).spans


def _messages(role: str, text: str) -> str:
    return json.dumps([{"role": role, "parts": [{"type": "text", "content": text}]}])


def _pairs(attributes: Attributes) -> list[dict[str, object]]:
    return [{"key": key, "value": _value(value)} for key, value in attributes.items() if value is not None]


_VALUE_FIELDS = {bool: "boolValue", int: "intValue", float: "doubleValue", str: "stringValue"}


def _value(value: object) -> dict[str, object]:
    if isinstance(value, list | tuple):
        return {"arrayValue": {"values": [_value(item) for item in value]}}
    return {_VALUE_FIELDS[type(value)]: value}
