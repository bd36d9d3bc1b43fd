"""LlamaIndex under OpenInference, which marks no span as an agent and some helpers as model calls."""

from fanout.span import AGENT, CALL, OTHER, Span
from ingest.dialects.base import Attributes, Dialect


def _refine(span: Span, attributes: Attributes) -> None:
    if span.kind is CALL and "._" in span.name and not span.aside and not span.has_usage:
        span.kind = OTHER  # prepares a request, and sends nothing
    elif span.kind is OTHER and span.name.endswith(("Agent.run", "AgentWorkflow.run")):
        span.kind = AGENT


DIALECT = Dialect("llama-index", scopes=("openinference.instrumentation.llama_index",), refine=_refine)
