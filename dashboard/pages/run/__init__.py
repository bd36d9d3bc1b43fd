"""A run: the verdict first, then who spent the cap, then the evidence."""

from dashboard import text
from dashboard.context import Context
from dashboard.page import Page
from dashboard.pages.run import checks, path, review, spend, timeline, verdict, workers
from dashboard.run_view import RunView


def render(context: Context, view: RunView) -> Page:
    saved_review = context.store.reviews.get(view.run.run_id)
    regions = [
        verdict.trail(view),
        verdict.banner(view, saved_review),
        verdict.findings(view),
        verdict.answer(view),
        spend.against_caps(view),
        spend.by_spender(view),
        spend.over_time(view),
        workers.worker_table(view),
        path.plan_to_merge(view),
        timeline.timeline(view),
        checks.side_by_side(view),
        checks.boundary_coverage(view),
        checks.fit_and_limits(view),
        spend.by_model(view),
        review.form(view, saved_review, context.hourly_rate),
    ]
    return Page(text.clip(view.run.name, 80), regions)
