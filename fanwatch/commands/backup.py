from pathlib import Path
from typing import Annotated

import typer

from fanwatch.commands.options import Config, Db
from fanwatch.terminal import plain, size


def backup(
    target: Annotated[Path, typer.Argument(metavar="FILE", help="The copy to make. It must not exist.")],
    db: Db = None,
    config: Config = None,
) -> None:
    """Write a consistent copy of the store, while ingest goes on."""
    from fanwatch.config import load_settings
    from fanwatch.operations.copies import Backup
    from fanwatch.session import perform, require_written

    written = perform(load_settings(config, db=db), Backup(target=target.absolute()))
    require_written(target)
    typer.echo(f"Wrote {plain(str(target))} ({size(written)}). It is a store: to restore, serve it with --db.")
