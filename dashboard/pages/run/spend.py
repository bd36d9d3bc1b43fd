"""Who spent the shared cap, and when."""

from bisect import bisect_right
from decimal import Decimal

from dash import html
from dash.development.base_component import Component

from dashboard import text
from dashboard.components import charts
from dashboard.components.basics import attributes, card, link, mark
from dashboard.components.controls import parameter_switch
from dashboard.components.spend import cap_gauge, cap_legend, cap_name
from dashboard.components.tables import Column, Row, paged, table
from dashboard.run_view import RunView, weight
from dashboard.units import UNITS
from fanout.report import Cap, CapKind, Spend
from fanout.spend import total

MOST_SPENDERS = 8
PROBES = 24


def _unit(view: RunView) -> CapKind:
    """What the reader asks for, else the unit whose cap is fuller, else dollars if anything has a price."""
    caps = [cap for cap in view.run.caps if cap.kind in UNITS]
    fullest = max(caps, key=lambda cap: text.ratio(cap.used, cap.limit)).kind if caps else CapKind.USD
    return CapKind(view.at.choice("unit", UNITS, fullest if view.run.spend.usd else CapKind.TOKENS))


def _cap(view: RunView, unit: CapKind) -> Cap | None:
    return next((cap for cap in view.run.caps if cap.kind is unit), None)


def _amount(spend: Spend, unit: CapKind) -> Decimal:
    return spend.usd if unit is CapKind.USD else Decimal(spend.tokens)


def _written(spend: Spend, unit: CapKind) -> str:
    return text.cost(spend) if unit is CapKind.USD else f"{spend.tokens:,}"


def against_caps(view: RunView) -> Component:
    run = view.run
    gauges = [
        cap_gauge(cap, html.Strong(cap_name(cap.kind) + (" (default)" * cap.is_default)), run.spend.unpriced_calls)
        for cap in run.caps
    ]
    no_cap = "No cap is set. Tag the lead with fanout.cap.usd or fanout.cap.tokens, or set a default cap."
    unpriced = text.count(run.spend.unpriced_calls, "call") + " with no price or no usage: "
    unpriced += text.listed(run.unpriced_models)
    return card(
        "Spend against the cap",
        html.Div(gauges, className="gauges") if gauges else None,
        html.P(unpriced, className="callout warn icon-info") if run.spend.unpriced_calls else None,
        about=None if gauges else no_cap,
        aside=cap_legend() if gauges else None,
    )


def by_spender(view: RunView) -> Component:
    unit = _unit(view)
    cap = _cap(view, unit)
    return card(
        "Who spent it",
        _spenders(view, unit),
        about="Own spend, and its share of the " + (f"cap of {text.cap_amount(unit, cap.limit)}" if cap else "run"),
        aside=parameter_switch(view.at, "unit", UNITS, unit),
        width="half" if view.run.curve else "",
    )


def _spenders(view: RunView, unit: CapKind) -> Component:
    run, cap = view.run, _cap(view, unit)
    ranked = sorted(run.workers, key=lambda worker: _amount(worker.spend, unit), reverse=True)
    named = ranked if len(ranked) <= MOST_SPENDERS + 1 else ranked[:MOST_SPENDERS]
    rows = [(view.worker_link(worker), worker.spend, "workers-fill") for worker in named]
    if others := ranked[len(named) :]:
        rest = total(worker.spend for worker in others)
        everyone = f"{view.at.having(order='spend', workers_page=None)}#workers"
        rows.append((link(text.count(len(others), "other worker"), everyone), rest, ""))
    rows.append((html.Span("Lead"), run.lead_spend, "lead-fill"))
    if run.gate_spend != Spend():
        rows.append((html.Span("Gates"), run.gate_spend, "gates-fill"))
    whole = cap.limit if cap else _amount(run.spend, unit)
    longest = max(_amount(spend, unit) for _, spend, colour in rows if colour)  # a sum of many would dwarf the rest
    cells: list[Component] = []
    for name, spend, colour in rows:
        amount = _amount(spend, unit)
        share = html.Small(text.percent(text.ratio(amount, whole)) if amount else text.NOTHING)
        bar = charts.bar([(colour, amount)], longest) if colour else html.Span()
        cells += [name, bar, html.Span(_written(spend, unit)), share]
    return html.Div(cells, className="ranking")


def over_time(view: RunView) -> Component | None:
    run, unit = view.run, _unit(view)
    if not run.curve:
        return None
    cap = _cap(view, unit)
    points = [(ms * 10**6, usd if unit is CapKind.USD else Decimal(tokens)) for ms, tokens, usd in run.curve]
    length = max(view.length_ns, points[-1][0], 1)
    top = _round_up(max(points[-1][1], cap.limit if cap else Decimal(0)) * Decimal("1.1"))
    marks = [charts.steps(points, length, top)]
    if view.broke_at_ns is not None:
        left = charts.position(view.broke_at_ns - run.start_ns, length)
        marks.append(html.Div(className="after-cap", style={"left": left}))
    if cap:
        label = f"Cap {text.cap_amount(unit, cap.limit)}"
        marks.append(html.Div(label, className="cap-line", style={"bottom": charts.position(cap.limit, top)}))
    for step in range(1, PROBES + 1):
        until = length * step // PROBES
        reached = bisect_right(points, until, key=lambda point: point[0])
        so_far = text.cap_amount(unit, points[reached - 1][1] if reached else Decimal(0))
        marks.append(html.Div(className="probe", **attributes(aria_label=f"{so_far} by {text.duration(until)}")))
    write = text.dollars if unit is CapKind.USD else text.compact
    return card(
        "Spend over time",
        charts.plot(
            marks, [write(level).removesuffix(".00") for level in (top, top / 2, Decimal(0))], charts.time_axis(length)
        ),
        _break(view, unit),
        about=f"{UNITS[unit]} so far, each call counted when it ends",
        width="half",
    )


def _round_up(amount: Decimal) -> Decimal:
    """The next round number, for the top of an axis."""
    step = Decimal(10) ** amount.adjusted() / 5
    return (amount // step + 1) * step if amount else Decimal(2)


def _break(view: RunView, unit: CapKind) -> Component | None:
    run = view.run
    if view.broke_at_ns is None:
        return None
    first = next(cap for cap in run.caps if cap.broke_at_ns == view.broke_at_ns)
    when = text.duration(view.broke_at_ns - run.start_ns)
    sentence = f"The cap on {cap_name(first.kind).lower()} broke at {when}."
    if run.after_cap and run.after_cap.turns:
        spent = _written(run.after_cap, unit) + (" tokens" if unit is CapKind.TOKENS else "")
        sentence += f" {text.count(run.after_cap.turns, 'call')} started after that: {spent}."
    late = view.worker_links([worker.id for worker in run.workers if worker.after_cap])
    links = html.Small(["Worked on after it", *late], className="line") if late else None
    return html.Div(html.Div([sentence, links]), className="callout bad icon-alert")


def by_model(view: RunView) -> Component | None:
    if not view.run.models:
        return None
    ranked = sorted(view.run.models.items(), key=lambda item: weight(item[1]), reverse=True)
    shown, pager = paged(ranked, view.at, "models_page", 10)
    columns = [
        Column("Model", "main"),
        Column("Calls", "number"),
        *(Column(name, "number extra") for name in ("Input tokens", "Read from cache", "Output tokens")),
        Column("Spend", "number"),
    ]
    rows = [
        Row(
            [
                text.clip(model),
                *(f"{n:,}" for n in (spend.turns, spend.input_tokens, spend.cache_read_tokens, spend.output_tokens)),
                mark("warning", text.cost(spend)) if spend.unpriced_calls else text.cost(spend),
            ]
        )
        for model, spend in shown
    ]
    return card("Models", table(columns, rows), pager)
