"""LangGraph under OpenInference or OpenLLMetry. Its workers are nodes, not agent spans."""

from fanout.span import AGENT, NODE, OTHER, Span
from ingest.dialects.base import Attributes, Dialect, json_object

_PROPERTIES = "traceloop.association.properties."


def _refine(span: Span, attributes: Attributes) -> None:
    if span.kind not in (OTHER, AGENT):
        return
    metadata = json_object(attributes.get("metadata"))
    node = metadata.get("langgraph_node") or attributes.get(_PROPERTIES + "langgraph_node")
    name = attributes.get("traceloop.entity.name", span.name)
    span.label = span.label or str(name)
    if node == name:  # whatever runs inside a node carries the node's metadata too
        triggers = metadata.get("langgraph_triggers") or attributes.get(_PROPERTIES + "langgraph_triggers")
        span.kind, span.label, span.dispatches = NODE, str(node), "__pregel_push" in str(triggers)
    elif node is not None or "gen_ai.workflow.nodes" in attributes:
        span.kind = OTHER  # only the span that holds a graph's nodes is its agent, whatever others are marked as


DIALECT = Dialect(
    "langgraph",
    signs=(_PROPERTIES + "langgraph_",),
    scopes=("openinference.instrumentation.langchain", "opentelemetry.instrumentation.langchain"),
    refine=_refine,
)
