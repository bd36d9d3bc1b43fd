"""Langfuse's SDKs. Their usage buckets are disjoint: `input` excludes cache, and `output` excludes reasoning."""

from fanout.money import ZERO
from fanout.span import AGENT, CALL, CHECK, OTHER, TOOL, Span
from ingest.dialects.base import Attributes, Dialect, cost, json_object, tokens

_KEY = "langfuse.observation."


def _refine(span: Span, attributes: Attributes) -> None:
    buckets = {key: tokens(used) or 0 for key, used in json_object(attributes.get(_KEY + "usage_details")).items()}
    if buckets and not span.has_usage:
        _read_usage(span, buckets)
    costs = {key: cost(usd) for key, usd in json_object(attributes.get(_KEY + "cost_details")).items()}
    if span.cost is None and (parts := [usd for usd in costs.values() if usd is not None]):
        span.cost = costs["total"] if costs.get("total") is not None else sum(parts, ZERO)
    if span.kind is OTHER and span.model and _KEY + "type" not in attributes:
        span.kind = CALL
    span.aside = span.aside or attributes.get(_KEY + "type") == "embedding"
    span.failed = span.failed or attributes.get(_KEY + "level") == "ERROR"
    if span.kind in (AGENT, TOOL):
        span.label = span.label or span.name


def _read_usage(span: Span, buckets: dict[str, int]) -> None:
    def added(*marks: str) -> int:
        return sum(used for key, used in buckets.items() if any(mark in key for mark in marks))

    span.tokens_in, span.tokens_out = added("input", "prompt", "cache"), added("output", "completion", "reasoning")
    span.cache_read = added("cache_read", "cached")
    span.cache_write = added("cache_creation", "cache_write")


DIALECT = Dialect(
    "langfuse",
    signs=("langfuse.",),
    kinds={
        _KEY + "type": {
            "generation": CALL,
            "embedding": CALL,
            "agent": AGENT,
            "tool": TOOL,
            "guardrail": CHECK,
            "evaluator": CHECK,
        }
    },
    fields={"model": (_KEY + "model.name",)},
    inputs=(_KEY + "input",),
    outputs=(_KEY + "output",),
    refine=_refine,
)
