"""Cards, badges and other small parts."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from dash import html
from dash.development.base_component import Component

from dashboard import text
from dashboard.address import Address
from dashboard.page import Node

# A status's colour and icon. Its word is always shown too.
_LOOKS = {
    "bad icon-alert": ["hidden_gap", "critical", "confirmed", "firing", "missed"],
    "bad icon-block": ["refused", "refuse"],
    "bad icon-unread": ["unread"],
    "bad icon-dropped": ["dropped", "never_ran"],
    "warn icon-cross": ["failed", "error", "audit_error"],
    "warn icon-half": ["partial", "disclosed", "incomplete"],
    "warn icon-info": ["warning", "twice"],
    "warn icon-retry": ["retry"],
    "good icon-check": ["verified", "merged", "pass", "covered", "resolved", "delivered"],
    "live icon-clock": ["running", "working", "pending"],
    "live icon-pause": ["paused"],
    "plain icon-ring": ["unverified", "returned"],
}
_LOOK_OF = {status: look for look, statuses in _LOOKS.items() for status in statuses}


def look(status: str) -> str:
    return _LOOK_OF.get(status, "plain icon-dot")


def tone(status: str) -> str:
    return look(status).split()[0]


def attributes(**values: str | None) -> dict[str, Any]:
    """ARIA and data attributes, whose names are no Python keywords."""
    return {name.replace("_", "-"): value for name, value in values.items() if value is not None}


def badge(status: str, label: str | None = None) -> Component:
    solid = " solid" if status == "hidden_gap" else ""
    return html.Span(label or text.words(status), className=f"badge {look(status)}{solid}")


def mark(status: str, label: str | None = None) -> Component:
    """A quieter badge, for table cells."""
    return html.Span(label or text.words(status), className=f"mark {look(status)}")


def link(label: str, to: Address | str, style: str | None = None) -> Component:
    return html.A(text.clip(label) or "(unnamed)", href=str(to), className=style)


def muted(words: str) -> Component:
    return html.P(words, className="muted")


def when(ns: int) -> Component:
    return html.Time(text.ago(ns), title=text.moment(ns))


def heading(title: str, about: Node | list[Node] = None, aside: Node = None) -> Component:
    titles = html.Div([html.H1(text.clip(title, 200)), html.P(about, className="muted") if about else None])
    return html.Div([titles, aside], className="heading")


def crumbs(*steps: tuple[str, Address]) -> Component:
    links = [link(label, to) for label, to in steps]
    return html.Nav(links, className="crumbs", **attributes(aria_label="Breadcrumb"))


def card(title: str, *body: Node, about: str | None = None, aside: Node = None, width: str = "") -> Component:
    """`width` is "half", "wide" or "narrow"; the whole row by default. A link can point at `#its-title`."""
    header = html.Header([html.H2(title), muted(about) if about else None, aside])
    anchor = title.lower().replace(" ", "-")
    parts = [part for part in body if part is not None]
    return html.Section([header, *parts], className=f"card {width}", id=anchor, disable_n_clicks=True)


def empty(title: str, advice: str, action: Node = None) -> Component:
    return html.Div([html.H2(title), muted(advice), action], className="empty")


def facts(pairs: Mapping[str, Node], style: str = "facts") -> Component:
    """Names and values; a value of None is left out."""
    terms = [(html.Dt(name), html.Dd(value)) for name, value in pairs.items() if value is not None]
    return html.Dl([part for term in terms for part in term], className=style)


def chips(items: Sequence[str], most: int = 40) -> Component:
    shown = [html.Code(text.clip(item, 120)) for item in items[:most]]
    rest = f"and {len(items) - most:,} more" if len(items) > most else None
    return html.Div([*shown, rest] if items else "None", className="chips")


def figure(
    label: str, value: str | Sequence[Node], note: Node | list[Node] = None, to: Address | None = None, style: str = ""
) -> Component:
    parts = [html.Span(label), html.Strong(value), html.Small(note)]
    if to is None:
        return html.Div(parts, className=f"figure {style}")
    return html.A(parts, href=str(to), className=f"figure {style}")


def figures(items: Iterable[Component]) -> Component:
    return html.Div(list(items), className="figures")
