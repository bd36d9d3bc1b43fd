"""What was covered, what came back and what did not, and whether the job suited a fan-out."""

from collections import Counter

from dash import html
from dash.development.base_component import Component

from dashboard import text
from dashboard.components.basics import card, facts, look, mark, muted
from dashboard.components.tables import paged
from dashboard.page import Node
from dashboard.run_view import RunView
from fanout.report import LOST_STATES, Coverage, State, Worker
from fanout.spend import total
from fanout.views import CoverageItem, coverage

MOST_A_SIDE = 5
ITEMS_A_PAGE = 30
_COVERAGE_WORDS = {  # worst first
    Coverage.MISSED: "missed",
    Coverage.DISCLOSED: "disclosed",
    Coverage.TWICE: "covered twice",
    Coverage.PENDING: "pending",
    Coverage.COVERED: "covered",
}
_FIT_QUESTIONS = {
    "independent": "Slices can return alone",
    "discovered": "The lead had to find the slices",
    "exceeds_window": "One context cannot hold the evidence",
    "provable": "A separate read can prove the end",
}
_LIMITS = {"concurrency": "Workers at once", "width": "Slices in a phase", "result_bytes": "Largest return, in bytes"}


def side_by_side(view: RunView) -> Component | None:
    used = [worker for worker in view.run.workers if worker.state in (State.MERGED, State.RETURNED)]
    lost = [worker for worker in view.run.workers if worker.state in LOST_STATES]
    if not used and not lost:
        return None
    lost.sort(key=lambda worker: not view.is_missing(worker))
    sides = [_side(view, "Came back", used), _side(view, "Lost", lost)]
    return card("Successes and failures", html.Div(sides, className="sides"))


def _side(view: RunView, title: str, workers: list[Worker]) -> Component:
    spend = total(worker.spend for worker in workers)
    items = [
        html.Li([html.Div([mark(worker.state), view.worker_link(worker)], className="line"), html.Small(_why(worker))])
        for worker in workers[:MOST_A_SIDE]
    ]
    if len(workers) > MOST_A_SIDE:
        items.append(html.Li(html.A(f"and {len(workers) - MOST_A_SIDE:,} more", href="#workers")))
    heading = f"{title} · {text.count(len(workers), 'worker')} · {text.cost(spend)}" if workers else title
    return html.Div([html.H3(heading), html.Ul(items, className="rows") if items else muted("None.")])


def _why(worker: Worker) -> str:
    reasons = [vote.reason for vote in worker.votes if vote.answer is worker.gate_answer and not vote.subject]
    return text.clip(next(filter(None, [*reversed(reasons), worker.error]), worker.basis), 200)


def _has_fit_or_limits(view: RunView) -> bool:
    return bool(view.run.fit or view.run.limits or view.run.on_error)


def boundary_coverage(view: RunView) -> Component | None:
    if not view.run.workers:
        return None
    order = list(_COVERAGE_WORDS)
    items = sorted(coverage(view.run), key=lambda item: order.index(item.status))
    if not items:
        advice = "Tag each worker with fanout.contract.boundary to see which items were covered and which were missed."
        return card("Coverage", muted(advice), width="wide")
    counts = Counter(item.status for item in items)
    totals = [mark(status, f"{number:,} {_COVERAGE_WORDS[status]}") for status, number in counts.items()]
    shown, pager = paged(items, view.at, "coverage_page", ITEMS_A_PAGE)
    return card(
        "Coverage",
        html.Div(totals, className="line"),
        html.Div([_item(view, item) for item in shown], className="chips"),
        pager,
        width="wide",
    )


def _item(view: RunView, item: CoverageItem) -> Component:
    word = _COVERAGE_WORDS[item.status]
    label = text.clip(item.item, 80) + ("" if item.status is Coverage.COVERED else f" · {word}")
    workers = [view.workers[worker_id] for worker_id in item.workers]
    return html.A(
        label,
        href=str(view.to_worker(workers[-1])) if workers else None,
        title=f"{text.words(word)}: {text.listed([worker.label for worker in workers])}",
        className=f"badge {look(item.status)}",
    )


def fit_and_limits(view: RunView) -> Component | None:
    run = view.run
    if not run.workers:
        return None
    if not _has_fit_or_limits(view):
        advice = "Tag the lead with fanout.fit.* and fanout.limit.* to check that the job suits a fan-out."
        return card("Fit and limits", muted(advice), width="narrow")
    answers = {True: ("pass", "Yes"), False: ("warning", "No"), None: ("unanswered", "Not answered")}
    rows: dict[str, Node] = {question: mark(*answers[run.fit.get(name)]) for name, question in _FIT_QUESTIONS.items()}
    for limit in run.limits:
        reading = f"{limit.reached:,} of {limit.limit:,}"
        is_over = limit.reached > limit.limit
        name = _LIMITS.get(limit.name, text.words(limit.name))
        rows[name] = mark("warning", f"{reading}, over") if is_over else mark("pass", reading)
    rows["When a worker fails"] = run.on_error and text.words(run.on_error)
    return card("Fit and limits", facts(rows, "facts checklist"), width="narrow")
