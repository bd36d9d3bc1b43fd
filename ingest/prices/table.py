"""A genai-prices table, searched strictly: a name is one that the table lists, or a snapshot of one, or unknown.

The library also accepts any name that starts with or contains a listed one, which prices tomorrow's model as today's.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from itertools import product

from genai_prices import types as library

from fanout.money import ZERO
from ingest.prices import names
from ingest.prices.settings import TokenPrices
from ingest.prices.tariff import DAY_NS, MEDIA, ONE_HOUR_WRITES, Period, Tariff, Tier

# Clients and frameworks report these whoever serves the call, since gateways speak their APIs.
_API_STYLES = ("openai", "anthropic", "google")
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class PriceTable:
    def __init__(self, providers: Sequence[library.Provider]) -> None:
        self.providers = {provider.id: provider for provider in providers}
        self._by_key = {names.provider_key(provider.id): provider for provider in providers}

    def tariff(self, provider: str, model: str) -> Tariff | None:
        if names.SELF_HOSTED.search(provider.lower()):
            return None
        entry = self._find(self._provider(provider), names.plain_model(model))
        return tariff_of(entry) if entry else None

    def _provider(self, spelling: str) -> library.Provider | None:
        if provider := self._by_key.get(names.provider_key(spelling)):
            return provider
        matching = (p for p in self.providers.values() if p.provider_match and p.provider_match.is_match(spelling))
        return next(matching, None)

    def _find(self, host: library.Provider | None, name: str) -> library.ModelInfo | None:
        host_is_certain = host is not None and host.id not in _API_STYLES
        if not host_is_certain and names.OPEN_WEIGHTS.search(name) and not name.endswith("-maas"):
            return self._find_after_prefix(host, name) or self._find_on_bedrock(name)
        if host and (entry := self._sold_by(host, name)):
            return entry
        if entry := self._find_after_prefix(host, name):
            return entry
        return None if host_is_certain else self._find_on_bedrock(name) or self._find_by_maker(name)

    def _find_after_prefix(self, host: library.Provider | None, name: str) -> library.ModelInfo | None:
        if not (parts := names.split_prefix(name)) or names.SELF_HOSTED.search(parts[0]):
            return None
        prefix, rest = parts
        if prefix in names.ROUTERS:
            return self._find(host, rest)
        if not (named := self._provider(prefix)):
            return None
        # On a reseller, `openai/gpt-4o` names the maker. The reseller's price still applies.
        resold = host is not None and host.id not in ("openai", "anthropic") and named.model_match is not None
        return self._find(host if resold else named, rest)

    def _find_on_bedrock(self, name: str) -> library.ModelInfo | None:
        bedrock = self.providers.get("aws")
        return self._sold_by(bedrock, name) if bedrock and names.BEDROCK_NAME.match(name) else None

    def _find_by_maker(self, name: str) -> library.ModelInfo | None:
        makers = (p for p in self.providers.values() if p.model_match and p.model_match.is_match(name))
        # A maker's pattern misses some of its own names, such as `text-embedding-3-small`.
        usual = (self.providers[maker] for maker in _API_STYLES if maker in self.providers)
        return next((entry for maker in (*makers, *usual) if (entry := _listed(maker, name))), None)

    def _sold_by(self, host: library.Provider, name: str) -> library.ModelInfo | None:
        if own := _listed(host, name):
            return own
        makers = (self.providers[other] for other in host.fallback_model_providers or () if other in self.providers)
        resold = next((entry for maker in makers if (entry := _listed(maker, name))), None)
        return resold and replace(resold, price_variants=None)  # a maker's service tiers are not a reseller's


def _listed(provider: library.Provider, name: str) -> library.ModelInfo | None:
    """Of the entries that the library would accept, the one that spells out most of the name."""
    spellings = {name, name.replace("@", "-"), names.with_dashed_date(name)}
    accepted = [entry for entry in provider.models if any(map(entry.is_match, spellings))]
    for stem in names.without_snapshots(name):
        stems = {stem, names.BEDROCK_REGION.sub("", stem), stem.replace("@", "-"), names.with_dashed_date(stem)}
        for entry in accepted:
            if entry.id.lower() in stems or any(_spells_out(entry.match, spelling) for spelling in stems):
                return entry
    return None


def _spells_out(clause: library.MatchLogic, name: str) -> bool:
    match clause:
        case library.ClauseOr(clauses) | library.ClauseAnd(clauses):
            return any(_spells_out(inner, name) for inner in clauses)
        case library.ClauseRegex(pattern):
            return pattern.startswith("^") and pattern.endswith("$") and clause.is_match(name)
        case (
            library.ClauseEquals(text)
            | library.ClauseStartsWith(text)
            | library.ClauseEndsWith(text)
            | library.ClauseContains(text)
        ):
            return text.lower().rstrip("-@") == name


def tariff_of(entry: library.ModelInfo) -> Tariff:
    """As in the library, the last price whose condition holds applies, else the first."""
    if isinstance(entry.prices, library.ModelPrice):
        standard = [library.ConditionalPrice(prices=entry.prices)]
    else:
        standard = [*reversed(entry.prices), *(replace(first, constraint=None) for first in entry.prices[:1])]
    choices = {choice for variant in entry.price_variants or () for choice in variant.when.items()}
    return Tariff(
        tuple(map(_period, standard)), {choice: tuple(_varied(entry, standard, choice)) for choice in choices}
    )


def _varied(
    entry: library.ModelInfo, standard: Sequence[library.ConditionalPrice], choice: tuple[str, str]
) -> Iterator[Period]:
    """The standard periods under a choice such as a service tier, split on each day that a variant starts."""
    constraints = (variant.constraint for variant in entry.price_variants or ())
    days = {each.start_date for each in constraints if isinstance(each, library.StartDateConstraint)}
    for conditional, day in product(standard, sorted({_EPOCH.date(), *days}, reverse=True)):
        prices = replace(entry, prices=conditional.prices).get_prices(
            datetime.combine(day, time(), UTC), dict([choice])
        )
        period = _period(replace(conditional, prices=prices))
        yield period._replace(since_ns=max(period.since_ns, _nanoseconds(day, time())))


def _period(conditional: library.ConditionalPrice) -> Period:
    tiers = _tiers(conditional.prices)
    match conditional.constraint:
        case library.StartDateConstraint(day):
            return Period(tiers, since_ns=_nanoseconds(day, time()))
        case library.TimeOfDateConstraint(start, end):
            opens_ns, closes_ns = _nanoseconds(_EPOCH.date(), start), _nanoseconds(_EPOCH.date(), end)
            return Period(tiers, opens_ns=opens_ns, lasts_ns=(closes_ns - opens_ns) % DAY_NS)
        case None:
            return Period(tiers)


def _nanoseconds(day: date, clock: time) -> int:
    return (datetime.combine(day, clock, clock.tzinfo or UTC) - _EPOCH) // timedelta(microseconds=1) * 1000


def _tiers(prices: library.ModelPrice) -> tuple[Tier, ...]:
    if prices.input_mtok is None and prices.requests_kcount is None:
        return ()  # no price at all, or one by the page or the hour
    return tuple(_tier(prices, above) for above in sorted({-1, *_thresholds(prices)}, reverse=True))


def _thresholds(prices: library.ModelPrice) -> Iterator[int]:
    for price in vars(prices).values():
        if isinstance(price, library.TieredPrices):
            yield from (tier.start for tier in price.tiers)


def _tier(prices: library.ModelPrice, above: int) -> Tier:
    def rate(price: Decimal | library.TieredPrices | None) -> Decimal | None:
        if isinstance(price, library.TieredPrices):
            return next((tier.price for tier in reversed(price.tiers) if tier.start <= above), price.base)
        return price

    per_million = TokenPrices(
        input=rate(prices.input_mtok) or ZERO,
        output=rate(prices.output_mtok) or ZERO,
        cache_read=rate(prices.cache_read_mtok),
        cache_write=rate(prices.cache_write_mtok),
    )

    def beyond(part: str, usual: Decimal) -> Decimal:
        own = rate(getattr(prices, part.replace("_tokens", "_mtok")))
        return ZERO if own is None else own - usual

    surcharges = {ONE_HOUR_WRITES: beyond(ONE_HOUR_WRITES, per_million.cache_write_or_input)}
    for given, made, cached in MEDIA:
        surcharges[given], surcharges[made] = beyond(given, per_million.input), beyond(made, per_million.output)
        surcharges[cached] = beyond(cached, per_million.cache_read_or_input + surcharges[given])
    return Tier.of(above, per_million, (rate(prices.requests_kcount) or ZERO) / 1000, surcharges)
