"""Microsoft Agent Framework. Its agents follow the GenAI conventions; its workflows add executors."""

from fanout.span import NODE, OTHER, Span
from ingest.dialects.base import Attributes, Dialect, name


def _refine(span: Span, attributes: Attributes) -> None:
    if span.kind is OTHER and span.name.startswith("executor.process"):
        span.kind, span.label = NODE, name(attributes.get("executor.id"))


DIALECT = Dialect("agent-framework", scopes=("agent_framework",), refine=_refine)
