"""Each slice's way from the plan to the answer, and where it was lost."""

from dash import html
from dash.development.base_component import Component

from dashboard import text
from dashboard.components.basics import card, look
from dashboard.components.tables import paged
from dashboard.run_view import RunView
from fanout.report import Answer, Slice, State, Worker

SLICES_A_PAGE = 10
Step = tuple[str, str] | None  # (status, label); None for a step that was not reached


def plan_to_merge(view: RunView) -> Component | None:
    slices = sorted(view.run.slices, key=lambda piece: (not piece.counts, not piece.missing))
    if not slices:
        return None
    workers = [worker for piece in slices if (worker := view.decisive(piece))]
    has_gate = any(worker.gate_answer for worker in view.run.workers)
    passed = sum(worker.gate_answer is Answer.PASS for worker in workers)
    merged = sum(bool(worker.merged) for worker in workers)
    stages = {
        "Plan": text.count(len(slices), "slice"),
        "Worker": f"{len(workers):,} started",
        "Gate": f"{passed:,} passed" if has_gate else "none",
        "Merge": f"{merged:,} merged" if view.run.records_merges else "not recorded",
    }
    shown, pager = paged(slices, view.at, "slices_page", SLICES_A_PAGE)
    rows = [
        html.Div([html.H3([stage, html.Span(tally)]) for stage, tally in stages.items()]),
        *(_row(view, piece) for piece in shown),
    ]
    return card("Plan to merge", html.Div(rows, className="path"), pager)


def _row(view: RunView, piece: Slice) -> Component:
    worker = view.decisive(piece)
    status = view.status(piece)
    steps: list[Step] = _steps(worker, len(piece.workers)) if worker else [(status, text.words(status)), None, None]
    if piece.missing and steps[-1] is None:
        steps[-1] = (
            "unreached",
            "Missing, disclosed" if piece.disclosed else "Missing" if piece.counts else "Not needed",
        )
    elif piece.missing and piece.disclosed and (last := steps[-1]):
        steps[-1] = ("disclosed", f"{last[1]}, disclosed")
    nodes = [html.Span(text.clip(piece.label, 120), className="node planned"), *map(_node, steps)]
    style = "missing" if piece.missing and piece.counts else None
    return (
        html.A(nodes, href=str(view.to_worker(worker)), className=style) if worker else html.Div(nodes, className=style)
    )


def _steps(worker: Worker, attempts: int) -> list[Step]:
    """Worker, gate and merge."""
    tries = f", try {worker.attempt} of {attempts}" if attempts > 1 else ""
    state, answer = worker.state, worker.gate_answer
    if state in (State.FAILED, State.WORKING, State.PAUSED) or (state is State.REFUSED and answer is None):
        return [(state, text.words(state) + tries), None, ("critical", "Merged anyway") if worker.merged else None]
    gate = {
        Answer.PASS: ("pass", "Passed"),
        Answer.REFUSE: ("refuse", "Refused"),
        Answer.RETRY: ("refuse", "Sent back"),
        None: ("absent", "No gate"),
    }[answer]
    merge: Step = {
        State.MERGED: ("merged", "Merged"),
        State.DROPPED: ("dropped", "Dropped"),
        State.UNREAD: ("unread", "Never read"),
        State.RETURNED: ("absent", "Not recorded"),
        State.REFUSED: ("critical", "Merged anyway") if worker.merged else None,
    }[state]
    return [("covered", f"Returned{tries}"), gate, merge]


def _node(step: Step) -> Component:
    if step is None:
        return html.Span(className="node skipped")
    status, label = step
    return html.Span(label, className=f"node {status if status in ('absent', 'unreached') else look(status)}")
