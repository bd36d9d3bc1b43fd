"""pydantic-ai, and the Logfire SDK under it."""

import re

from fanout.span import AGENT, OTHER, TOOL, Span
from ingest.dialects.base import Attributes, Dialect, name

_DEFERRED = re.compile(r'\{"calls":\s*\[.*"approvals":', re.S)  # the run's result is a request to a human


def _refine(span: Span, attributes: Attributes) -> None:
    if attributes.get("logfire.span_type") == "pending_span":
        span.announces_parent = True
    elif span.kind is OTHER and "agent_name" in attributes:  # before it named its operations
        span.kind, span.label = AGENT, name(attributes["agent_name"])
    elif span.kind is TOOL and "pydantic_ai.tool.deferral.name" in attributes:
        span.paused, span.failed = True, False
    elif span.kind is TOOL and attributes.get("pydantic_ai.tool.failure_stage") == "validation":
        span.kind = OTHER  # the model asked for it, and it never ran
    if span.kind is AGENT:
        span.paused = span.paused or _DEFERRED.match(str(attributes.get("final_result"))) is not None
        span.model = span.model or name(attributes.get("model_name")) or ""


DIALECT = Dialect(
    "pydantic-ai",
    signs=("pydantic_ai.", "logfire.span_type"),
    scopes=("pydantic-ai",),
    fields={
        "tokens_in": ("gen_ai.aggregated_usage.input_tokens",),
        "tokens_out": ("gen_ai.aggregated_usage.output_tokens",),
        "cache_read": ("gen_ai.aggregated_usage.cache_read.input_tokens",),
        "cache_write": ("gen_ai.aggregated_usage.cache_creation.input_tokens",),
    },
    inputs=("tool_arguments",),
    outputs=("final_result", "tool_response"),
    refine=_refine,
)
