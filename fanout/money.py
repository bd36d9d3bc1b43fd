"""Exact dollars, and what the audit asks of a price list."""

from collections.abc import Mapping
from decimal import Decimal
from typing import Protocol

ZERO = Decimal(0)
DOLLAR_PLACES = 12  # no amount has more, so sums are exact in Python and in the store
_SMALLEST = Decimal(1).scaleb(-DOLLAR_PLACES)

# What sets a call's price beyond its usual counts, under genai-prices' names: a choice such as `service_tier`,
# or a part of a count, such as `input_audio_tokens`.
Terms = Mapping[str, str | int]


def dollars(amount: Decimal) -> Decimal:
    """`amount` without the noise that a float leaves beyond the last place."""
    return amount if amount == (rounded := amount.quantize(_SMALLEST)) else rounded


class PriceList(Protocol):
    @property
    def version(self) -> str:
        """Changes whenever a price does."""

    def price(
        self,
        provider: str,
        model: str,
        at_ns: int,
        tokens_in: int,
        tokens_out: int,
        cache_read: int,
        cache_write: int,
        terms: Terms | None = None,
    ) -> Decimal | None:
        """One call's dollars, or None where the model is unknown. `tokens_in` includes both cache counts."""
