"""The Claude SDKs and the Claude API: what they add to the GenAI conventions."""

from fanout.span import Span
from ingest.dialects.base import Attributes, Dialect, tokens


def _refine(span: Span, attributes: Attributes) -> None:
    if compacted := tokens(attributes.get("anthropic.usage.compaction.input_tokens")):  # billed, but in no other count
        span.tokens_in = (span.tokens_in or 0) + compacted
        span.tokens_out = (span.tokens_out or 0) + (
            tokens(attributes.get("anthropic.usage.compaction.output_tokens")) or 0
        )


DIALECT = Dialect(
    "anthropic",
    signs=("anthropic.usage.", "anthropic.message."),
    fields={"finish": ("anthropic.message.stop_reason",)},
    terms={"cache_write_1h_tokens": ("anthropic.usage.cache_creation.ephemeral_1h_input_tokens",)},
    refine=_refine,
)
