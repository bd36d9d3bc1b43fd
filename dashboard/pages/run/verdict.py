"""What happened, in a sentence, and the findings behind it."""

from collections import Counter

from dash import html
from dash.development.base_component import Component

from dashboard import text
from dashboard.components import charts
from dashboard.components.basics import attributes, badge, card, crumbs, facts, link, look, mark, muted, tone, when
from dashboard.components.controls import select
from dashboard.components.tables import paged
from dashboard.run_view import RunView, run_status
from fanout.report import Finding, Slice, Verdict
from store.reviews import Review

MOST_TILES = 16
FINDINGS_A_PAGE = 4
_JUMPS = {
    "Spend": "spend-against-the-cap",
    "Workers": "workers",
    "Plan to merge": "plan-to-merge",
    "Timeline": "timeline",
    "Coverage": "coverage",
}


def trail(view: RunView) -> Component:
    back = crumbs(("Runs", view.at.to("/runs")), (view.run.name, view.home))
    jumps = [link(label, f"#{anchor}") for label, anchor in _JUMPS.items() if view.run.workers]
    ahead = html.Nav(jumps, className="jumps extra", **attributes(aria_label="On this page"))
    return html.Div([back, ahead], className="line spread")


def banner(view: RunView, saved: Review | None) -> Component:
    run = view.run
    status = run_status(run.verdict, run.outcome)
    label = f"Reviewed: {text.words(saved.status).lower()}" if saved else "Review"
    review = link(label, "#review", "button") if saved or run.verdict is Verdict.HIDDEN_GAP else None
    is_audited = run.verdict is not Verdict.AUDIT_ERROR
    about = {
        "Service": link(run.service, view.at.to("/runs", service=run.service)),
        "Environment": text.clip(run.environment) or None,
        "Task": link(run.task, view.at.to("/runs", task=run.task)),
        "Started": when(run.start_ns),
        "Took": text.duration(view.length_ns),
        "Spend": text.cost(run.spend) if is_audited else None,
        "Tokens": f"{run.spend.tokens:,}" if is_audited else None,
        "Spans": link(f"{run.span_count:,}", view.home.having(view="spans")),
        "Run id": html.Code(text.clip(run.run_id), title=text.clip(run.run_id, 1000)),
    }
    top = html.Div([badge(status), review], className="line")
    parts = [top, html.H1(text.clip(run.summary, 700)), _slices(view), facts(about, "inline-facts")]
    return html.Section(parts, className=f"verdict {tone(status)}")


def _slices(view: RunView) -> Component | None:
    """Every slice as a tile, or their proportions where there are many."""
    slices = [piece for piece in view.run.slices if piece.counts]
    if len(slices) <= MOST_TILES:
        return html.Div([_tile(view, piece) for piece in slices], className="tiles") if slices else None
    counts = Counter(map(view.status, slices)).most_common()[::-1]
    keys = [
        html.A(
            mark(status, f"{number:,} {text.words(status).lower()}"),
            href=f"{view.home}#plan-to-merge"
            if status in ("never_ran", "pending")
            else f"{view.home.having(state=status)}#workers",
        )
        for status, number in counts
    ]
    shares = charts.bar([(f"{tone(status)}-fill", number) for status, number in counts], len(slices))
    return html.Div([shares, html.Div([text.count(len(slices), "slice"), *keys], className="line")], className="gauge")


def _tile(view: RunView, piece: Slice) -> Component:
    worker, status = view.decisive(piece), view.status(piece)
    style = f"tile {look(status)}{' missing' if piece.missing else ''}"
    parts = [html.Strong(text.clip(piece.label, 80)), html.Span(text.words(status).lower())]
    return html.A(parts, href=str(view.to_worker(worker)) if worker else "#plan-to-merge", className=style)


def findings(view: RunView) -> Component | None:
    every = view.run.findings
    if not every:
        return None
    rules = Counter(finding.rule for finding in every)
    chosen = [finding for finding in every if finding.rule == view.at.get("rule")] or every
    shown, pager = paged(chosen, view.at, "findings_page", FINDINGS_A_PAGE)
    labels = {rule.value: f"{text.words(rule)} ({number:,})" for rule, number in rules.items()}
    return card(
        "Findings",
        html.Ul([_finding(view, finding) for finding in shown], className="rows findings"),
        pager,
        aside=select(view.at, "rule", labels, f"All {len(every):,}") if len(every) > FINDINGS_A_PAGE else None,
        width="wide" if view.run.answer else "",
    )


def _finding(view: RunView, finding: Finding) -> Component:
    spans = [
        link("span" if len(finding.spans) == 1 else f"span {number}", view.to_span(reference))
        for number, reference in enumerate(finding.spans[:3], 1)
    ]
    evidence = [*view.worker_links(finding.workers), *spans]
    rule = html.Div(mark(finding.severity, text.words(finding.rule)), title=f"{finding.severity}: {finding.rule}")
    links = html.Small(["Evidence", *evidence], className="line") if evidence else None
    return html.Li([rule, html.Div([text.clip(finding.message, 600), links])])


def answer(view: RunView) -> Component | None:
    run = view.run
    if not run.answer:
        return None
    return card(
        "The lead's answer",
        html.Blockquote(run.answer, className="quote", tabIndex=0, **attributes(aria_label="The lead's answer")),
        muted(f"It admits missing: {text.listed(run.disclosed)}") if run.disclosed else None,
        aside=link("Lead's span", view.to_span(run.lead_span)) if run.lead_span else None,
        width="narrow" if run.findings else "",
    )
