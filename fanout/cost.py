"""What a group of runs cost for what it delivered. The store and `check` both add up runs into these figures."""

from dataclasses import dataclass
from decimal import Decimal

from fanout.money import DOLLAR_PLACES, ZERO


def dollars_per(usd: Decimal, outcomes: int) -> Decimal | None:
    """With no outcome the cost of one is undefined, not zero."""
    return _rounded(usd / outcomes) if outcomes else None


def review_dollars(minutes: Decimal, hourly_rate: Decimal) -> Decimal:
    return _rounded(minutes * hourly_rate / 60)


def ratio(amount: int, count: int) -> float | None:
    return amount / count if count else None


def _rounded(usd: Decimal) -> Decimal:
    return Decimal(f"{usd:.{DOLLAR_PLACES}f}")  # unlike `quantize`, this takes an amount of any size


@dataclass(frozen=True, kw_only=True)
class Cost:
    """Sums over a group of runs. Only fan-outs can be verified, so only they enter a cost per outcome."""

    key: str | None = None  # None for a total
    runs: int = 0
    usd: Decimal = ZERO
    tokens: int = 0
    unpriced_calls: int = 0  # with any, dollars are "at least"

    fanout_runs: int = 0
    fanout_usd: Decimal = ZERO
    fanout_tokens: int = 0
    fanout_unpriced_calls: int = 0
    review_minutes: Decimal = ZERO
    review_usd: Decimal = ZERO

    gated_runs: int = 0
    claimed_success_runs: int = 0
    hidden_gap_runs: int = 0
    no_gap_runs: int = 0  # verified or unverified
    verified_runs: int = 0
    verified_slices: int = 0

    waste_usd: Decimal = ZERO
    waste_tokens: int = 0
    # Waste by cause, which is not known by model. Spend after the cap may be waste of any cause, or none.
    refused_usd: Decimal | None = None
    refused_tokens: int | None = None
    unread_usd: Decimal | None = None
    unread_tokens: int | None = None
    dropped_usd: Decimal | None = None
    dropped_tokens: int | None = None
    failed_usd: Decimal | None = None
    failed_tokens: int | None = None
    after_cap_usd: Decimal | None = None
    after_cap_tokens: int | None = None

    @property
    def usd_per_verified_outcome(self) -> Decimal | None:
        return self._usd_per(self.verified_runs)

    @property
    def usd_per_claimed_success(self) -> Decimal | None:
        return self._usd_per(self.claimed_success_runs)

    @property
    def usd_per_verified_slice(self) -> Decimal | None:
        return self._usd_per(self.verified_slices)

    @property
    def usd_per_no_gap_run(self) -> Decimal | None:
        return self._usd_per(self.no_gap_runs)

    @property
    def tokens_per_verified_outcome(self) -> float | None:
        return ratio(self.fanout_tokens, self.verified_runs)

    @property
    def tokens_per_claimed_success(self) -> float | None:
        return ratio(self.fanout_tokens, self.claimed_success_runs)

    @property
    def tokens_per_verified_slice(self) -> float | None:
        return ratio(self.fanout_tokens, self.verified_slices)

    @property
    def tokens_per_no_gap_run(self) -> float | None:
        return ratio(self.fanout_tokens, self.no_gap_runs)

    def _usd_per(self, outcomes: int) -> Decimal | None:
        return dollars_per(self.fanout_usd + self.review_usd, outcomes)
