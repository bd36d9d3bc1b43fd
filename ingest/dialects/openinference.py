"""OpenInference, decision models included."""

from fanout.span import AGENT, CALL, CHECK, OTHER, TOOL, Span
from ingest.dialects.base import Attributes, Dialect, json_object, name

_KIND = "openinference.span.kind"
_ASIDES = ("embedding", "decision", "reranker")


def _refine(span: Span, attributes: Attributes) -> None:
    kind = str(attributes.get(_KIND, "")).strip().lower()
    if kind == "reranker" and not span.has_usage and span.cost is None:
        span.kind = OTHER  # many run locally
    elif not kind and span.kind is OTHER and span.model:
        span.kind = CALL
    if span.kind is CALL:
        span.aside = span.aside or kind in _ASIDES
        _read_parameters(span, attributes.get("llm.invocation_parameters"))
    elif span.kind is TOOL:
        span.label = name(attributes.get("tool.name")) or span.label or span.name
    elif span.kind is AGENT:
        span.label = name(attributes.get("agent.name") or attributes.get("graph.node.id")) or span.label or span.name


def _read_parameters(span: Span, parameters: object) -> None:
    if parameters and (not span.model or "service_tier" in str(parameters)):  # most calls need no parsing
        asked = json_object(parameters)
        span.model = span.model or name(asked.get("model")) or ""
        span.add_terms({"service_tier": name(asked.get("service_tier"))})


DIALECT = Dialect(
    "openinference",
    signs=("openinference.", "llm.token_count.", "llm.model_name", "decision."),
    kinds={
        _KIND: {
            **dict.fromkeys(["llm", *_ASIDES], CALL),
            "agent": AGENT,
            "tool": TOOL,
            "guardrail": CHECK,
            "evaluator": CHECK,
        }
    },
    fields={
        "provider": ("decision.provider", "decision.system", "llm.provider", "llm.system"),
        "model": ("decision.model_name", "llm.model_name", "embedding.model_name", "reranker.model_name"),
        "session": ("session.id",),
        "finish": ("llm.finish_reason",),
        "tokens_in": ("decision.token_count.input", "llm.token_count.prompt"),
        "tokens_out": ("decision.token_count.output", "llm.token_count.completion"),
        "tokens_total": ("llm.token_count.total",),
        "reasoning": ("llm.token_count.completion_details.reasoning",),
        "cache_read": ("llm.token_count.prompt_details.cache_read",),
        "cache_write": ("llm.token_count.prompt_details.cache_write",),
        "cost": ("llm.cost.total",),
    },
    terms={
        "input_audio_tokens": ("llm.token_count.prompt_details.audio",),
        "output_audio_tokens": ("llm.token_count.completion_details.audio",),
    },
    inputs=("llm.input_messages.", "input.value"),
    outputs=("llm.output_messages.", "output.value"),
    refine=_refine,
)
