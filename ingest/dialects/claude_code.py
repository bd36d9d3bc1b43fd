"""Claude Code and the Claude Agent SDK. A worker has no span: it is the calls under an Agent tool call."""

from fanout.span import AGENT, CALL, OTHER, TOOL, Span
from ingest.dialects.base import Attributes, Dialect, cost, finish, name, tokens

_KINDS = {"claude_code.interaction": AGENT, "claude_code.llm_request": CALL, "claude_code.tool": TOOL}


def _refine(span: Span, attributes: Attributes) -> None:
    if not span.name.startswith("claude_code."):
        return
    span.kind = _KINDS.get(span.name, OTHER)
    span.session = name(attributes.get("session.id"))
    span.failed = span.failed or attributes.get("success") in (False, "false")
    if span.kind is TOOL:
        span.label = name(attributes.get("tool_name"))
        span.dispatches = span.label in ("Agent", "Task")
        span.worker_name = name(attributes.get("subagent_type"))
    elif span.kind is CALL:
        _read_call(span, attributes)


def _read_call(span: Span, attributes: Attributes) -> None:
    span.provider, span.model = span.provider or "anthropic", span.model or name(attributes.get("model")) or ""
    span.finish = span.finish or finish(attributes.get("stop_reason"))
    if span.cost is None:
        span.cost = cost(attributes.get("cost_usd"))
    if not span.has_usage and (uncached := tokens(attributes.get("input_tokens"))) is not None:
        span.cache_read = tokens(attributes.get("cache_read_tokens")) or 0
        span.cache_write = tokens(attributes.get("cache_creation_tokens")) or 0
        span.tokens_in = uncached + span.cache_read + span.cache_write
        span.tokens_out = tokens(attributes.get("output_tokens"))


DIALECT = Dialect(
    "claude-code",
    signs=("span.type", "llm_request.", "cache_creation_tokens"),
    scopes=("com.anthropic.claude_code",),
    terms={"speed": ("speed",)},
    refine=_refine,
)
