"""Pricing each call, and adding up who spent what."""

from collections.abc import Iterable
from decimal import Decimal

from fanout import tree
from fanout.money import ZERO, PriceList
from fanout.report import Spend
from fanout.span import CALL, Span
from fanout.units import Fanout

UNKNOWN_MODEL = "(unknown model)"
PAID_TOOLS = "(tools)"


def price(run: Fanout, prices: PriceList) -> None:
    """Sets the cost of each paid span that has none stated, where it can be known, and each unit's spend."""
    for span in run.paid:
        if span.cost is None and (span.tokens_in is not None or span.tokens_out is not None):
            span.cost = prices.price(
                span.provider,
                span.model,
                span.start,
                span.tokens_in or 0,
                span.tokens_out or 0,
                span.cache_read,
                span.cache_write,
                span.terms,
            )
        model = span.model or (UNKNOWN_MODEL if span.kind is CALL or span.has_usage else PAID_TOOLS)
        models = span.owner.models
        if (spend := models.get(model)) is None:
            spend = models[model] = Spend()
        charge(spend, span)
        if span.cost is None:
            run.unpriced_models.add(model)
    for unit in (run.lead, run.gates, *run.workers):
        unit.spend = total(unit.models.values())
        unit.spend.tool_calls = len(unit.tools)


def charge(spend: Spend, span: Span) -> None:
    spend.input_tokens += span.tokens_in or 0
    spend.output_tokens += span.tokens_out or 0
    spend.cache_read_tokens += span.cache_read
    spend.cache_write_tokens += span.cache_write
    spend.turns += span.kind is CALL or is_turn(span)
    if span.cost is None:
        spend.unpriced_calls += 1
    else:
        spend.usd += span.cost


def is_turn(span: Span) -> bool:
    """A call, or a sum with no call under it, which stands for one at least."""
    return span.kind is CALL or (span.has_usage and not span.holds & tree.ANY_CALL)


def total(spends: Iterable[Spend]) -> Spend:
    found = Spend()
    for spend in spends:
        found.add(spend)
    return found


def by_model(breakdowns: Iterable[dict[str, Spend]]) -> dict[str, Spend]:
    found: dict[str, Spend] = {}
    for models in breakdowns:
        for model, spend in models.items():
            if model not in found:
                found[model] = Spend()
            found[model].add(spend)
    return found


def curve(run: Fanout, start: int, points: int = 200) -> list[tuple[int, int, Decimal]]:
    """Spend so far, as each call ends. Thinned, but never at the last call or where a cap broke."""
    step = len(run.paid) // points + 1
    kept = {*run.broken_by.values(), *run.paid[-1:], *run.paid[::step]}
    tokens, usd, found = 0, ZERO, []
    for span in run.paid:
        tokens += (span.tokens_in or 0) + (span.tokens_out or 0)
        usd += span.cost or ZERO
        if span in kept:
            found.append(((span.end - start) // 10**6, tokens, usd))
    return found
