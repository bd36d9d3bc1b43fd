from collections.abc import Iterator
from typing import TYPE_CHECKING

import typer

from fanwatch.commands.options import Config, Db, DryRun, Since
from fanwatch.terminal import count, plain

if TYPE_CHECKING:
    from fanwatch.auditor_changes import ReauditResult


def reaudit(since: Since = None, dry_run: DryRun = False, db: Db = None, config: Config = None) -> None:
    """Apply today's prices, mappings, caps and rules to stored runs. Sends no alerts."""
    from fanwatch.config import load_settings
    from fanwatch.operations.reaudit import JUDGING_SETTINGS, Reaudit
    from fanwatch.session import perform

    settings = load_settings(config, db=db)
    own = settings.model_dump(mode="json", include=JUDGING_SETTINGS, exclude_unset=True, by_alias=True)
    result = perform(settings, Reaudit(since_ns=since, dry_run=dry_run, own_settings=own))
    for line in _describe(result, dry_run):
        typer.echo(plain(line))


def _describe(result: "ReauditResult", dry_run: bool) -> Iterator[str]:
    yield f"Audited {count(result.runs, 'run')}: {result.changed:,} {'would change' if dry_run else 'changed'}."
    for before, after, runs in result.verdicts:
        yield f"  {_turn(before, after)}: {count(runs, 'run')}"
    if result.usd_before != result.usd_after:
        yield f"  Dollars: {result.usd_before:,.4f} -> {result.usd_after:,.4f}"
    if result.tokens_before != result.tokens_after:
        yield f"  Tokens: {result.tokens_before:,} -> {result.tokens_after:,}"
    if result.examples:
        yield "They are:" if len(result.examples) == result.changed else "Among them:"
    for run in result.examples:
        spend = f", ${run.usd_before:,.4f} -> ${run.usd_after:,.4f}" if run.usd_before != run.usd_after else ""
        yield f"  {run.run_id}: {_turn(run.verdict_before, run.verdict_after)}{spend}"
    if dry_run:
        yield "This was a dry run: no run was changed."


def _turn(before: str | None, after: str | None) -> str:
    return f"still {before}" if before == after else f"{before or 'no run'} -> {after or 'no run'}"
