"""The list of runs. The store filters, sorts and pages it."""

from typing import Any

from dash import html
from dash.development.base_component import Component

from dashboard import period, text
from dashboard.address import Address
from dashboard.components import charts
from dashboard.components.basics import attributes, badge, empty, heading, link, look, mark, when
from dashboard.components.controls import parameter_switch, search, select, toolbar
from dashboard.components.tables import Cell, Column, Row, page_number, pager, table, two_lines
from dashboard.context import Context
from dashboard.page import Page
from dashboard.pages import setup
from dashboard.run_view import run_status
from fanout.report import LOST_STATES, Rule, Verdict
from store.runs import RunFilter, Sort

RUNS_A_PAGE = 25
_KINDS = {"fanouts": "Fan-outs", "all": "With single-agent runs"}
_REVIEWED = {"yes": "Reviewed", "no": "Not reviewed"}
_WASTE = {
    "any": "Any waste",
    **{state.value: f"Waste: {state}" for state in LOST_STATES},
    "after_cap": "Spent after cap",
}
_CLAIMED = {"yes": "Claimed success", "no": "Claimed no success"}
_VERDICT_ORDER = [Verdict.HIDDEN_GAP, Verdict.RUNNING, Verdict.FAILED, Verdict.PARTIAL, Verdict.INCOMPLETE]
_FILTERS = ("verdict", "rule", "service", "environment", "task", "model", "reviewed", "claimed", "waste", "q", "until")


def render(context: Context, at: Address) -> Page:
    if first_steps := setup.first_steps(context, at, "Runs"):
        return first_steps
    at = period.with_period(at, period.ALL_TIME)
    only = _filter(at)
    counts = context.store.runs.verdict_counts(only)
    total = sum(number for verdict, number in counts.items() if not only.verdicts or verdict in only.verdicts)
    kinds = parameter_switch(at, "kind", _KINDS, "fanouts" if only.fanouts_only else "all")
    regions = [
        heading("Runs", aside=toolbar(kinds, period.period_switch(at))),
        _controls(context, at),
        _verdict_tabs(at, counts, only),
        _list(context, at, only, total) if total else _nothing(at, only),
    ]
    return Page("Runs", regions)


def _filter(at: Address) -> RunFilter:
    scope, verdict = period.scope_of(at), at.choice("verdict", list(Verdict), "")
    yes_or_no = {"yes": True, "no": False}
    return RunFilter(
        verdicts=[verdict] if verdict else [],
        rule=at.get("rule"),
        service=scope.service,
        environment=scope.environment,
        task=scope.task,
        model=at.get("model"),
        since_ns=scope.since_ns,
        until_ns=scope.until_ns,
        reviewed=yes_or_no.get(at.get("reviewed") or ""),
        claimed_success=yes_or_no.get(at.get("claimed") or ""),
        waste=at.choice("waste", _WASTE, "") or None,
        q=at.get("q"),
        fanouts_only=at.get("kind") != "all" and verdict != Verdict.SINGLE,
    )


def _controls(context: Context, at: Address) -> Component:
    facets = context.store.runs.facets()
    return toolbar(
        search(at, "q", "Search id, name or worker"),
        select(at, "service", facets.services, "Service"),
        select(at, "environment", facets.environments, "Environment")
        if facets.environments or at.get("environment")
        else None,
        select(at, "task", facets.tasks, "Task"),
        select(at, "model", facets.models, "Model"),
        select(at, "rule", {rule.value: text.words(rule) for rule in Rule}, "Finding"),
        select(at, "reviewed", _REVIEWED, "Review"),
        select(at, "claimed", _CLAIMED, "Claim") if at.get("claimed") else None,
        select(at, "waste", _WASTE, "Waste") if at.get("waste") else None,
    )


def _verdict_tabs(at: Address, counts: dict[Verdict, int], only: RunFilter) -> Component:
    def tab(label: str, number: int, verdict: Verdict | None, style: str) -> Component:
        is_current = verdict in only.verdicts if verdict else not only.verdicts
        return html.A(
            [label, html.Strong(f"{number:,}")],
            href=str(at.having(verdict=verdict, page=None)),
            className=style,
            **attributes(aria_current="true" if is_current else None),
        )

    tabs = [tab("All", sum(counts.values()), None, "")]
    for verdict in dict.fromkeys([*_VERDICT_ORDER, *Verdict]):
        if verdict in counts or verdict in only.verdicts:
            tabs.append(tab(text.words(verdict), counts.get(verdict, 0), verdict, look(verdict)))
    return html.Nav(tabs, className="tabs", **attributes(aria_label="Verdict"))


def _nothing(at: Address, only: RunFilter) -> Component:
    everything = link("Show every run", at.to("/runs", kind="all"), "button")
    if only.fanouts_only and only.since_ns is None and not any(map(at.get, _FILTERS)):
        return empty("No fan-outs yet", "Every run so far has a single agent.", everything)
    return empty("No run matches", "Loosen a filter or widen the period.", everything)


def _list(context: Context, at: Address, only: RunFilter, total: int) -> Component:
    sort, descending = Sort(at.choice("sort", list(Sort), Sort.START)), at.get("order") != "ascending"
    page = page_number(at, "page", total, RUNS_A_PAGE)
    found = context.store.runs.page(
        only, sort=sort, descending=descending, limit=RUNS_A_PAGE, offset=(page - 1) * RUNS_A_PAGE
    )

    def sortable(title: str, by: Sort, style: str) -> Column:
        arrow = "" if by is not sort else " ↓" if descending else " ↑"
        to = at.having(sort=by, order="ascending" if by is sort and descending else None, page=None)
        current = attributes(aria_current="true" if by is sort else None)
        return Column(html.A((title + arrow).replace(" ", "\N{NO-BREAK SPACE}"), href=str(to), **current), style)

    columns = [
        Column("Verdict"),
        Column("Run", "main"),
        Column("Service", "extra"),
        sortable("Workers", Sort.WORKERS, "number extra"),
        sortable("Missing", Sort.MISSING, "number extra"),
        sortable("Tokens", Sort.TOKENS, "number extra spare"),
        sortable("Spend", Sort.USD, "number extra"),
        sortable("Of cap", Sort.CAP_SHARE, "number extra"),
        sortable("Took", Sort.DURATION, "number extra spare"),
        sortable("Started", Sort.START, "number"),
    ]
    reviews = context.store.reviews.statuses(found.rows["run_id"].to_list())
    rows = [_row(run, reviews.get(run["run_id"]), at) for run in found.rows.to_dicts()]
    return html.Section([table(columns, rows), pager(at, "page", page, total, RUNS_A_PAGE)], className="card runs")


def _row(run: dict[str, Any], review: str | None, at: Address) -> Row:
    name = html.A(
        text.clip(run["name"]) or "(unnamed)", href=str(at.to_run(run["run_id"])), title=text.clip(run["run_id"])
    )
    figures: list[Cell] = [
        f"{run['worker_count']:,}",
        html.Strong(f"{run['missing_slices']:,}") if run["missing_slices"] else text.NOTHING,
        text.compact(run["tokens"]),
        text.dollars(run["usd"], run["unpriced_calls"]),
    ]
    cells: list[Cell] = [
        two_lines(badge(run_status(run["verdict"], run["outcome"])), review and f"Review: {review.replace('_', ' ')}"),
        [
            name,
            html.Code(text.clip(run["run_id"], 80)),
            html.Small(text.clip(run["summary"]), title=text.clip(run["summary"])),
        ],
        two_lines(text.clip(run["service"], 80), run["task"]),
        *([text.NOTHING] * len(figures) if run["verdict"] == Verdict.AUDIT_ERROR else figures),
        _cap_share(run["cap_share"]),
        text.duration(run["end_ns"] - run["start_ns"]),
        when(run["start_ns"]),
    ]
    return Row(cells, "lost" if run["verdict"] == Verdict.HIDDEN_GAP else None)


def _cap_share(share: float | None) -> Cell:
    if share is None:
        return text.NOTHING
    if share > 1:
        return mark("critical", text.percent(share))
    return [text.percent(share), charts.bar([("workers-fill", share)], 1)]
