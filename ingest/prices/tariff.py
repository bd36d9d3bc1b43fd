"""One model's prices as integers, so that a call is priced exactly and in about a microsecond."""

from dataclasses import dataclass
from decimal import Decimal
from typing import NamedTuple

from fanout.money import DOLLAR_PLACES
from ingest.prices.settings import OwnPrice, TokenPrices

DAY_NS = 86_400 * 10**9
ALWAYS_NS = -(2**63)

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

    @classmethod
    def of(cls, above: int, prices: TokenPrices, per_call: Decimal) -> "Tier":
        per_million = (prices.input, prices.output, prices.cache_read, prices.cache_write)
        rates = (round((prices.input if price is None else price).scaleb(_RATE_PLACES - 6)) for price in per_million)
        return cls._make((above, *rates, round(per_call.scaleb(_RATE_PLACES))))


class Period(NamedTuple):
    """Prices that hold from a moment on, during a part of each UTC day, which may cross midnight."""

    tiers: tuple[Tier, ...]  # highest first; none where the model has no price per token or call
    since_ns: int = ALWAYS_NS
    opens_ns: int = 0
    lasts_ns: int = DAY_NS


@dataclass(frozen=True, slots=True)
class Tariff:
    periods: tuple[Period, ...]  # the first that holds applies

    @classmethod
    def own(cls, price: OwnPrice) -> "Tariff":
        long_context = [Tier.of(long.above, long, price.per_call)] if (long := price.long_context) else []
        return cls((Period((*long_context, Tier.of(-1, price, price.per_call))),))

    def price(self, at_ns: int, tokens_in: int, tokens_out: int, cache_read: int, cache_write: int) -> Decimal | None:
        if cache_read + cache_write > tokens_in:  # so the sender left the cache out of its input
            tokens_in += cache_read + cache_write
        for tiers, since_ns, opens_ns, lasts_ns in self.periods:
            if at_ns >= since_ns and (at_ns - opens_ns) % DAY_NS < lasts_ns:
                for above, rate_in, rate_out, rate_read, rate_write, fee in tiers:
                    if tokens_in > above:
                        fresh = tokens_in - cache_read - cache_write
                        cost = fresh * rate_in + tokens_out * rate_out + cache_read * rate_read
                        cost += cache_write * rate_write + fee
                        return _STEP * ((cost + _HALF_STEP) // _RATE_PER_STEP)
                break
        return None


UNPRICED = Tariff(())
