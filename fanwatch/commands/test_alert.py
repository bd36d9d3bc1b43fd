"""`fanwatch test-alert`."""

import typer

from fanwatch.commands.options import Config, Db, Webhook
from fanwatch.errors import UserError
from fanwatch.terminal import plain


def try_destinations(db: Db = None, config: Config = None, webhook: Webhook = None) -> None:
    """Send a test alert to every destination. Exit 1 if any does not take it."""
    from fanwatch.address_file import read_address
    from fanwatch.alerts.trial import try_all
    from fanwatch.config import load_settings
    from fanwatch.operations.trial import TryDestinations
    from fanwatch.session import perform

    settings = load_settings(config, db=db, webhook=webhook)
    # A running server knows where its alerts really go. Without one, no store is needed.
    asks_server = config is None and webhook is None and read_address(settings.db) is not None
    errors = perform(settings, TryDestinations()) if asks_server else try_all(settings)
    if not errors:
        raise UserError("No alert destination is set. Give --webhook URL, or add [alerts.destinations.NAME].")
    for name, error in errors.items():
        typer.echo(plain(f"{name}: sent" if error is None else f"{name}: FAILED. {error}"))
    raise typer.Exit(1 if any(errors.values()) else 0)
