"""Which module draws which address."""

import logging
from collections.abc import Callable
from dataclasses import dataclass

from dashboard import text
from dashboard.address import Address
from dashboard.components.basics import empty, link
from dashboard.context import Context
from dashboard.page import Page
from dashboard.pages import alerts, cost, overview, run, runs, setup, spans, worker
from dashboard.pages.run import review
from dashboard.run_view import RunView

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Section:
    name: str
    render: Callable[[Context, Address], Page]


SECTIONS = {
    "/": Section("Overview", overview.render),
    "/runs": Section("Runs", runs.render),
    "/cost": Section("Cost", cost.render),
    "/alerts": Section("Alerts", alerts.render),
    "/setup": Section("Setup", setup.render),
}
ACTIONS = (review.SAVE, alerts.MUTE, alerts.LIFT)


def is_page(path: str) -> bool:
    return (path.rstrip("/") or "/") in SECTIONS or Address(path).run_id is not None


def place(at: Address) -> str:
    """The address without what only filters, sorts or pages."""
    return str(at.to(at.path, id=at.get("id"), worker=at.get("worker"), view=at.get("view")))


def render(context: Context, at: Address) -> Page:
    try:
        if at.run_id is not None:
            return _within_run(context, at, at.run_id)
        if section := SECTIONS.get(at.path.rstrip("/") or "/"):
            return section.render(context, at)
        return _dead_end("No such page", "Check the address.", "Go to the overview", at.to("/"))
    except Exception:
        log.exception("The dashboard could not draw %r", str(at))
        return _dead_end("This page could not be drawn", "The server's log has the cause.", "See runs", at.to("/runs"))


def _within_run(context: Context, at: Address, run_id: str) -> Page:
    found = context.store.runs.get(run_id)
    if found is None:
        advice = f"Nothing is stored under “{text.clip(run_id, 80)}”. If it has only just started, it will appear here."
        return _dead_end("No such run", advice, "See all runs", at.to("/runs"))
    view = RunView(found, at)
    if (worker_id := at.get("worker")) is not None:
        if worker_id not in view.workers:
            advice = f"This run has no worker “{text.clip(worker_id, 80)}”."
            return _dead_end("No such worker", advice, "Back to the run", view.home)
        return worker.render(context, view, view.workers[worker_id])
    return spans.render(context, view) if at.get("view") == "spans" else run.render(context, view)


def _dead_end(title: str, advice: str, way_out: str, to: Address) -> Page:
    return Page(title, [empty(title, advice, link(way_out, to, "button"))])
