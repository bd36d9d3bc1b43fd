"""One model's prices as integers, so that a call is priced exactly and in about a microsecond."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from typing import NamedTuple

from fanout.money import DOLLAR_PLACES, Terms
from ingest.prices.settings import OwnPrice, TokenPrices

DAY_NS = 86_400 * 10**9
ALWAYS_NS = -(2**63)

ONE_HOUR_WRITES = "cache_write_1h_tokens"
MEDIA = [(f"input_{of}_tokens", f"output_{of}_tokens", f"cache_{of}_read_tokens") for of in ("audio", "image")]

# Rates are finer than amounts, so that a call is rounded once, at the end.
_RATE_PLACES = 24
_RATE_PER_STEP: int = 10 ** (_RATE_PLACES - DOLLAR_PLACES)
_HALF_STEP = _RATE_PER_STEP // 2
_STEP = Decimal(1).scaleb(-DOLLAR_PLACES)


class Tier(NamedTuple):
    """The rates of a call with more than `above` input tokens."""

    above: int
    input: int
    output: int
    cache_read: int
    cache_write: int
    call: int
    surcharges: Mapping[str, int]  # by a part of the counts, such as audio: what its tokens cost beyond those rates

    @classmethod
    def of(cls, above: int, prices: TokenPrices, per_call: Decimal, surcharges: Mapping[str, Decimal]) -> "Tier":
        per_million = (prices.input, prices.output, prices.cache_read_or_input, prices.cache_write_or_input)
        extra = {part: _rate(price) for part, price in surcharges.items() if price}
        return cls._make((above, *map(_rate, per_million), round(per_call.scaleb(_RATE_PLACES)), extra))


def _rate(per_million: Decimal) -> int:
    return round(per_million.scaleb(_RATE_PLACES - 6))


class Period(NamedTuple):
    """Prices that hold from a moment on, during a part of each UTC day, which may cross midnight."""

    tiers: tuple[Tier, ...]  # highest first; none where the model has no price per token or call
    since_ns: int = ALWAYS_NS
    opens_ns: int = 0
    lasts_ns: int = DAY_NS


@dataclass(frozen=True, slots=True)
class Tariff:
    periods: tuple[Period, ...]  # the first that holds applies
    # The periods that apply instead, by a term and its value.
    variants: Mapping[tuple[str, str | int], tuple[Period, ...]] = field(default_factory=dict)

    @classmethod
    def own(cls, price: OwnPrice) -> "Tariff":
        long_context = [Tier.of(long.above, long, price.per_call, {})] if (long := price.long_context) else []
        return cls((Period((*long_context, Tier.of(-1, price, price.per_call, {}))),))

    def price(
        self, at_ns: int, tokens_in: int, tokens_out: int, cache_read: int, cache_write: int, terms: Terms | None = None
    ) -> Decimal | None:
        if cache_read + cache_write > tokens_in:  # so the sender left the cache out of its input
            tokens_in += cache_read + cache_write
        periods = self.periods
        if terms:
            periods = next(filter(None, map(self.variants.get, terms.items())), periods)
        for tiers, since_ns, opens_ns, lasts_ns in periods:
            if at_ns >= since_ns and (at_ns - opens_ns) % DAY_NS < lasts_ns:
                for above, rate_in, rate_out, rate_read, rate_write, fee, surcharges in tiers:
                    if tokens_in > above:
                        fresh = tokens_in - cache_read - cache_write
                        cost = fresh * rate_in + tokens_out * rate_out + cache_read * rate_read
                        cost += cache_write * rate_write + fee
                        if terms and surcharges:
                            parts = _parts(terms, tokens_in, tokens_out, cache_read, cache_write)
                            cost += sum(parts[part] * rate for part, rate in surcharges.items())
                        return _STEP * ((cost + _HALF_STEP) // _RATE_PER_STEP)
                break
        return None


def _parts(terms: Terms, tokens_in: int, tokens_out: int, cache_read: int, cache_write: int) -> dict[str, int]:
    def within(part: str, whole: int) -> int:
        """A part that exceeds its whole says nothing."""
        count = terms.get(part)
        return count if isinstance(count, int) and count <= whole else 0

    parts = {ONE_HOUR_WRITES: within(ONE_HOUR_WRITES, cache_write)}
    for given, made, cached in MEDIA:
        parts[given], parts[made] = within(given, tokens_in), within(made, tokens_out)
        # Some senders do not say how much of it was cached. What does not fit beside the cache was.
        parts[cached] = max(within(cached, min(parts[given], cache_read)), parts[given] + cache_read - tokens_in)
        tokens_in -= parts[given]
        tokens_out -= parts[made]
        cache_read -= parts[cached]
    return parts


UNPRICED = Tariff(())
