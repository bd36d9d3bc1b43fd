"""Google's Agent Development Kit."""

from fanout.span import OTHER, TOOL, Span
from ingest.dialects.base import Attributes, Dialect


def _refine(span: Span, attributes: Attributes) -> None:
    if span.kind is TOOL:
        span.dispatches = attributes.get("gen_ai.tool.type") == "AgentTool"
        if span.label == "(merged tools)":
            span.kind = OTHER  # only gathers the results of parallel calls
        elif span.label == "adk_request_confirmation":
            span.paused = True


DIALECT = Dialect(
    "google-adk",
    signs=("gcp.vertex.agent.",),
    scopes=("gcp.vertex.agent",),
    inputs=("gcp.vertex.agent.tool_call_args",),
    outputs=("gcp.vertex.agent.tool_response",),
    refine=_refine,
)
