"""`fanwatch prices`."""

from pathlib import Path
from typing import Annotated

import typer

from fanwatch.commands.options import Config
from fanwatch.errors import UserError
from fanwatch.terminal import count, plain

LARGEST_TABLE = 32 * 2**20  # the published one is about 2 MiB

prices = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="Manage the price table.")


@prices.command()
def refresh(
    source: Annotated[
        str | None, typer.Argument(metavar="[URL|FILE]", help="Default: the table that genai-prices publishes.")
    ] = None,
    config: Config = None,
) -> None:
    """Fetch a newer price table. Nothing else ever fetches one."""
    from genai_prices.update_prices import DEFAULT_UPDATE_URL

    from fanwatch.config import load_settings
    from ingest.prices.feed import BadPriceTableError, save_table

    target = load_settings(config).prices.table
    source = source or DEFAULT_UPDATE_URL
    try:
        content = _download(source) if source.lower().startswith(("http://", "https://")) else _read(Path(source))
        if len(content) > LARGEST_TABLE:
            raise BadPriceTableError(f"the table is larger than {LARGEST_TABLE // 2**20} MiB")
        table = save_table(content, target)
    except BadPriceTableError as error:
        raise UserError(f"Prices are unchanged: {error}") from None
    models = sum(len(provider.models) for provider in table.providers.values())
    typer.echo(f"Saved {count(models, 'model')} of {count(len(table.providers), 'provider')} to {plain(str(target))}.")
    typer.echo("New audits use them. To apply them to stored runs: fanwatch reaudit")


def _read(file: Path) -> bytes:
    with file.open("rb") as stream:
        return stream.read(LARGEST_TABLE + 1)


def _download(url: str) -> bytes:
    import httpx

    content = bytearray()
    try:
        with httpx.stream("GET", url, follow_redirects=True, timeout=30) as response:
            if not response.is_success:
                raise UserError(f"Prices are unchanged: {response.url.host} answered {response.status_code}.")
            for chunk in response.iter_bytes():
                content += chunk
                if len(content) > LARGEST_TABLE:
                    break
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise UserError(f"Prices are unchanged: the download failed: {error}") from None
    return bytes(content)
