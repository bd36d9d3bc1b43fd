"""The price list that the audit uses."""

import logging
from collections.abc import Iterator
from decimal import Decimal
from functools import cache, lru_cache
from hashlib import sha256
from importlib import metadata
from typing import TYPE_CHECKING

from fanout.money import Terms
from ingest.prices import names
from ingest.prices.settings import PriceSettings
from ingest.prices.tariff import UNPRICED, Tariff

if TYPE_CHECKING:
    from ingest.prices.table import PriceTable

logger = logging.getLogger(__name__)

_REMEMBERED_MODELS = 4096
_LONGEST_NAME = 512


class Prices:
    """A `fanout.money.PriceList`: the user's prices, then the refreshed table, then the one that the library ships."""

    def __init__(self, settings: PriceSettings) -> None:
        self._settings = settings
        self._own = {names.plain_model(model): Tariff.own(price) for model, price in settings.models.items()}
        self._load(self._saved_stamp())

    @property
    def version(self) -> str:
        return self._version

    def price(
        self,
        provider: str,
        model: str,
        at_ns: int,
        tokens_in: int,
        tokens_out: int,
        cache_read: int,
        cache_write: int,
        terms: Terms | None = None,
    ) -> Decimal | None:
        if len(provider) + len(model) > _LONGEST_NAME:  # no model's name, and too large to remember
            return None
        return self._tariff(provider, model).price(at_ns, tokens_in, tokens_out, cache_read, cache_write, terms)

    def reload_if_refreshed(self) -> None:
        """Take up a table saved since the last look. Call it between audits, so that each has one set of prices."""
        if (stamp := self._saved_stamp()) != self._stamp:
            self._load(stamp)

    def _saved_stamp(self) -> tuple[int, int, int] | None:
        try:
            status = self._settings.table.stat()
        except OSError:
            return None
        return status.st_ino, status.st_mtime_ns, status.st_size

    def _load(self, stamp: tuple[int, int, int] | None) -> None:
        self._stamp = stamp
        self._saved: PriceTable | None = None
        parts = [f"genai-prices {metadata.version('genai-prices')}"]
        if stamp:
            from ingest.prices.feed import BadPriceTableError, parse_table

            try:
                content = self._settings.table.read_bytes()
                self._saved = parse_table(content)
                parts.append(f"refreshed {_digest(content)}")
            except (OSError, BadPriceTableError) as error:
                logger.warning("Using the built-in prices, not %s: %s", self._settings.table, error)
        if self._own:
            parts.append(f"own {_digest(repr(sorted(self._own.items())).encode())}")
        self._version = ", ".join(parts)
        self._tariff = lru_cache(_REMEMBERED_MODELS)(self._resolve)

    def _resolve(self, provider: str, model: str) -> Tariff:
        return (
            self._own_tariff(provider, model)
            or (self._saved and self._saved.tariff(provider, model))
            or _bundled_table().tariff(provider, model)
            or UNPRICED
        )

    def _own_tariff(self, provider: str, model: str) -> Tariff | None:
        for host, name in _readings(provider, names.plain_model(model)):
            for key, tariff in self._own.items():
                parts = names.split_prefix(key)
                if parts and parts[1] == name and names.provider_key(parts[0]) == names.provider_key(host):
                    return tariff
            if name in self._own:
                return self._own[name]
        return None


def _readings(provider: str, name: str) -> Iterator[tuple[str, str]]:
    """What a user may have called this provider and model, most exact first."""
    for stem in (name, names.undated(name)):
        yield provider, stem
        yield provider, names.BEDROCK_REGION.sub("", stem)
    if (parts := names.split_prefix(name)) and parts[0] != "ft":  # a fine-tune is not its base model
        prefix, rest = parts
        for host, stem in _readings(prefix, rest):
            yield host, stem
            yield provider, stem


def _digest(content: bytes) -> str:
    return sha256(content).hexdigest()[:8]


@cache
def _bundled_table() -> "PriceTable":
    # Imported on first use: the library is slow to load, and most commands price nothing.
    from genai_prices.data_snapshot import get_snapshot

    from ingest.prices.table import PriceTable

    return PriceTable(get_snapshot().providers)
