"""Every span of a run's traces, with one of them opened."""

import re

import polars as pl
from dash.development.base_component import Component

from dashboard import text
from dashboard.components.basics import card, crumbs, empty, heading
from dashboard.components.span_detail import span_detail
from dashboard.components.waterfall import Waterfall
from dashboard.context import Context
from dashboard.page import Page
from dashboard.run_view import RunView

_REFERENCE = re.compile(r"[0-9a-f]{32}:[0-9a-f]{1,16}")


def render(context: Context, view: RunView) -> Page:
    run = view.run
    regions = [
        crumbs(("Runs", view.at.to("/runs")), (run.name, view.home), ("Spans", view.home.having(view="spans"))),
        heading(f"Spans of {run.name}", text.clip(run.summary)),
        *explorer(context, view, context.store.spans.outline(run), f"In {text.count(len(run.trace_ids), 'trace')}"),
    ]
    return Page(f"Spans of {text.clip(run.name, 80)}", regions)


def explorer(context: Context, view: RunView, spans: pl.DataFrame, about: str) -> list[Component | None]:
    """Two regions: the waterfall, and the span that is selected in it."""
    waterfall = Waterfall(spans, view.at)
    if not waterfall:
        return [card("Waterfall", empty("No spans", "They have not arrived, or only the summary is kept.")), None]
    asked = view.at.get("span") or ""
    selected = asked if _REFERENCE.fullmatch(asked) else waterfall.first_of_interest()
    found = context.store.spans.get([selected]).to_dicts()
    return [
        card("Waterfall", *waterfall.draw(selected), about=about, width="half"),
        span_detail(found[0] if found else None, view.at),
    ]
