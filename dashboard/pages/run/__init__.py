"""A run: the verdict first, then who spent the cap, then the evidence."""

from dashboard import text
from dashboard.context import Context
from dashboard.page import Page
from dashboard.pages.run import checks, path, review, spend, timeline, verdict, workers
from dashboard.run_view import RunView


def render(context: Context, view: RunView) -> Page:
    regions = [
        verdict.trail(view),
        verdict.banner(view),
        verdict.findings(view),
        verdict.answer(view),
        spend.against_caps(view),
        spend.over_time(view),
        workers.worker_table(view),
        path.plan_to_merge(view),
        timeline.timeline(view),
        checks.side_by_side(view),
        checks.boundary_coverage(view),
        checks.fit_and_limits(view),
        spend.by_model(view),
        review.form(context, view),
    ]
    return Page(text.clip(view.run.name, 80), regions)
