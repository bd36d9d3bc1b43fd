"""The Claude SDKs and the Claude API: what they add to the GenAI conventions."""

from fanout.span import Span
from ingest.dialects.base import Attributes, Dialect, tokens

_COMPACTION = "anthropic.usage.compaction."  # billed, but in no other count


def _refine(span: Span, attributes: Attributes) -> None:
    if read := tokens(attributes.get(_COMPACTION + "input_tokens")):
        span.tokens_in = (span.tokens_in or 0) + read
    if written := tokens(attributes.get(_COMPACTION + "output_tokens")):
        span.tokens_out = (span.tokens_out or 0) + written


DIALECT = Dialect(
    "anthropic",
    signs=("anthropic.usage.", "anthropic.message."),
    fields={"finish": ("anthropic.message.stop_reason",)},
    terms={"cache_write_1h_tokens": ("anthropic.usage.cache_creation.ephemeral_1h_input_tokens",)},
    refine=_refine,
)
