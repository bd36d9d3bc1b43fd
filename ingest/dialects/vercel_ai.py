"""The Vercel AI SDK up to version 6. Its agents carry a model and usage, and so look like calls."""

from fanout.span import AGENT, CALL, OTHER, TOOL, Span
from ingest.dialects.base import Attributes, Dialect, name


def _refine(span: Span, attributes: Attributes) -> None:
    operation = str(attributes.get("ai.operationId", span.name))
    if operation.endswith((".doGenerate", ".doStream", ".doEmbed")):
        span.kind, span.aside = CALL, operation.endswith(".doEmbed")
    elif operation == "ai.toolCall":
        span.kind, span.label = TOOL, name(attributes.get("ai.toolCall.name"))
    elif operation.startswith(("ai.generate", "ai.stream")):
        span.kind, span.label = AGENT, name(attributes.get("ai.telemetry.functionId"))
    elif operation.startswith("ai.embed"):
        span.kind = OTHER


DIALECT = Dialect(
    "vercel-ai",
    signs=("ai.operationId", "ai.model.", "ai.toolCall."),
    fields={
        "provider": ("ai.model.provider",),
        "model": ("ai.response.model", "ai.model.id"),
        "response_id": ("ai.response.id",),
        "finish": ("ai.response.finishReason",),
        "tokens_in": ("ai.usage.inputTokens", "ai.usage.promptTokens", "ai.usage.tokens"),
        "tokens_out": ("ai.usage.outputTokens", "ai.usage.completionTokens"),
        "reasoning": ("ai.usage.reasoningTokens",),
        "cache_read": ("ai.usage.inputTokenDetails.cacheReadTokens", "ai.usage.cachedInputTokens"),
        "cache_write": ("ai.usage.inputTokenDetails.cacheWriteTokens",),
    },
    inputs=("ai.toolCall.args", "ai.prompt.messages", "ai.prompt"),
    outputs=("ai.toolCall.result", "ai.response.text", "ai.response.object", "ai.response.toolCalls"),
    refine=_refine,
)
