"""Exact dollars, and what the audit asks of a price list."""

from decimal import Decimal
from typing import Protocol

ZERO = Decimal(0)
DOLLAR_PLACES = 12  # no amount has more, so sums are exact in Python and in the store
_SMALLEST = Decimal(1).scaleb(-DOLLAR_PLACES)


def dollars(amount: Decimal) -> Decimal:
    """`amount` without the noise that a float leaves beyond the last place."""
    return amount if amount == (rounded := amount.quantize(_SMALLEST)) else rounded


class PriceList(Protocol):
    @property
    def version(self) -> str:
        """Changes whenever a price does."""

    def price(
        self, provider: str, model: str, at_ns: int, tokens_in: int, tokens_out: int, cache_read: int, cache_write: int
    ) -> Decimal | None:
        """One call's dollars, or None where the model is unknown. `tokens_in` includes both cache counts."""
