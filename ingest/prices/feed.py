"""The published form of the price table: reading it, and saving a newer one."""

import os
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import msgspec
from genai_prices.types import _providers_from_raw

from ingest.prices.table import PriceTable, tariff_of


class BadPriceTableError(ValueError):
    """The bytes are no usable price table."""


class _Feed(msgspec.Struct):
    providers: list[dict[str, Any]]


def parse_table(content: bytes) -> PriceTable:
    try:
        feed = msgspec.json.decode(content, type=_Feed | list[dict[str, Any]])
        listed = feed.providers if isinstance(feed, _Feed) else feed
        # Extractors read API responses. They play no part in a price, and may name units that this version lacks.
        providers = _providers_from_raw([provider | {"extractors": None} for provider in listed])
        priced = 0
        for provider in providers:
            for clause in filter(None, (provider.provider_match, provider.model_match)):
                clause.is_match("")  # raises on a bad pattern now, not in an audit
            for entry in provider.models:
                entry.is_match("")
                priced += any(period.tiers for period in tariff_of(entry).periods)
    except Exception as error:  # the library's parser raises many kinds
        raise BadPriceTableError(f"not a genai-prices table: {' '.join(str(error).split())[:300]}") from error
    if not priced:
        raise BadPriceTableError("the table holds no prices")
    return PriceTable(providers)


def save_table(content: bytes, path: Path) -> PriceTable:
    """Replace the saved table at once, and only with a valid one."""
    table = parse_table(content)
    path.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=path.parent) as folder:
        draft = Path(folder) / path.name
        with draft.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    return table
