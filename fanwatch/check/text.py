"""The report for a terminal or a CI log. Its last line is the answer."""

import re
from collections.abc import Iterator

import typer

from dashboard.text import clip, cost, count, dollars
from fanout.report import Severity, Verdict
from fanwatch.check.gate import FAILED, FINE, Checked, Result
from fanwatch.terminal import plain

_PASSING_SHOWN = 20
_FINDINGS_SHOWN = 20
_COLOURS = {Severity.CRITICAL: "red", Severity.ERROR: "red", Severity.WARNING: "yellow"}
# CI runners obey `##[error]` and `##vso[…]` anywhere in a line, and `::error::` at its start.
_CI_COMMAND = re.compile(r"(?<=#)#(?=\w*\[)|^(\s*):(?=:)")


def print_report(result: Result) -> None:
    typer.echo("\n".join(_lines(result)))


def inert(text: str) -> str:
    return _CI_COMMAND.sub(r"\g<0> ", plain(clip(text, 2000)))


def _lines(result: Result) -> Iterator[str]:
    failing = [run for run in result.runs if run.causes or run.verdict is Verdict.AUDIT_ERROR]
    passing = [run for run in result.runs if not run.causes and run.verdict is not Verdict.AUDIT_ERROR]
    passing.sort(key=lambda run: not run.findings and run.verdict is not Verdict.INCOMPLETE)
    for run in passing[:_PASSING_SHOWN]:
        yield from _run(run, typer.style("ok  ", fg="green"))
    if len(passing) > _PASSING_SHOWN:
        yield f"And {len(passing) - _PASSING_SHOWN:,} more that pass. --json lists every run.\n"
    for run in failing:
        yield from _run(run, typer.style("FAIL", fg="red", bold=True))
    if result.runs:
        yield from _totals(result)
    yield _answer(result)


def _run(run: Checked, mark: str) -> Iterator[str]:
    yield f"{mark}  {typer.style(run.verdict, bold=True)}  {inert(f'{run.run_id}  ({run.service} / {run.task})')}"
    yield f"      {inert(run.summary)}"
    for finding in run.findings[:_FINDINGS_SHOWN]:
        severity = typer.style(f"{finding.severity:8}", fg=_COLOURS[finding.severity])
        yield f"      {severity}  {finding.rule}: {inert(finding.message)}"
    if len(run.findings) > _FINDINGS_SHOWN:
        yield f"      and {len(run.findings) - _FINDINGS_SHOWN:,} more findings"
    yield f"      Spend: {cost(run.spend)}, {run.spend.tokens:,} tokens\n"


def _totals(result: Result) -> Iterator[str]:
    verdicts = ", ".join(f"{result.verdicts[verdict]:,} {verdict}" for verdict in Verdict if result.verdicts[verdict])
    yield f"{count(len(result.runs), 'run')}: {verdicts}"
    each = result.cost.usd_per_verified_outcome
    per_outcome = "no run is verified" if each is None else dollars(each, result.cost.fanout_unpriced_calls)
    yield f"Spend: {cost(result.spend)}, {result.spend.tokens:,} tokens. Per verified outcome: {per_outcome}"


def _answer(result: Result) -> str:
    if result.exit_status == FINE:
        return typer.style("Passed.", fg="green", bold=True)
    reasons = [result.cost_failure] if result.cost_failure and result.runs else []
    if result.failures:
        causes = ", ".join(dict.fromkeys(cause for run in result.runs for cause in run.causes))
        reasons.insert(0, f"{result.failures:,} of {count(len(result.runs), 'run')}: {causes}.")
    if result.exit_status == FAILED:
        return " ".join([typer.style("Failed.", fg="red", bold=True), *reasons])
    return " ".join([typer.style("Not passed: not all of the input could be audited.", fg="red", bold=True), *reasons])
