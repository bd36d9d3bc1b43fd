"""A run: the verdict first, then who spent the cap, then the evidence."""

from dashboard import text
from dashboard.context import Context
from dashboard.page import Page
from dashboard.pages.run import checks, path, review, spend, timeline, verdict, workers
from dashboard.run_view import RunView
from fanout.report import Verdict


def render(context: Context, view: RunView) -> Page:
    saved_review = context.store.reviews.get(view.run.run_id)
    title, opening = text.clip(view.run.name, 80), [verdict.trail(view), verdict.banner(view, saved_review)]
    if view.run.verdict is Verdict.AUDIT_ERROR:
        return Page(title, opening)
    regions = [
        *opening,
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
    return Page(title, regions)
