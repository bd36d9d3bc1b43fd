"""`fanwatch cost`."""

import sys
from typing import Annotated, Literal

import typer

from fanwatch.commands.options import Config, Db, Json, Since, Until
from fanwatch.errors import UserError
from fanwatch.terminal import plain

GROUPS_ON_SCREEN = 50


def cost(
    by: Annotated[Literal["task", "service", "model", "day"], typer.Option(help="What to group runs by.")] = "task",
    since: Since = None,
    until: Until = None,
    service: Annotated[str | None, typer.Option(metavar="NAME", help="Only this service.")] = None,
    environment: Annotated[str | None, typer.Option(metavar="NAME", help="Only this environment.")] = None,
    task: Annotated[str | None, typer.Option(metavar="NAME", help="Only this task.")] = None,
    tokens: Annotated[bool, typer.Option("--tokens", help="Show tokens in place of dollars.")] = False,
    as_json: Json = False,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print CSV.")] = False,
    db: Db = None,
    config: Config = None,
) -> None:
    """Show cost per verified outcome, and waste."""
    from fanwatch.config import load_settings
    from fanwatch.cost_tables import print_cost
    from fanwatch.operations.cost import AuditCost, AuditCostAsCsv
    from fanwatch.session import perform

    if as_json and as_csv:
        raise UserError("Give --json or --csv, not both.")
    audit = AuditCost(
        by=by,
        since_ns=since,
        until_ns=until,
        service=service,
        environment=environment,
        task=task,
        limit=None if as_json or as_csv else GROUPS_ON_SCREEN,
    )
    settings = load_settings(config, db=db)
    if as_csv:
        _print_csv(perform(settings, AuditCostAsCsv(audit=audit)))
    elif as_json:
        typer.echo(perform(settings, audit).model_dump_json(indent=2, ensure_ascii=True))
    else:
        print_cost(perform(settings, audit), in_tokens=tokens)


def _print_csv(text: str) -> None:
    if sys.stdout.isatty():
        text = "\n".join(map(plain, text.split("\n")))
    sys.stdout.buffer.write(text.encode())
