"""The `fanwatch` command."""

import atexit
import gc
import io
import os
import sys
from typing import Annotated

import typer

from fanwatch.commands.backup import backup
from fanwatch.commands.check import check
from fanwatch.commands.copy import copy
from fanwatch.commands.cost import cost
from fanwatch.commands.delete import delete
from fanwatch.commands.demo import demo
from fanwatch.commands.export import export
from fanwatch.commands.import_ import import_
from fanwatch.commands.prices import prices
from fanwatch.commands.prune import prune
from fanwatch.commands.reaudit import reaudit
from fanwatch.commands.serve import serve
from fanwatch.commands.test_alert import try_destinations
from fanwatch.errors import explain
from fanwatch.terminal import plain

UNUSABLE = 2  # the exit status of every error, as 1 is `check`'s answer for a hidden gap

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(f"fanwatch {version('fanwatch')}")
        raise typer.Exit


@app.callback()
def fanwatch(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    """Audits agent fan-outs: hidden gaps, shared caps, and cost per verified outcome."""


app.command("serve")(serve)
app.command("demo")(demo)
app.command("check")(check)
app.command("cost")(cost)
app.command("test-alert")(try_destinations)
app.command("import")(import_)
app.command("export")(export)
app.command("reaudit")(reaudit)
app.command("backup")(backup)
app.command("copy")(copy)
app.command("prune")(prune)
app.command("delete")(delete)
app.add_typer(prices, name="prices")


def main() -> None:
    os.environ.setdefault("POLARS_MAX_THREADS", "1")  # frames are small, and a pool costs more than it gains
    atexit.register(gc.freeze)  # a last collection would be a fifth of a short command
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # span text may hold what the terminal's encoding cannot
    try:
        app(prog_name="fanwatch")
    except Exception as error:
        if (message := explain(error)) is None:
            sys.excepthook(type(error), error, error.__traceback__)
        else:
            typer.echo(f"fanwatch: {plain(message)}", err=True)
        sys.exit(UNUSABLE)
