"""`fanwatch check`."""

import gc
import sys
from decimal import Decimal, InvalidOperation
from itertools import chain
from pathlib import Path
from tempfile import TemporaryFile
from typing import TYPE_CHECKING, Annotated

import typer

from fanwatch.commands.options import Config, Json
from fanwatch.terminal import count, progress_bars

if TYPE_CHECKING:
    from fanout.report import Run


def _dollars(text: str) -> Decimal:
    try:
        amount = Decimal(text.removeprefix("$"))
        if 0 <= amount < 10**15:
            return amount
    except InvalidOperation:
        pass
    raise typer.BadParameter("write an amount of dollars, such as 0.50")


def _as_json(run: "Run") -> bytes:
    from fanwatch.api.models import RunDetail

    return RunDetail.of(run).model_dump_json(ensure_ascii=True).encode()


def check(
    paths: Annotated[list[str], typer.Argument(metavar="FILE...", help="Trace files, folders, or - for stdin.")],
    fail_on: Annotated[
        list[str] | None,
        typer.Option(metavar="NAMES", help="Verdicts, rules or severities that fail, or none. Default: hidden_gap."),
    ] = None,
    max_cost: Annotated[
        Decimal | None,
        typer.Option(parser=_dollars, metavar="USD", help="Fail above this cost per verified outcome."),
    ] = None,
    junit: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write JUnit XML to this file.")] = None,
    as_json: Json = False,
    config: Config = None,
) -> None:
    """Audit trace files with no server. Exit 0 if fine, 1 on a hidden gap, 2 on unusable input."""
    gc.set_threshold(200_000)  # at the default, collecting takes a fifth of the time
    from fanwatch.check.files import Files
    from fanwatch.check.gate import FailOn, Result
    from fanwatch.check.junit import to_junit
    from fanwatch.check.text import inert, print_report
    from fanwatch.config import load_settings

    settings = load_settings(config)
    files = Files(paths, settings)
    result = Result(FailOn(fail_on or ["hidden_gap"]), max_cost, settings.review_hourly_rate, problems=files.problems)
    # The JSON waits in a file: it may be large, and must not mix with the progress bars or end half-way.
    with TemporaryFile() as listing:
        with progress_bars() as progress:
            for run in files.runs(progress):
                if as_json:
                    listing.write(b",\n" * bool(result.runs) + _as_json(run))
                result.add(run)
        if as_json:
            listing.seek(0)
            sys.stdout.buffer.writelines(chain([b'{"runs": [\n'], listing, [b"\n]}\n"]))
    for problem in files.problems:
        typer.echo(f"fanwatch: {inert(problem)}", err=True)
    if files.skipped:
        typer.echo(f"fanwatch: passed over {count(len(files.skipped), 'file')} that held no traces", err=True)
    if not as_json:
        print_report(result)
    elif result.cost_failure:
        typer.echo(f"fanwatch: {result.cost_failure}", err=True)
    if junit:
        junit.parent.mkdir(parents=True, exist_ok=True)
        junit.write_bytes(to_junit(result))
    raise typer.Exit(result.exit_status)
