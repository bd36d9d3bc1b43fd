"""The cost audit for a terminal."""

from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal

from rich import box
from rich.console import RenderableType
from rich.table import Column, Table

from fanwatch.cost_report import CostGroup, CostReport
from fanwatch.terminal import console, count, plain

_UNDEFINED = "-"
_WORKERS_SHOWN = 5
_PIPE_WIDTH = 400  # so that each group stays on one line


@dataclass(frozen=True)
class _Unit:
    in_tokens: bool

    def show(self, usd: Decimal | None, tokens: float | None, unpriced_calls: int = 0) -> str:
        if usd is None or tokens is None:
            return _UNDEFINED
        if self.in_tokens:
            return f"{tokens:,.0f}"
        if unpriced_calls and not usd and tokens:
            return "unpriced"
        dollars = f"${usd:,.4f}" if 0 < usd < 1 else f"${usd:,.2f}"
        return f">={dollars}" if unpriced_calls and usd else dollars


def print_cost(report: CostReport, *, in_tokens: bool) -> None:
    screen = console()
    if not screen.is_terminal:
        screen.width = _PIPE_WIDTH
    if not report.total.runs:
        screen.print("No runs match.")
        return
    unit = _Unit(in_tokens)
    screen.print(_groups(report, unit), soft_wrap=False)
    for part in _remarks(report, unit):
        screen.print()
        screen.print(part, soft_wrap=isinstance(part, str))


def _groups(report: CostReport, unit: _Unit) -> Table:
    table = _table(
        report.by.capitalize(), "Runs", "Verified", "Spend", "Waste", "Per\nverified\noutcome", "Per\nclaimed\nsuccess"
    )
    for group in report.groups:
        table.add_row(plain(group.key or "(none)"), *_figures(group, unit))
    if report.omitted_groups:
        table.add_row(f"and {report.omitted_groups:,} more")
    table.add_section()
    table.add_row("Total", *_figures(report.total, unit), style="bold")
    return table


def _figures(group: CostGroup, unit: _Unit) -> list[str]:
    unpriced = group.fanout_unpriced_calls
    return [
        f"{group.runs:,}",
        f"{group.verified_runs:,}",
        unit.show(group.usd, group.tokens, group.unpriced_calls),
        unit.show(group.waste_usd, group.waste_tokens, unpriced),
        unit.show(group.usd_per_verified_outcome, group.tokens_per_verified_outcome, unpriced),
        unit.show(group.usd_per_claimed_success, group.tokens_per_claimed_success, unpriced),
    ]


def _remarks(report: CostReport, unit: _Unit) -> Iterator[RenderableType]:
    if lines := list(_summary(report, unit)):
        yield "\n".join(lines)
    if wasteful := [worker for worker in report.workers if worker.lost][:_WORKERS_SHOWN]:
        table = _table("Workers that waste most", "Attempts", "Refused", "Waste")
        for worker in wasteful:
            refused = _UNDEFINED if worker.refusal_rate is None else f"{worker.refusal_rate:.0%}"
            waste = unit.show(worker.waste_usd, worker.waste_tokens, worker.unpriced_calls)
            table.add_row(plain(f"{worker.name} ({worker.service})"), f"{worker.attempts:,}", refused, waste)
        yield table
    if report.comparisons:
        table = _table("Tokens a run", "Fan-out", "Single agent", "Multiple")
        for task in report.comparisons:
            multiple = _UNDEFINED if task.token_multiple is None else f"{task.token_multiple:.1f}x"
            tokens = (f"{task.fanout_tokens_per_run:,.0f}", f"{task.single_tokens_per_run:,.0f}")
            table.add_row(plain(task.task), *tokens, multiple)
        yield table


def _summary(report: CostReport, unit: _Unit) -> Iterator[str]:
    total, unpriced = report.total, report.total.fanout_unpriced_calls
    if total.verified_slices:
        yield "Per verified slice: " + unit.show(
            total.usd_per_verified_slice, total.tokens_per_verified_slice, unpriced
        )
    if total.no_gap_runs:
        yield f"Per run with no gap found: {unit.show(total.usd_per_no_gap_run, total.tokens_per_no_gap_run, unpriced)}"
    causes = {
        "refused": (total.refused_usd, total.refused_tokens),
        "unread": (total.unread_usd, total.unread_tokens),
        "dropped": (total.dropped_usd, total.dropped_tokens),
        "failed": (total.failed_usd, total.failed_tokens),
    }
    if wasted := [f"{cause} {unit.show(*spend, unpriced)}" for cause, spend in causes.items() if any(spend)]:
        yield f"Waste: {', '.join(wasted)}"
    if total.after_cap_usd or total.after_cap_tokens:
        yield f"Spent after a cap broke: {unit.show(total.after_cap_usd, total.after_cap_tokens, unpriced)}"
    if total.review_minutes and not unit.in_tokens:
        minutes, rate = total.review_minutes, report.review_hourly_rate
        yield f"Review: {minutes:,.0f} minutes at ${rate:,.2f} an hour (review_hourly_rate), in each cost per outcome"
    if total.fanout_runs and not total.gated_runs:
        yield "No run has a gate, so none can be verified. Set fanout.gate.answer and fanout.merged on each worker."
    if report.unpriced_models:
        models = (f"{plain(name)} ({count(calls, 'call')})" for name, calls in report.unpriced_models.items())
        yield f"No price or no usage, so dollars are at least those shown: {', '.join(models)}"


def _table(name: str, *figures: str) -> Table:
    columns = (Column(name, overflow="fold"), *(Column(heading, justify="right", no_wrap=True) for heading in figures))
    return Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
