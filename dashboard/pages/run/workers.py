"""Every worker, the lost ones first."""

from collections import Counter

from dash.development.base_component import Component

from dashboard import text
from dashboard.components.basics import badge, card, link, mark, muted
from dashboard.components.controls import search, select, switch, toolbar
from dashboard.components.tables import Cell, Column, Row, paged, table, two_lines
from dashboard.run_view import RunView, weight
from fanout.report import LOST_STATES, State, Worker

WORKERS_A_PAGE = 15
_ORDERS = {"spend": "Most spend first", "start": "In order of start"}
_COLUMNS = [
    Column("Worker"),
    Column("State"),
    Column("Contract", "main extra"),
    Column("Gate"),
    Column("Merged"),
    Column("Depth", "number"),
    Column("Tokens", "number"),
    Column("Spend", "number"),
]


def worker_table(view: RunView) -> Component | None:
    if not view.run.workers:
        return None
    shown, pager = paged(_chosen(view), view.at, "workers_page", WORKERS_A_PAGE)
    is_filtered = any(map(view.at.get, ("state", "q", "order")))
    return card(
        "Workers",
        _controls(view) if is_filtered or len(view.run.workers) > WORKERS_A_PAGE else None,
        table(_COLUMNS, [_row(view, worker) for worker in shown]) if shown else muted("No worker matches."),
        pager,
    )


def _chosen(view: RunView) -> list[Worker]:
    state, words = view.at.choice("state", list(State), ""), (view.at.get("q") or "").casefold()
    workers = [
        worker
        for worker in view.run.workers
        if state in ("", worker.state) and words in f"{worker.id} {worker.label} {_contract(worker)}".casefold()
    ]
    match view.at.get("order"):
        case "spend":
            return sorted(workers, key=lambda worker: weight(worker.spend), reverse=True)
        case "start":
            return sorted(workers, key=lambda worker: worker.start_ns)
    return sorted(workers, key=lambda worker: (not view.is_missing(worker), worker.state not in LOST_STATES))


def _controls(view: RunView) -> Component:
    counts = Counter(worker.state for worker in view.run.workers)
    labels = {"": f"All {counts.total():,}"} | {
        state.value: f"{text.words(state)} {counts[state]:,}" for state in State if counts[state]
    }
    options = {label: view.at.having(state=state, workers_page=None) for state, label in labels.items()}
    return toolbar(
        switch("State", options, labels.get(view.at.choice("state", list(State), ""))),
        search(view.at, "q", "Find a worker"),
        select(view.at, "order", _ORDERS, "Lost first"),
    )


def _contract(worker: Worker) -> str:
    return (worker.contract and worker.contract.objective) or worker.task or ""


def _row(view: RunView, worker: Worker) -> Row:
    piece, contract = view.slice_of.get(worker.id), worker.contract
    notes = [
        worker.name if worker.name != worker.label else None,
        f"attempt {worker.attempt} of {len(piece.workers)}" if piece and len(piece.workers) > 1 else None,
        "inferred" if worker.inferred else None,
    ]
    terms = {"returns": contract.returns, "tools": contract.tools, "covers": contract.boundary} if contract else {}
    written_terms = " · ".join(f"{name} {text.listed(items, 3)}" for name, items in terms.items() if items)
    cells: list[Cell] = [
        two_lines(link(worker.label, view.to_worker(worker)), " · ".join(filter(None, notes))),
        badge(worker.state),
        two_lines(text.clip(_contract(worker)) or text.NOTHING, written_terms),
        mark(worker.gate_answer) if worker.gate_answer else text.NOTHING,
        {True: "Yes", False: "No", None: text.NOTHING}[worker.merged],
        str(worker.depth),
        f"{worker.spend.tokens:,}",
        text.cost(worker.spend),
    ]
    return Row(cells, "lost" if view.is_missing(worker) else None)
