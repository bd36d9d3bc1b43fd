"""A cap and its use."""

from dash import html
from dash.development.base_component import Component

from dashboard import text
from dashboard.components import charts
from dashboard.components.basics import mark
from fanout.report import Cap, CapKind


def cap_name(kind: CapKind) -> str:
    return "Dollars" if kind is CapKind.USD else text.words(kind)


def cap_legend() -> Component:
    return charts.legend(charts.key(f"{who}-fill", text.words(who)) for who in ("lead", "gates", "workers"))


def cap_gauge(cap: Cap, title: Component | str, unpriced: int, *, names_unit: bool = False) -> Component:
    """Use against the limit, split by who used it."""
    used = text.dollars(cap.used, unpriced) if cap.kind is CapKind.USD else text.cap_amount(cap.kind, cap.used)
    amounts = f"{used} of {text.cap_amount(cap.kind, cap.limit)}"
    if names_unit and cap.kind is not CapKind.USD:
        amounts += f" {cap_name(cap.kind).lower()}"
    if cap.used > cap.limit:
        reading = mark("critical", f"{amounts}, over the cap")
    elif unpriced and cap.kind is CapKind.USD:
        reading = mark("warning", amounts)
    else:
        reading = html.Span(f"{amounts} · {text.percent(text.ratio(cap.used, cap.limit))}")
    parts = {"lead": cap.lead, "gates": cap.gates, "workers": cap.workers}
    bar = charts.bar([(f"{who}-fill", amount) for who, amount in parts.items()], max(cap.used, cap.limit), cap.limit)
    split = ", ".join(f"{who} {text.cap_amount(cap.kind, amount)}" for who, amount in parts.items())
    return html.Div([html.Div([title, reading], className="line"), bar], className="gauge", title=split)
