"""One worker: what it was asked, what it returned, who judged it, what it spent, and its spans."""

import polars as pl
from dash import html
from dash.development.base_component import Component

from dashboard import text
from dashboard.components.basics import badge, card, chips, crumbs, facts, link, mark, muted, tone
from dashboard.components.controls import switch
from dashboard.components.tables import Column, Row, paged, table
from dashboard.context import Context
from dashboard.page import Node, Page
from dashboard.pages.spans import explorer
from dashboard.run_view import RunView, weight
from fanout.report import LOST_STATES, Contract, Spend, Vote, Worker
from fanout.views import contract_change, subtree_models, subtree_spend

MOST_SPANS = 10_000
MOST_CHECKED = 30
NEARBY_ATTEMPTS = 5
ROWS_A_PAGE = 10


def render(context: Context, view: RunView, worker: Worker) -> Page:
    title = text.clip(view.title(worker), 120)
    regions = [
        crumbs(("Runs", view.at.to("/runs")), (view.run.name, view.home), (title, view.to_worker(worker))),
        _banner(view, worker, title),
        _contract(view, worker),
        _return(worker),
        _votes(view, worker),
        _spend(view, worker),
        _sub_workers(view, worker),
        *_spans(context, view, worker),
    ]
    return Page(title, regions)


def _banner(view: RunView, worker: Worker, title: str) -> Component:
    parent = view.workers.get(worker.parent_id or "")
    about: dict[str, Node] = {
        "Agent": text.clip(worker.name),
        "Dispatched by": view.worker_link(parent) if parent else link("The lead", view.home),
        "Depth": str(worker.depth),
        "Phase": worker.phase and text.clip(worker.phase),
        "Merged": {True: "Yes", False: "No", None: "Not recorded"}[worker.merged],
        "Started at": text.duration(worker.start_ns - view.run.start_ns),
        "Took": text.duration(worker.end_ns - worker.start_ns),
        "Spend": text.cost(worker.spend),
        "Worker id": html.Code(text.clip(worker.id), title=text.clip(worker.id, 1000)),
    }
    findings = [
        html.Li([html.Div(mark(finding.severity, text.words(finding.rule))), text.clip(finding.message, 600)])
        for finding in view.run.findings
        if worker.id in finding.workers
    ]
    basis = worker.basis + (" Inferred from the framework's spans." if worker.inferred else "")
    parts = [
        html.Div([badge(worker.state), _attempts(view, worker)], className="line"),
        html.Div([html.H1(title), muted(text.clip(basis, 600))]),
        html.P(text.clip(worker.error, 2000), className="callout warn icon-cross") if worker.error else None,
        html.Ul(findings[:ROWS_A_PAGE], className="rows findings") if findings else None,
        facts(about, "inline-facts"),
    ]
    is_made_up_for = worker.state in LOST_STATES and not view.is_missing(worker)
    return html.Section(parts, className=f"verdict {'plain' if is_made_up_for else tone(worker.state)}")


def _attempts(view: RunView, worker: Worker) -> Component | None:
    piece = view.slice_of.get(worker.id)
    if piece is None or len(piece.workers) < 2:
        return None
    nearby = [other for other in view.attempts(piece) if abs(other.attempt - worker.attempt) <= NEARBY_ATTEMPTS]
    options = {f"Attempt {other.attempt}": view.to_worker(other) for other in nearby}
    return switch("Attempt", options, f"Attempt {worker.attempt}")


def _contract(view: RunView, worker: Worker) -> Component:
    contract = worker.contract
    if contract is None:
        task = html.Blockquote(worker.task, className="quote") if worker.task else None
        advice = muted("It has no contract. The fanout.contract tags state its objective, returns, tools and boundary.")
        return card("Contract", task, advice, width="half")
    lists = {"Returns": contract.returns, "Tools": contract.tools, "Boundary": contract.boundary}
    terms: dict[str, Node] = {
        "Slice": contract.id and text.clip(contract.id),
        "Objective": text.clip(contract.objective or worker.task or "Not stated", 4000),
        **{name: "Not stated" if items is None else chips(items) for name, items in lists.items()},
        "Optional": "The answer is whole without it" if contract.optional else None,
    }
    return card("Contract", facts(terms), *_changes(view, worker, contract), width="half")


def _changes(view: RunView, worker: Worker, contract: Contract) -> list[Component]:
    piece = view.slice_of.get(worker.id)
    first = view.attempts(piece)[0] if piece else worker
    if first is worker or first.contract is None:
        return []
    changes: dict[str, Node] = {}
    for name, (added, removed) in contract_change(first.contract, contract).items():
        edits = [(html.Ins, "Added", added), (html.Del, "Removed", removed)]
        changes[text.words(name)] = html.Div(
            [element(f"{verb}: {text.listed(items, 20)}") for element, verb, items in edits if items], className="edits"
        )
    return [html.H3("Against the first attempt"), facts(changes) if changes else muted("The retry changed nothing.")]


def _return(worker: Worker) -> Component:
    contract = worker.contract or Contract()
    terms: dict[str, Node] = {
        "Fields": _against(contract.returns, worker.returned, "missing"),
        "Covered": _against(contract.boundary, worker.covered, "not covered"),
        "Size": None if worker.result_bytes is None else text.count(worker.result_bytes, "byte"),
    }
    if not any(term is not None for term in terms.values()):
        return card(
            "Return", muted("Tag it with fanout.returned and fanout.covered to check its return."), width="half"
        )
    return card("Return", facts(terms), about="Against its contract", width="half")


def _against(contracted: list[str] | None, delivered: list[str] | None, lacking: str) -> Node:
    if delivered is None:
        return "Not recorded" if contracted else None
    asked, got = ({item.casefold(): text.clip(item, 80) for item in items} for items in (contracted or [], delivered))
    items = [
        *(("missed", f"{asked[item]} · {lacking}") for item in asked if item not in got),
        *(("covered", asked[item]) for item in asked if item in got),
        *(("extra", f"{got[item]} · not asked for") for item in got if item not in asked),
    ]
    rest = f"and {len(items) - MOST_CHECKED:,} more" if len(items) > MOST_CHECKED else None
    return html.Div([*(badge(*item) for item in items[:MOST_CHECKED]), rest] if items else "None", className="chips")


def _votes(view: RunView, worker: Worker) -> Component:
    if not worker.votes:
        return card("Gate", muted("No gate judged it, so its result cannot be verified."))
    shown, pager = paged(worker.votes, view.at, "votes_page", ROWS_A_PAGE)
    columns = [Column("Vote"), Column("Voter"), Column("On"), Column("Reason", "prose"), Column("Confidence", "number")]
    answer = badge(worker.gate_answer) if worker.gate_answer else None
    return card("Gate", table(columns, [_vote(view, vote) for vote in shown]), pager, aside=answer)


def _vote(view: RunView, vote: Vote) -> Row:
    return Row(
        [
            mark(vote.answer),
            link(vote.voter or "gate", f"{view.at.having(span=vote.span, spans_page=None)}#span"),
            text.clip(vote.subject or "The return"),
            text.clip(vote.reason or text.NOTHING, 2000),
            text.percent(vote.confidence),
        ]
    )


def _spend(view: RunView, worker: Worker) -> Component:
    subtree = subtree_models(view.run, worker.id)

    def cells(spend: Spend) -> list[str]:
        return [f"{spend.turns:,}", f"{spend.tokens:,}", text.cost(spend)]

    ranked = sorted(subtree, key=lambda model: weight(subtree[model]), reverse=True)
    shown, pager = paged(ranked, view.at, "models_page", ROWS_A_PAGE)
    rows = [
        Row([text.clip(model), *cells(worker.models.get(model, Spend())), *cells(subtree[model])]) for model in shown
    ]
    rows.append(Row(["Total", *cells(worker.spend), *cells(subtree_spend(view.run)[worker.id])], "total"))
    measures = [("calls", "number extra"), ("tokens", "number extra"), ("spend", "number")]
    columns = [Column(f"{whose} {name}", style) for whose in ("Own", "Subtree") for name, style in measures]
    return card("Spend by model", table([Column("Model", "main"), *columns], rows), pager)


def _sub_workers(view: RunView, worker: Worker) -> Component | None:
    children = [other for other in view.run.workers if other.parent_id == worker.id]
    if not children:
        return None
    children.sort(key=lambda child: child.state not in LOST_STATES)
    shown, pager = paged(children, view.at, "workers_page", ROWS_A_PAGE)
    rows = [Row([view.worker_link(child), badge(child.state), text.cost(child.spend)]) for child in shown]
    columns = [Column("Worker", "main"), Column("State"), Column("Spend", "number")]
    return card("Sub-workers", table(columns, rows), pager)


def _spans(context: Context, view: RunView, worker: Worker) -> list[Component | None]:
    others = [span for other in view.run.workers if other is not worker for span in other.spans]
    own = context.store.spans.under(worker.spans, stop_at=others, limit=MOST_SPANS)
    votes = context.store.spans.get([vote.span for vote in worker.votes])
    spans = (
        pl.concat([own, votes])
        .unique(["trace_id", "span_id"], maintain_order=True)
        .sort("start_ns", maintain_order=True)
    )
    traces = {span.partition(":")[0] for span in worker.spans}
    is_apart = view.run.lead_span is not None and view.run.lead_span.partition(":")[0] not in traces
    about = text.count(len(spans), "span") + (", in a trace apart from the lead's" if is_apart else "")
    return explorer(context, view, spans, about + ("; the run's spans have the rest" if len(own) >= MOST_SPANS else ""))
