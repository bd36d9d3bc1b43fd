"""OpenLLMetry (Traceloop): what it adds to the GenAI conventions."""

from fanout.span import AGENT, CALL, TOOL, Span
from ingest.dialects.base import Attributes, Dialect, name


def _refine(span: Span, attributes: Attributes) -> None:
    if span.kind in (AGENT, TOOL):
        span.label = name(attributes.get("traceloop.entity.name")) or span.label
    if attributes.get("llm.request.type") in ("embedding", "rerank"):
        span.aside = True


DIALECT = Dialect(
    "openllmetry",
    signs=("traceloop.", "llm.request.type"),
    kinds={
        "traceloop.span.kind": {"agent": AGENT, "tool": TOOL},
        "llm.request.type": dict.fromkeys(["chat", "completion", "embedding", "rerank"], CALL),
    },
    fields={
        "tokens_total": ("llm.usage.total_tokens",),
        "reasoning": ("llm.usage.reasoning_tokens",),
        "finish": ("llm.response.finish_reason", "llm.response.stop_reason"),
    },
    inputs=("traceloop.entity.input",),
    outputs=("traceloop.entity.output",),
    refine=_refine,
)
