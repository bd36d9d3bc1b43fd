"""The OpenAI Agents SDK under OpenInference."""

from fanout.span import AGENT, OTHER, Span
from ingest.dialects.base import Attributes, Dialect


def _refine(span: Span, attributes: Attributes) -> None:
    if span.kind is AGENT and "graph.node.id" not in attributes and "agent.name" not in attributes:
        span.kind, span.label = OTHER, None  # the trace's own span is marked as an agent, and is none


DIALECT = Dialect("openai-agents", scopes=("openinference.instrumentation.openai_agents",), refine=_refine)
