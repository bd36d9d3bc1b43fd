from typing import Annotated

import typer

from fanwatch.commands.options import Config, Db
from fanwatch.terminal import plain


def delete(
    run_id: Annotated[str, typer.Argument(metavar="RUN_ID", help="The run's present id, or an earlier one.")],
    db: Db = None,
    config: Config = None,
) -> None:
    """Remove one run with its spans and its review, for good."""
    from fanwatch.config import load_settings
    from fanwatch.operations.removal import DeleteRun
    from fanwatch.session import perform

    perform(load_settings(config, db=db), DeleteRun(run_id=run_id))
    typer.echo(f"Deleted {plain(run_id)}. `fanwatch prune` clears its bytes from the disk.")
