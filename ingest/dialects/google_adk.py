"""Google's Agent Development Kit."""

from fanout.span import CALL, OTHER, TOOL, Span
from ingest.dialects.base import Attributes, Dialect, json_object, tokens

_KEY = "gcp.vertex.agent."


def _refine(span: Span, attributes: Attributes) -> None:
    if span.kind is CALL and not span.cache_read:  # version 1 has the cached count only in its reply
        usage = json_object(json_object(attributes.get(_KEY + "llm_response")).get("usage_metadata"))
        span.cache_read = tokens(usage.get("cached_content_token_count")) or 0
    elif span.kind is TOOL:
        span.dispatches = attributes.get("gen_ai.tool.type") == "AgentTool"
        result = json_object(attributes.get("gen_ai.tool.call.result") or attributes.get(_KEY + "tool_response"))
        if span.label == "(merged tools)":
            span.kind = OTHER  # only gathers the results of parallel calls
        elif span.label == "adk_request_confirmation" or "requires confirmation" in str(result.get("error")):
            span.paused, span.failed = True, False


DIALECT = Dialect(
    "google-adk",
    signs=(_KEY,),
    scopes=("gcp.vertex.agent",),
    inputs=(_KEY + "tool_call_args", _KEY + "llm_request"),
    outputs=(_KEY + "tool_response", _KEY + "llm_response"),
    refine=_refine,
)
