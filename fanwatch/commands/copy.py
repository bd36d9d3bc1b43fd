from typing import Annotated

import typer

from fanwatch.commands.options import Config, Db
from fanwatch.errors import UserError
from fanwatch.terminal import count, plain, progress_bars


def copy(
    source: Annotated[str, typer.Argument(metavar="FILE", help="A DuckDB store that no server holds, or a backup.")],
    db: Db = None,
    config: Config = None,
) -> None:
    """Copy a DuckDB store into the ClickHouse database that --db names, with its reviews and alerts."""
    from fanwatch.config import load_settings
    from store import StoreInUse, open_store
    from store.clickhouse.copy import copy_store
    from store.location import is_url

    settings = load_settings(config, db=db)
    if is_url(source) or not is_url(settings.db):
        raise UserError("A copy goes from a DuckDB file to ClickHouse: fanwatch copy FILE --db clickhouse://HOST/NAME")
    try:
        store = open_store(source, create=False)
    except StoreInUse:
        raise UserError(f"{source} is in use. Stop its server, or copy a file from `fanwatch backup`.") from None
    with store, progress_bars() as progress:
        rows = copy_store(store.engine, settings.db, progress)
    spans, runs = count(rows["spans"], "span"), count(rows["runs"], "run")
    records = f"{count(rows['reviews'], 'review')} and {count(rows['alerts'], 'alert')}"
    typer.echo(f"Copied {spans}, {runs}, {records} to {plain(settings.shown_db)}.")
