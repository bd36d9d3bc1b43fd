"""Numbers and times as a reader wants them. Times are UTC, as the cost audit's days are."""

import time
from datetime import UTC, datetime, timedelta
from decimal import Decimal

from fanout import wording
from fanout.report import CapKind, Spend

NOTHING = "—"
SECOND_NS = 10**9
MINUTE_NS = 60 * SECOND_NS
HOUR_NS = 60 * MINUTE_NS
DAY_NS = 24 * HOUR_NS
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)

count, listed = wording.counted, wording.listing


def dollars(amount: Decimal | None, unpriced: int = 0) -> str:
    """With any unpriced call the amount is only a floor, and is never shown as $0."""
    if amount is None:
        return NOTHING
    if unpriced:
        return f"at least {dollars(amount)}" if amount else "unpriced"
    if 0 < amount < Decimal("0.0001"):
        return "<$0.0001"
    if 0 < amount < Decimal("0.01"):
        return f"${amount:.4f}"
    if 0 < amount < Decimal("0.1"):
        return f"${amount:.3f}"
    return f"${amount:,.2f}"


def cost(spend: Spend) -> str:
    return dollars(spend.usd, spend.unpriced_calls)


def compact(number: int | float | Decimal | None) -> str:
    if number is None:
        return NOTHING
    for size, suffix in ((10**9, "B"), (10**6, "M"), (10**3, "k")):
        if number >= max(size, 10_000):
            return f"{number / size:,.1f}{suffix}"
    return f"{number:,.0f}"


def cap_amount(kind: CapKind, amount: Decimal) -> str:
    return dollars(amount) if kind is CapKind.USD else f"{amount:,.0f}"


def ratio(part: int | float | Decimal, whole: int | float | Decimal) -> float:
    return float(part) / float(whole) if whole else 0.0


def percent(share: float | Decimal | None) -> str:
    if share is None:
        return NOTHING
    if 0 < share < 0.005:
        return "<1%"
    return f"{share:,.1%}" if share != 1 and round(share, 2) == 1 else f"{share:,.0%}"


def clip(words: str, length: int = 300) -> str:
    return wording.short(words, length)


def duration(ns: int | float) -> str:
    ns = max(ns, 0)
    if ns < SECOND_NS:
        return f"{ns / 1e6:.0f} ms"
    if ns < MINUTE_NS:
        return f"{ns / SECOND_NS:.1f} s"
    if ns < HOUR_NS:
        return f"{ns // MINUTE_NS:.0f} min {ns % MINUTE_NS // SECOND_NS:.0f} s"
    if ns < 2 * DAY_NS:
        return f"{ns // HOUR_NS:.0f} h {ns % HOUR_NS // MINUTE_NS:.0f} min"
    return f"{ns / DAY_NS:,.0f} days"


def utc(ns: int) -> datetime:
    return EPOCH + timedelta(microseconds=ns // 1000)


def moment(ns: int) -> str:
    return f"{utc(ns):%Y-%m-%d %H:%M:%S} UTC"


def day(ns: int) -> str:
    return f"{utc(ns).day} {utc(ns):%b}"


def ago(ns: int) -> str:
    age = time.time_ns() - ns
    if abs(age) < MINUTE_NS:
        return "just now"
    if 0 < age < HOUR_NS:
        return f"{age // MINUTE_NS} min ago"
    if 0 < age < DAY_NS:
        return f"{age // HOUR_NS} h ago"
    return f"{day(ns)}, {utc(ns):%H:%M}" if abs(age) < 300 * DAY_NS else f"{day(ns)} {utc(ns):%Y}"


def words(name: str) -> str:
    """`hidden_gap` as "Hidden gap"."""
    return name.replace("_", " ").capitalize()
