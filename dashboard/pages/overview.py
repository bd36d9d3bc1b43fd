"""The first page: did claimed successes hide gaps, and what did outcomes cost?"""

import time
from collections import defaultdict

from dash import html
from dash.development.base_component import Component

from dashboard import period, text
from dashboard.address import Address
from dashboard.components import charts
from dashboard.components.basics import card, empty, figure, figures, heading, link, when
from dashboard.components.controls import toolbar
from dashboard.components.filters import scope_selects
from dashboard.components.spend import cap_gauge, cap_legend
from dashboard.context import Context
from dashboard.page import Page
from dashboard.pages import setup
from dashboard.units import Unit, unpriced_waste
from fanout.report import Verdict
from store.overview import Figures, Gap, Listing, LiveRun, VerdictCount
from store.scope import Scope

MOST_COLUMNS = 36
_BUCKETS_NS = [
    *(minutes * text.MINUTE_NS for minutes in (2, 10, 60, 360)),
    *(days * text.DAY_NS for days in (1, 7, 28, 364, 3640)),
]
_COLOURS = {  # from the bottom of a column up, so that gaps share a baseline
    Verdict.HIDDEN_GAP: "bad-fill",
    Verdict.FAILED: "warn-fill",
    Verdict.PARTIAL: "partial-fill",
    Verdict.INCOMPLETE: "soft",
    Verdict.AUDIT_ERROR: "ink",
    Verdict.UNVERIFIED: "plain-fill",
    Verdict.VERIFIED: "good-fill",
    Verdict.RUNNING: "live-fill",
}


def render(context: Context, at: Address) -> Page:
    if first_steps := setup.first_steps(context, at, "Overview"):
        return first_steps
    at = period.with_period(at, "7d")
    scope, runs, store = period.scope_of(at), period.in_scope(at, "/runs"), context.store.overview
    totals, live = store.figures(scope, context.hourly_rate), store.live(scope)
    top = heading(
        "Overview",
        "Against the period just before" if totals.previous else None,
        aside=toolbar(*scope_selects(context, at), period.period_switch(at)),
    )
    if not totals.now.runs and not live.total:
        nothing = empty("No runs in this period", "The store holds others.", period.all_time_button(at))
        return Page("Overview", [top, nothing, None, None, None])
    regions = [
        top,
        _figures(totals, Unit.chosen(at, totals.now), runs, period.in_scope(at, "/cost")),
        _verdicts(context, scope, runs),
        _gaps(store.unreviewed_gaps(scope), runs),
        _live(live, runs),
    ]
    return Page("Overview", regions)


def _figures(totals: Figures, unit: Unit, runs: Address, cost: Address) -> Component:
    now = totals.now

    def count(label: str, measure: str, note: str, to: Address, style: str = "") -> Component:
        return figure(label, f"{getattr(now, measure):,}", [note, _change(totals, unit, measure)], to, style)

    def amount(label: str, measure: str, unpriced: int, note: str, to: Address) -> Component:
        return figure(label, unit.headline(now, measure, unpriced), [note, _change(totals, unit, measure)], to)

    gap_share = text.percent(text.ratio(now.hidden_gap_runs, now.claimed_success_runs))
    return figures(
        [
            count(
                "Claimed success",
                "claimed_success_runs",
                f"of {text.count(now.fanout_runs, 'fan-out')}",
                runs.having(claimed="yes"),
            ),
            count(
                "Hid a gap",
                "hidden_gap_runs",
                f"{gap_share} of those claimed",
                runs.having(verdict=Verdict.HIDDEN_GAP),
                "bad" if now.hidden_gap_runs else "",
            ),
            amount(
                "Spend",
                "{}",
                now.unpriced_calls,
                text.count(now.runs, "run") + (f", {text.compact(now.tokens)} tokens" if unit.name == "usd" else ""),
                runs.having(kind="all", sort=unit.name),
            ),
            amount(
                "Waste",
                "waste_{}",
                unpriced_waste(now),
                f"{unit.share(now, 'waste')} of spend",
                runs.having(waste="any"),
            ),
            amount(
                "Per verified outcome",
                "{}_per_verified_outcome",
                now.fanout_unpriced_calls,
                text.count(now.verified_runs, "verified run") if now.gated_runs else "No run has a gate",
                runs.having(verdict=Verdict.VERIFIED) if now.verified_runs else cost,
            ),
        ]
    )


def _change(totals: Figures, unit: Unit, measure: str) -> Component | None:
    before = totals.previous
    if before is None:
        return None
    present, past = unit.of(totals.now, measure), unit.of(before, measure)
    if not before.runs or past is None or present is None:
        return html.Span("Nothing to compare", className="change")
    if present == past:
        return html.Span("No change", className="change")
    size = f" {text.percent(abs(text.ratio(present, past) - 1))}" if past else ""
    written = unit.write(before, measure, before.unpriced_calls)
    return html.Span(f"{'↑' if present > past else '↓'}{size} from {written}", className="change")


def _verdicts(context: Context, scope: Scope, runs: Address) -> Component:
    since_ns, until_ns = scope.since_ns, scope.until_ns or time.time_ns()
    if since_ns is None:
        days = context.store.overview.verdicts(scope, text.DAY_NS)
        since_ns = days[0].start_ns if days else until_ns
    bucket_ns = next((size for size in _BUCKETS_NS if until_ns - since_ns <= size * MOST_COLUMNS), _BUCKETS_NS[-1])
    counts = context.store.overview.verdicts(scope, bucket_ns)
    if not counts:
        return card(
            "Verdicts over time", empty("No fan-outs in this period", "Runs with one agent have no verdict here.")
        )
    starts = range(since_ns // bucket_ns * bucket_ns, max(until_ns, since_ns + 1), bucket_ns)
    totals = {verdict: sum(count.runs for count in counts if count.verdict is verdict) for verdict in _COLOURS}
    keys = [
        charts.key(_COLOURS[verdict], f"{text.words(verdict)} {number:,}", runs.having(verdict=verdict))
        for verdict, number in totals.items()
        if number
    ]
    return card(
        "Verdicts over time",
        charts.stacked_columns(_stacks(counts, starts, runs)),
        charts.legend(keys),
        about="Fan-outs by start time, in UTC",
    )


def _stacks(counts: list[VerdictCount], starts: range, runs: Address) -> list[charts.Stack]:
    by_start: dict[int, dict[Verdict, int]] = defaultdict(dict)
    for count in counts:
        by_start[count.start_ns][count.verdict] = count.runs
    stacks = []
    for start in starts:
        present = {verdict: by_start[start][verdict] for verdict in _COLOURS if verdict in by_start[start]}
        detail = "%H:%M" if starts.step < text.DAY_NS else "%Y"
        stacks.append(
            charts.Stack(
                f"{text.day(start)} {text.utc(start):{detail}}",
                {_COLOURS[verdict]: number for verdict, number in present.items()},
                "\n".join(f"{text.words(verdict)}: {number:,}" for verdict, number in present.items()),
                period.between(runs, start, start + starts.step),
            )
        )
    return stacks


def _gaps(gaps: Listing[Gap], runs: Address) -> Component:
    items = [
        html.Li(
            [
                link(gap.summary, runs.to_run(gap.run_id), "gap icon-alert"),
                html.Small([text.clip(f"{gap.name} · {gap.service}", 120), " · ", when(gap.start_ns)]),
            ]
        )
        for gap in gaps.items
    ]
    every = link(f"All {gaps.total:,}", runs.having(verdict=Verdict.HIDDEN_GAP, reviewed="no"))
    return card(
        "Gaps that await review",
        html.Ul(items, className="rows gaps")
        if items
        else empty("Nothing to review", "No unreviewed gap in this period."),
        aside=every if items else None,
        width="wide",
    )


def _live(live: Listing[LiveRun], runs: Address) -> Component:
    items = [html.Li(_live_run(run, runs)) for run in live.items]
    every = link(f"All {live.total:,}", runs.having(verdict=Verdict.RUNNING, kind="all", since=None))
    return card(
        "Live runs nearest their cap",
        html.Ul(items, className="rows live-runs")
        if items
        else empty("Nothing is running", "Runs show here as they spend."),
        cap_legend() if any(run.cap for run in live.items) else None,
        aside=every if items else None,
        width="narrow",
    )


def _live_run(run: LiveRun, runs: Address) -> list[Component]:
    name = link(run.name, runs.to_run(run.run_id))
    about = html.Small(
        [f"{text.clip(run.service, 60)} · {text.count(run.workers, 'worker')} · started ", when(run.start_ns)]
    )
    if run.cap:
        return [cap_gauge(run.cap, name, run.unpriced_calls, names_unit=True), about]
    return [html.Div([name, f"{text.dollars(run.usd, run.unpriced_calls)}, no cap"], className="line"), about]
