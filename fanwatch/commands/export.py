from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from fanwatch.commands.options import Config, Db, Since, Until
from fanwatch.errors import UserError
from fanwatch.terminal import count, plain, progress_bars


class Table(StrEnum):
    RUNS = "runs"
    WORKERS = "workers"
    FINDINGS = "findings"
    SPANS = "spans"


class Format(StrEnum):
    PARQUET = "parquet"
    CSV = "csv"


def export(
    target: Annotated[Path, typer.Argument(metavar="PATH", help="A folder for the tables, or a file with --run.")],
    format: Annotated[Format | None, typer.Option(help="Of the tables. Default: parquet.")] = None,
    table: Annotated[list[Table] | None, typer.Option(help="Only this table. May be repeated.")] = None,
    since: Since = None,
    until: Until = None,
    service: Annotated[str | None, typer.Option(metavar="NAME", help="Only this service's runs.")] = None,
    run: Annotated[str | None, typer.Option(metavar="ID", help="Write this run's spans as OTLP JSON Lines.")] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace files that exist.")] = False,
    db: Db = None,
    config: Config = None,
) -> None:
    """Write the tables as Parquet or CSV, or one run as OTLP."""
    from fanwatch.config import load_settings
    from fanwatch.operations.copies import ExportRun, ExportTable
    from fanwatch.session import connect, require_written

    exports: list[ExportRun | ExportTable]
    if run is None:
        kind = (format or Format.PARQUET).value
        shared: dict[str, Any] = {"format": kind, "since_ns": since, "until_ns": until, "service": service}
        exports = [
            ExportTable(table=name.value, target=target.absolute() / f"{name}.{kind}", **shared)
            for name in dict.fromkeys(table or Table)
        ]
    elif any(option is not None for option in (format, table, since, until, service)):
        raise UserError("--run writes one whole run as OTLP, and takes none of the options for tables.")
    else:
        exports = [ExportRun(run_id=run, target=target.absolute())]
    for each in exports:
        if each.target.exists() and not overwrite:
            raise UserError(f"{each.target} exists already. Add --overwrite to replace it.")

    with connect(load_settings(config, db=db)) as session, progress_bars() as progress:
        written = {each.target: session.run(each, progress) for each in exports}
    for file, rows in written.items():
        require_written(file)
        typer.echo(f"Wrote {count(rows, 'row' if run is None else 'span')} to {plain(str(file))}.")
