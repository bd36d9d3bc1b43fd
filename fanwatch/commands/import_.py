from functools import partial
from typing import Annotated

import typer

from fanwatch.commands.options import Config, Db
from fanwatch.errors import UserError
from fanwatch.terminal import count, plain, progress_bars


def import_(
    files: Annotated[list[str], typer.Argument(metavar="FILE...", help="Trace files, folders, or - for stdin.")],
    db: Db = None,
    config: Config = None,
) -> None:
    """Store and audit trace files. Sends no alerts."""
    from fanwatch.config import load_settings
    from fanwatch.importing import import_files
    from fanwatch.session import connect
    from ingest.files import read_paths, total_bytes

    settings = load_settings(config, db=db)
    with connect(settings, create=True) as session, progress_bars() as progress:
        tally = import_files(session, settings.ingest, partial(read_paths, files), total_bytes(files), progress)

    typer.echo(f"Imported {count(tally.spans, 'span')} into {plain(settings.shown_db)}.")
    if tally.skipped:
        typer.echo(
            f"Passed over {count(len(tally.skipped), 'file')} without traces, such as {plain(tally.skipped[0])}."
        )
    for problem in tally.problems:
        typer.echo(plain(problem), err=True)
    if tally.problems:
        rest = " The rest was imported, and importing it again does no harm." if tally.spans else ""
        raise UserError(f"Some input could not be read.{rest}")
