"""The OpenTelemetry GenAI conventions, under their current and their older names."""

from fanout.span import AGENT, CALL, OTHER, TOOL, Kind, Span
from ingest.dialects.base import Attributes, Dialect, name


def _usage(*names: str) -> tuple[str, ...]:
    return tuple(f"gen_ai.usage.{name}" for name in names)


def _refine(span: Span, attributes: Attributes) -> None:
    kind, operation = span.kind, attributes.get("gen_ai.operation.name")
    if kind is OTHER and operation is None:
        kind = span.kind = _kind_by_attributes(span, attributes)
    if kind is CALL:
        span.aside = span.aside or operation == "embeddings"
    elif kind is TOOL:
        span.label = name(attributes.get("gen_ai.tool.name")) or span.label or _after_operation(span, "execute_tool")
    elif kind is AGENT:
        span.label = name(attributes.get("gen_ai.agent.name")) or span.label or _after_operation(span, "invoke_agent")
    elif operation not in _NO_CALL and span.model and span.has_usage and "openinference.span.kind" not in attributes:
        span.kind, span.aside = CALL, True  # an operation of the sender's own, such as a rerank


_NO_CALL = ("create_agent", "invoke_workflow", "execute_task", "agent_step")


def _kind_by_attributes(span: Span, attributes: Attributes) -> Kind:
    """For senders that leave the operation out."""
    if "openinference.span.kind" in attributes or "traceloop.span.kind" in attributes:
        return OTHER
    if span.name.startswith("invoke_agent"):
        return AGENT
    if "gen_ai.tool.name" in attributes:
        return TOOL
    return CALL if span.model else OTHER


def _after_operation(span: Span, operation: str) -> str | None:
    rest = span.name.removeprefix(operation).strip()
    return rest if rest and rest != span.model else None


DIALECT = Dialect(
    "genai",
    signs=("gen_ai.",),
    kinds={
        "gen_ai.operation.name": {
            **dict.fromkeys(["chat", "text_completion", "generate_content", "embeddings", "completion"], CALL),
            "invoke_agent": AGENT,
            "execute_tool": TOOL,
        }
    },
    fields={
        "provider": ("gen_ai.provider.name", "gen_ai.system"),
        "model": ("gen_ai.response.model", "gen_ai.request.model"),
        "response_id": ("gen_ai.response.id",),
        "session": ("session.id", "gen_ai.conversation.id"),
        "finish": (
            "gen_ai.response.finish_reasons",
            "gen_ai.response.finish_reason",
            "gen_ai.completion.0.finish_reason",
        ),
        "tokens_in": _usage("input_tokens", "prompt_tokens"),
        "tokens_out": _usage("output_tokens", "completion_tokens"),
        "tokens_total": _usage("total_tokens"),
        "reasoning": _usage("reasoning.output_tokens", "reasoning_tokens", "details.reasoning_tokens"),
        "cache_read": _usage(
            "cache_read.input_tokens", "cache_read_input_tokens", "cache_read_tokens", "details.cache_read_tokens"
        ),
        "cache_write": _usage(
            "cache_write.input_tokens",
            "cache_creation.input_tokens",
            "cache_creation_input_tokens",
            "cache_write_input_tokens",
            "cache_write_tokens",
            "details.cache_write_tokens",
        ),
        "cost": ("gen_ai.usage.cost", "operation.cost"),
    },
    terms={
        "service_tier": (
            "openai.response.service_tier",
            "gen_ai.openai.response.service_tier",
            "openai.request.service_tier",
            "gen_ai.openai.request.service_tier",
        ),
        "input_audio_tokens": _usage("audio.input_tokens", "input_audio_tokens", "details.input_audio_tokens"),
        "output_audio_tokens": _usage("audio.output_tokens", "output_audio_tokens", "details.output_audio_tokens"),
        "cache_audio_read_tokens": _usage("audio.cache_read.input_tokens", "details.cache_audio_read_tokens"),
        "input_image_tokens": _usage("image.input_tokens"),
        "output_image_tokens": _usage("image.output_tokens"),
        "cache_image_read_tokens": _usage("image.cache_read.input_tokens"),
    },
    inputs=(
        "gen_ai.tool.call.arguments",
        "gen_ai.input.messages",
        "gen_ai.prompt.",
        "gen_ai.prompt",
        "gen_ai.system_instructions",
    ),
    outputs=(
        "gen_ai.tool.call.result",
        "gen_ai.output.messages",
        "gen_ai.completion.",
        "gen_ai.completion",
        "gen_ai.choice",
    ),
    refine=_refine,
)
