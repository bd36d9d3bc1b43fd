"""The time range, service and environment that an address asks for."""

import time
from datetime import UTC, datetime, timedelta

from dash import html
from dash.development.base_component import Component

from dashboard import text
from dashboard.address import Address
from dashboard.components.controls import switch
from store.scope import Scope

ALL_TIME = "all"
_AGES = {"1h": text.HOUR_NS, "24h": text.DAY_NS, "7d": 7 * text.DAY_NS, "30d": 30 * text.DAY_NS}
_SCOPE_PARAMETERS = ("since", "until", "service", "environment", "task")


def with_period(at: Address, default: str) -> Address:
    """The address with a `since` that makes sense, and no `until` that does not."""
    until = at.get("until") if _moment(at.get("until")) is not None else None
    since = at.get("since")
    if since != ALL_TIME and _moment(since) is None:
        since = ALL_TIME if until else default
    return at.having(since=since, until=until)


def scope_of(at: Address) -> Scope:
    since_ns, until_ns = _moment(at.get("since")), _moment(at.get("until"))
    return Scope(since_ns, until_ns, at.get("service"), at.get("environment"), at.get("task"))


def in_scope(at: Address, path: str) -> Address:
    """Another page about the same runs."""
    return at.to(path, **{name: at.get(name) for name in _SCOPE_PARAMETERS})


def between(at: Address, since_ns: int, until_ns: int) -> Address:
    """The part of the address's period that lies between two moments."""
    scope = scope_of(at)
    since = _iso(since_ns) if scope.since_ns is None or since_ns > scope.since_ns else at.get("since")
    until = _iso(until_ns) if scope.until_ns is None or until_ns < scope.until_ns else at.get("until")
    return at.having(since=since, until=until)


def on_day(at: Address, day: str) -> Address:
    start_ns = _moment(day) or 0
    return between(at, start_ns, start_ns + text.DAY_NS)


def period_switch(at: Address) -> Component:
    options = {text.words(age): at.having(since=age, until=None, page=None) for age in [*_AGES, ALL_TIME]}
    chosen = text.words(at.get("since") or ALL_TIME)
    if at.get("until") or chosen not in options:
        scope = scope_of(at)
        ends = [("From", scope.since_ns), ("until", scope.until_ns)]
        chosen = " ".join(f"{word} {text.day(ns)} {text.utc(ns):%H:%M}" for word, ns in ends if ns is not None)
        options[chosen] = at
    return switch("Period", options, chosen)


def all_time_button(at: Address) -> Component:
    return html.A("Show every run", href=str(at.to(at.path, since=ALL_TIME)), className="button")


def _iso(ns: int) -> str:
    return f"{text.utc(ns):%Y-%m-%dT%H:%MZ}"


def _moment(written: str | None) -> int | None:
    if written in _AGES:
        return time.time_ns() - _AGES[written]
    try:
        moment = datetime.fromisoformat(written or "")
    except ValueError:
        return None
    ns = (moment.replace(tzinfo=moment.tzinfo or UTC) - text.EPOCH) // timedelta(microseconds=1) * 1000
    return min(max(ns, 0), 2**63 - 1)
