from typing import Annotated

import typer

from fanwatch.commands.options import Config, Db, DryRun
from fanwatch.errors import UserError
from fanwatch.terminal import count, size
from fanwatch.times import parse_duration

OlderThan = Annotated[
    str | None, typer.Option(metavar="AGE", help="Remove runs older than this, such as 30d. Default: [retention].")
]


def prune(older_than: OlderThan = None, dry_run: DryRun = False, db: Db = None, config: Config = None) -> None:
    """Remove old data, and give disk space back."""
    from fanwatch.config import load_settings
    from fanwatch.operations.removal import Prune
    from fanwatch.session import perform

    if older_than is not None and parse_duration(older_than) is None:
        raise UserError("Write --older-than with its unit, such as 30d or 12h.")
    settings = load_settings(config, db=db)
    own_policy = settings.retention if "retention" in settings.model_fields_set else None
    pruned = perform(settings, Prune(own_policy=own_policy, older_than=older_than, dry_run=dry_run))
    typer.echo(
        f"{'Would remove' if dry_run else 'Removed'} {count(pruned.spans, 'span')}: {count(pruned.runs, 'run')} "
        f"altogether, {pruned.summarised:,} down to a summary, and {count(pruned.other_traces, 'other trace')}."
    )
    if not dry_run:
        typer.echo(f"The store went from {size(pruned.bytes_before)} to {size(pruned.bytes_after)}.")
