"""LangGraph under OpenInference or OpenLLMetry. Its workers are nodes, not agent spans."""

from fanout.span import AGENT, NODE, OTHER, Span
from ingest.dialects.base import Attributes, Dialect, json_object

_PROPERTIES = "traceloop.association.properties."


def _refine(span: Span, attributes: Attributes) -> None:
    if span.kind not in (OTHER, AGENT):
        return
    metadata = json_object(attributes.get("metadata"))
    node = metadata.get("langgraph_node") or attributes.get(_PROPERTIES + "langgraph_node")
    if node is None:
        if "gen_ai.workflow.nodes" in attributes:
            span.kind = OTHER  # a second span for a graph, beside or around the one that holds its nodes
        return
    # Whatever runs inside a node carries the node's metadata too.
    if node == attributes.get("traceloop.entity.name", span.name):
        triggers = metadata.get("langgraph_triggers") or attributes.get(_PROPERTIES + "langgraph_triggers")
        span.kind, span.label, span.dispatches = NODE, str(node), "__pregel_push" in str(triggers)
    else:
        span.kind = OTHER


DIALECT = Dialect(
    "langgraph",
    signs=(_PROPERTIES + "langgraph_",),
    scopes=("openinference.instrumentation.langchain", "opentelemetry.instrumentation.langchain"),
    refine=_refine,
)
