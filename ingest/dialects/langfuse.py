"""Langfuse's SDKs. Their own usage buckets are disjoint, but they also pass on a provider's usage as it came."""

from fanout.money import ZERO
from fanout.span import AGENT, CALL, CHECK, OTHER, TOOL, Span
from ingest.dialects.base import Attributes, Dialect, cost, json_object, name, tokens
from ingest.dialects.failures import ERROR, read_failure

_KEY = "langfuse.observation."
_INPUT = ("input", "input_tokens", "prompt_tokens", "promptTokens", "prompt_token_count")
_OUTPUT = ("output", "output_tokens", "completion_tokens", "completionTokens", "candidates_token_count")
_TOTAL = ("total", "total_tokens", "totalTokens", "total_token_count")


def _refine(span: Span, attributes: Attributes) -> None:
    if not span.has_usage:
        _read_usage(span, json_object(attributes.get(_KEY + "usage_details")))
    costs = {key: cost(usd) for key, usd in json_object(attributes.get(_KEY + "cost_details")).items()}
    if span.cost is None and (parts := [usd for usd in costs.values() if usd is not None]):
        span.cost = costs["total"] if costs.get("total") is not None else sum(parts, ZERO)
    if span.kind is OTHER and span.model and _KEY + "type" not in attributes:
        span.kind = CALL
    span.aside = span.aside or attributes.get(_KEY + "type") == "embedding"
    if attributes.get(_KEY + "level") == "ERROR" and not (span.failed or span.paused):
        read_failure(span, ERROR, name(attributes.get(_KEY + "status_message")) or "", "", "")
    if span.kind in (AGENT, TOOL):
        span.label = span.label or span.name


def _read_usage(span: Span, usage: Attributes) -> None:
    counts = _counts(usage)
    given, made, total = (next((counts[k] for k in keys if k in counts), None) for keys in (_INPUT, _OUTPUT, _TOTAL))
    buckets = {key: used for key, used in counts.items() if key not in _INPUT + _OUTPUT + _TOTAL}
    more_in, more_out = _marked(buckets, "input", "cache"), _marked(buckets, "output", "reasoning", "thoughts")
    if given is None and made is None and not (more_in or more_out):
        return  # a total alone cannot be priced
    given, made = given or 0, made or 0
    if total == given + made:
        span.tokens_in, span.tokens_out = given, made
    elif total == given + made + sum(more_out):
        span.tokens_in, span.tokens_out = given, made + sum(more_out)
    else:
        span.tokens_in, span.tokens_out = given + sum(more_in), made + sum(more_out)
    for outer, details in usage.items():  # what is nested is a share of the count beside it
        buckets |= {f"{outer}.{key}": used for key, used in _counts(json_object(details)).items()}
    _read_shares(span, buckets)


def _read_shares(span: Span, buckets: dict[str, int]) -> None:
    five_minutes, one_hour = _largest(buckets, "_5m"), _largest(buckets, "_1h")
    span.cache_read = _largest(buckets, "cache_read", "cached")
    span.cache_write = max(five_minutes + one_hour, _largest(buckets, "cache_creation", "cache_write"))
    audio = {key: used for key, used in buckets.items() if "audio" in key and "cache" not in key}
    span.add_terms(
        {
            "cache_write_1h_tokens": one_hour,
            "input_audio_tokens": _largest(audio, "input", "prompt"),
            "output_audio_tokens": _largest(audio, "output", "completion"),
        }
    )


def _counts(usage: Attributes) -> dict[str, int]:
    return {key: used for key, value in usage.items() if (used := tokens(value)) is not None}


def _marked(buckets: dict[str, int], *marks: str) -> list[int]:
    return [used for key, used in buckets.items() if any(mark in key for mark in marks)]


def _largest(buckets: dict[str, int], *marks: str) -> int:
    return max(_marked(buckets, *marks), default=0)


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
