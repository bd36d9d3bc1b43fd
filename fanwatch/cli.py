"""The `fanwatch` command."""

import sys
from typing import Annotated

import typer

from fanwatch.commands.cost import cost
from fanwatch.commands.prices import prices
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


app.command("cost")(cost)
app.add_typer(prices, name="prices")


def main() -> None:
    try:
        app(prog_name="fanwatch")
    except Exception as error:
        if (message := explain(error)) is None:
            sys.excepthook(type(error), error, error.__traceback__)
        else:
            typer.echo(f"fanwatch: {plain(message)}", err=True)
        sys.exit(UNUSABLE)
