"""Counts the model and tool calls that a framework records in the GenAI conventions.

A sampler admits each call, since it alone may raise before a span starts: what a span processor raises is logged and
dropped. A span processor then reads the usage.
"""

import threading
import weakref
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.sdk.trace import ReadableSpan, Span, SpanProcessor, TracerProvider
from opentelemetry.sdk.trace.sampling import Decision, Sampler, SamplingResult

from fanwatch_sdk.calls import admit_tool, enclosing_turn
from fanwatch_sdk.cap import dollars
from fanwatch_sdk.scope import Scope, scope_in
from fanwatch_sdk.spans import TRACER_NAME
from fanwatch_sdk.turn import Turn
from fanwatch_sdk.usage import PART_ATTRIBUTES, TIER_ATTRIBUTES, TOKEN_ATTRIBUTES, Usage, load_price_list

_MODEL_OPERATIONS = ("chat", "text_completion", "generate_content", "embeddings")
_FAILED_FINISHES = ("error", "content_filter", "refusal")
_COST_ATTRIBUTES = ("fanout.cost.usd", "gen_ai.usage.cost", "operation.cost")
_COMPACTION_ATTRIBUTES = {name: [f"anthropic.usage.compaction.{name}"] for name in ("input_tokens", "output_tokens")}
_REASONING_ATTRIBUTES = ("gen_ai.usage.reasoning.output_tokens", "gen_ai.usage.reasoning_tokens")


def count_framework_calls(provider: TracerProvider) -> None:
    """Apply each run's cap and allowlists to this provider's spans. Call it before a framework takes its tracer."""
    if not isinstance(provider.sampler, _Admission):
        load_price_list()  # now, and not in the middle of the first call
        calls = _Calls()
        provider.sampler = _Admission(provider.sampler, calls)
        provider.add_span_processor(calls)


@dataclass
class _Watched:
    """A framework's span inside a run. It may turn out to be a call only at its end."""

    scope: Scope
    outer: Turn | None
    turn: Turn | None = None
    is_admitted: bool = False
    span: weakref.ref[Span] | None = None


class _Calls(SpanProcessor):
    def __init__(self) -> None:
        self._open: dict[int, _Watched] = {}
        self._starting = threading.local()  # the sampler and `on_start` run back to back on one thread

    def admit(self, scope: Scope, under: Context | None, attributes: Mapping[str, Any]) -> None:
        operation = _operation(attributes)
        if operation is None:
            return
        watched = _Watched(scope, enclosing_turn(scope, under))
        if operation in _MODEL_OPERATIONS:
            watched.turn = Turn(scope, watched.outer, {})
            watched.turn.admit()
        elif operation == "execute_tool" and "gen_ai.tool.name" in attributes:
            admit_tool(scope, attributes["gen_ai.tool.name"], {}, under)
        else:
            return
        watched.is_admitted = True
        self._starting.watched = watched

    def on_start(self, span: Span, parent_context: Context | None = None) -> None:
        admitted = vars(self._starting).pop("watched", None)
        scope = scope_in(parent_context)
        if scope and not (span.instrumentation_scope and span.instrumentation_scope.name == TRACER_NAME):
            watched = admitted or _Watched(scope, enclosing_turn(scope, parent_context))
            key = span.context.span_id
            watched.span = weakref.ref(span, lambda _: self._open.pop(key, None))  # a span may never be ended
            self._open[key] = watched
            if turn := watched.turn or watched.outer:
                scope.framework_turns[key] = turn

    def on_end(self, span: ReadableSpan) -> None:
        watched = self._open.pop(span.context.span_id, None)
        if watched is None:
            return
        watched.scope.framework_turns.pop(span.context.span_id, None)
        attributes = span.attributes or {}
        operation = _operation(attributes)
        if watched.turn is None and operation in _MODEL_OPERATIONS:
            watched.turn = Turn(watched.scope, watched.outer, {})
            watched.turn.count_unasked(span.start_time or 0)
        if watched.turn:
            # A cancelled call has neither usage nor an error, so none is owed.
            watched.turn.end(_usage(attributes), _failure(span, attributes), owes_usage=False)
        elif operation == "execute_tool":
            price = _first_amount(attributes, _COST_ATTRIBUTES) or 0
            watched.scope.settle({"tool_calls": 0 if watched.is_admitted else 1, "usd": price}, {})


class _Admission(Sampler):
    def __init__(self, inner: Sampler, calls: _Calls) -> None:
        self._inner = inner
        self._calls = calls

    def should_sample(
        self,
        parent_context: Context | None,
        trace_id: int,
        name: str,
        kind: trace.SpanKind | None = None,
        attributes: Mapping[str, Any] | None = None,
        links: Sequence[trace.Link] | None = None,
        *more: Any,
        **named: Any,
    ) -> SamplingResult:
        result = self._inner.should_sample(parent_context, trace_id, name, kind, attributes, links, *more, **named)
        scope = scope_in(parent_context)
        if scope is None:
            return result
        self._calls.admit(scope, parent_context, attributes or {})
        if result.decision is not Decision.DROP:
            return result
        # The cap holds in runs that are not sampled too, so their spans are read though not exported.
        return SamplingResult(Decision.RECORD_ONLY, attributes, result.trace_state)

    def get_description(self) -> str:
        return f"FanwatchAdmission{{{self._inner.get_description()}}}"


def _operation(attributes: Mapping[str, Any]) -> object:
    # pydantic-ai also makes a tool span for a call that it rejected and never ran.
    if attributes.get("pydantic_ai.tool.failure_stage") == "validation":
        return None
    return attributes.get("gen_ai.operation.name")


def _failure(span: ReadableSpan, attributes: Mapping[str, Any]) -> str | None:
    if span.status.status_code is trace.StatusCode.ERROR:
        return span.status.description or "error"
    reasons = attributes.get("gen_ai.response.finish_reasons") or attributes.get("anthropic.message.stop_reason")
    listed = reasons if isinstance(reasons, tuple) else (reasons,)
    return next((reason for reason in listed if reason in _FAILED_FINISHES), None)


def _usage(attributes: Mapping[str, Any]) -> Usage | None:
    tokens = _counts(attributes, TOKEN_ATTRIBUTES)
    reasoning = int(_first_amount(attributes, _REASONING_ATTRIBUTES) or 0)
    if reasoning > (output := tokens.get("output_tokens", 0)):  # this proves that it was left out
        tokens["output_tokens"] = output + reasoning
    for name, count in _counts(attributes, _COMPACTION_ATTRIBUTES).items():  # billed, but in no other count
        tokens[name] = tokens.get(name, 0) + count
    usd = _first_amount(attributes, _COST_ATTRIBUTES)
    if not tokens and usd is None:
        return None
    model = attributes.get("gen_ai.response.model") or attributes.get("gen_ai.request.model") or ""
    provider = attributes.get("gen_ai.provider.name") or attributes.get("gen_ai.system")
    return Usage(str(model), str(provider) if provider else None, tokens, usd, _terms(attributes))


def _terms(attributes: Mapping[str, Any]) -> dict[str, str | int]:
    tier = next((str(attributes[key]) for key in TIER_ATTRIBUTES if key in attributes), "")
    terms: dict[str, str | int] = {"service_tier": tier, **_counts(attributes, PART_ATTRIBUTES)}
    return {name: value for name, value in terms.items() if value}


def _counts(attributes: Mapping[str, Any], aliases: Mapping[str, Sequence[str]]) -> dict[str, int]:
    counts = {name: _first_amount(attributes, keys) for name, keys in aliases.items()}
    return {name: int(count) for name, count in counts.items() if count is not None}


def _first_amount(attributes: Mapping[str, Any], keys: Sequence[str]) -> Decimal | None:
    """Aliases are never added together, and a value that is no amount counts as absent."""
    for key in keys:
        if key in attributes:
            with suppress(ValueError):
                return dollars(attributes[key], key)
    return None
