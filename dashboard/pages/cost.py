"""What outcomes cost, where spend was wasted, and whether fanning out pays."""

from dash import html
from dash.development.base_component import Component

from dashboard import period, text
from dashboard.address import Address
from dashboard.components import charts
from dashboard.components.basics import card, empty, figure, figures, heading, link, muted
from dashboard.components.controls import parameter_switch, toolbar
from dashboard.components.filters import scope_selects
from dashboard.components.tables import Cell, Column, Row, paged, table, two_lines
from dashboard.context import Context
from dashboard.page import Node, Page
from dashboard.pages import setup
from dashboard.units import UNITS, Unit, unpriced_waste
from fanout.cost import Cost
from fanout.report import LOST_STATES, Verdict
from store.cost_sums import Grouping
from store.costs import Comparison, CostAudit, WorkerOrder
from store.scope import Scope

GROUPS_A_PAGE = 20
MOST_GROUPS = 1000
_GROUPINGS: dict[str, Grouping] = {"task": "task", "service": "service", "model": "model", "day": "day"}
_RANKINGS = {"waste": "Waste", "refusals": "Refusal rate"}


def render(context: Context, at: Address) -> Page:
    if first_steps := setup.first_steps(context, at, "Cost"):
        return first_steps
    at = period.with_period(at, "30d")
    scope = period.scope_of(at)
    by = _GROUPINGS[at.choice("by", _GROUPINGS, "task")]
    audit = context.store.costs.audit(scope, by, context.hourly_rate, MOST_GROUPS)
    unit = Unit.chosen(at, audit.total)
    units = parameter_switch(at, "unit", UNITS, unit.name)
    top = heading("Cost", aside=toolbar(*scope_selects(context, at), period.period_switch(at), units))
    if not audit.total.runs:
        nothing = empty("No runs in this period", "The store holds others.", period.all_time_button(at))
        return Page("Cost", [top, nothing, *[None] * 6])
    regions = [
        top,
        _figures(audit.total, unit, period.in_scope(at, "/runs")),
        _gate_advice(audit.total, at),
        _unpriced(context, scope, audit.total) if unit.name == "usd" else None,
        _groups(audit, by, unit, at),
        _waste(audit.total, unit, period.in_scope(at, "/runs")),
        _comparisons(context.store.costs.comparisons(scope), unit, at),
        _workers(context, scope, unit, at),
    ]
    return Page("Cost", regions)


def _figures(total: Cost, unit: Unit, runs: Address) -> Component:
    def per(label: str, outcome: str, note: str, to: Address) -> Component:
        return figure(label, unit.headline(total, "{}_per_" + outcome, total.fanout_unpriced_calls), note, to)

    verified = runs.having(verdict=Verdict.VERIFIED)
    reviews = f", and {total.review_minutes:,.0f} min of review" if total.review_minutes else ""
    return figures(
        [
            per("Per verified outcome", "verified_outcome", text.count(total.verified_runs, "verified run"), verified),
            per(
                "Per claimed success",
                "claimed_success",
                f"{total.claimed_success_runs:,} claimed, {total.hidden_gap_runs:,} hid a gap",
                runs.having(claimed="yes"),
            ),
            per("Per verified slice", "verified_slice", text.count(total.verified_slices, "slice"), runs)
            if total.gated_runs
            else per("Per run with no gap found", "no_gap_run", text.count(total.no_gap_runs, "run"), runs),
            figure(
                "Spend",
                unit.headline(total, "{}", total.unpriced_calls),
                text.count(total.runs, "run") + reviews,
                runs.having(kind="all", sort=unit.name),
            ),
            figure(
                "Waste",
                unit.headline(total, "waste_{}", unpriced_waste(total)),
                f"{unit.share(total, 'waste')} of spend",
                runs.having(waste="any"),
            ),
        ]
    )


def _gate_advice(total: Cost, at: Address) -> Component | None:
    if total.gated_runs:
        return None
    advice: list[Node] = [
        "No run here has a gate, so none can be verified. Check each worker's return, then set ",
        html.Code("fanout.gate.answer"),
        " and ",
        html.Code("fanout.merged"),
        " on its span. ",
        link("See how", f"{at.to('/setup', sender='tags')}#switch-tracing-on"),
    ]
    return html.Div(html.P(advice), className="callout live icon-info")


def _unpriced(context: Context, scope: Scope, total: Cost) -> Component | None:
    if not total.unpriced_calls:
        return None
    models = text.listed(list(context.store.costs.unpriced_models(scope)))
    sentence = f"Dollars are a floor: {text.count(total.unpriced_calls, 'call')} with no price or no usage ({models})."
    return html.P(sentence, className="callout warn icon-info")


def _groups(audit: CostAudit, by: Grouping, unit: Unit, at: Address) -> Component:
    last_measure = "verified_slice" if audit.total.gated_runs else "no_gap_run"
    columns = [
        Column(text.words(by), "main"),
        Column("Per verified outcome", "number"),
        Column("", "meter extra"),
        Column("Per claimed success", "number"),
        Column("Per verified slice" if audit.total.gated_runs else "Per run with no gap found", "number extra"),
        *(Column(name, "number extra") for name in ("Runs", "Verified", "Hid\N{NO-BREAK SPACE}a gap")),
        Column("Spend", "number"),
        Column("Waste", "number"),
    ]
    dearest = max((float(unit.of(group, "{}_per_verified_outcome") or 0) for group in audit.groups), default=0)

    def cells(name: Cell, cost: Cost) -> list[Cell]:
        outcome = unit.of(cost, "{}_per_verified_outcome")
        return [
            name,
            unit.write(cost, "{}_per_verified_outcome", cost.fanout_unpriced_calls),
            charts.bar([("workers-fill", outcome)], dearest) if outcome and cost.key is not None else None,
            unit.write(cost, "{}_per_claimed_success", cost.fanout_unpriced_calls),
            unit.write(cost, "{}_per_" + last_measure, cost.fanout_unpriced_calls),
            *(f"{number:,}" for number in (cost.runs, cost.verified_runs, cost.hidden_gap_runs)),
            unit.write(cost, "{}", cost.unpriced_calls),
            unit.write(cost, "waste_{}", unpriced_waste(cost)),
        ]

    shown, pager = paged(audit.groups[::-1] if by == "day" else audit.groups, at, "page", GROUPS_A_PAGE)
    rows = [Row(cells(_group_link(group.key, by, at), group)) for group in shown]
    csv = period.in_scope(at, "/api/v1/cost.csv").having(by=by)
    csv = csv.having(since=None) if csv.get("since") == period.ALL_TIME else csv
    download = html.A("CSV", href=str(csv), download=f"cost-by-{by}.csv", className="button icon-download")
    return card(
        "Cost per outcome",
        table(columns, [*rows, Row(cells("Total", audit.total), "total")]),
        muted("A run counts under each model that it used, with that model's spend.") if by == "model" else None,
        muted(f"{audit.omitted_groups:,} more are in the total and the CSV.") if audit.omitted_groups else None,
        pager,
        about="All that fan-outs spent, failures and review time included, divided by what they delivered",
        aside=toolbar(parameter_switch(at, "by", {name: text.words(name) for name in _GROUPINGS}, by), download),
    )


def _group_link(key: str | None, by: Grouping, at: Address) -> Cell:
    runs = period.in_scope(at, "/runs").having(kind="all")
    if not key:
        return f"No {by} name"
    return link(key, period.on_day(runs, key) if by == "day" else runs.having(**{by: key}))


def _waste(total: Cost, unit: Unit, runs: Address) -> Component:
    causes = {cause.value: link(text.words(cause), runs.having(waste=cause)) for cause in LOST_STATES}
    causes["after_cap"] = link("After the cap", runs.having(waste="after_cap", kind="all"))
    amounts = {cause: unit.of(total, cause + "_{}") or 0 for cause in causes}
    cells: list[Component] = []
    for cause, amount in amounts.items():
        cells += [
            causes[cause],
            charts.bar([("workers-fill", amount)], max(map(float, amounts.values()))),
            html.Span(unit.write(total, cause + "_{}", unpriced_waste(total, cause))),
            html.Small(unit.share(total, cause)),
        ]
    return card(
        "Waste by cause",
        html.Div(cells, className="ranking roomy"),
        muted("Spend after the cap may also count under another cause."),
        about="Results never merged, and their share of all spend",
        width="narrow",
    )


def _comparisons(comparisons: list[Comparison], unit: Unit, at: Address) -> Component:
    columns = [Column("Task", "main"), *(Column(name, "number") for name in ("Fan-out", "Single agent", "Tokens"))]
    runs = period.in_scope(at, "/runs").having(kind="all")
    rows = [
        Row(
            [
                link(pair.task, runs.having(task=pair.task)),
                two_lines(
                    unit.write(pair, "fanout_{}_per_run", pair.unpriced_calls), text.count(pair.fanout_runs, "run")
                ),
                two_lines(
                    unit.write(pair, "single_{}_per_run", pair.unpriced_calls), text.count(pair.single_runs, "run")
                ),
                html.Strong(text.NOTHING if pair.token_multiple is None else f"{pair.token_multiple:,.1f}\u00d7"),
            ]
        )
        for pair in comparisons
    ]
    nothing = empty(
        "Nothing to compare", "Run a task both ways, under one fanout.task, to see whether fanning out pays."
    )
    return card(
        "Fan-out against single agent",
        table(columns, rows) if rows else nothing,
        about="Per run of the same task, and the multiple of tokens",
        width="wide",
    )


def _workers(context: Context, scope: Scope, unit: Unit, at: Address) -> Component | None:
    ranking = at.choice("rank", _RANKINGS, "waste")
    by_waste: WorkerOrder = "waste_usd" if unit.name == "usd" else "waste_tokens"
    workers = context.store.costs.workers(scope, by_waste if ranking == "waste" else "refusal_rate", 10)
    if not workers:
        return None
    columns = [
        Column("Worker", "main"),
        *(Column(name, "number extra") for name in ("Attempts", "Refused")),
        Column("Refusal rate", "number"),
        *(Column(name, "number extra") for name in ("Lost", "Spend")),
        Column("Waste", "number"),
    ]
    runs = period.in_scope(at, "/runs")
    rows = [
        Row(
            [
                two_lines(link(worker.name, runs.having(q=worker.name, service=worker.service)), worker.service),
                f"{worker.attempts:,}",
                f"{worker.refused:,}",
                text.percent(worker.refusal_rate),
                f"{worker.lost:,}",
                unit.write(worker, "{}", worker.unpriced_calls),
                unit.write(worker, "waste_{}", worker.unpriced_calls if worker.lost else 0),
            ]
        )
        for worker in workers
    ]
    return card(
        "Workers",
        table(columns, rows),
        about="By name, the worst ten",
        aside=parameter_switch(at, "rank", _RANKINGS, ranking),
    )
