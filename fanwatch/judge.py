"""Spans in, audit out, under this installation's mappings, prices and default caps."""

import gc
from collections.abc import Container

import polars as pl

from fanout.audit import Policy, audit
from fanout.report import Audit
from fanwatch.settings import Settings
from ingest.dialects.reader import SpanReader
from ingest.prices import Prices


class Judge:
    def __init__(self, settings: Settings) -> None:
        self._reader = SpanReader(settings.mapping)
        self._prices = Prices(settings.prices)
        self._policy = Policy(self._prices, settings.cap_for)

    def audit(self, spans: pl.DataFrame, stalled: Container[str] | None) -> Audit:
        """`spans` holds whole traces, repeats allowed. For `stalled`, see `fanout.audit.audit`."""
        self._prices.reload_if_refreshed()
        result = audit(self._reader.traces(spans), self._policy, stalled)
        gc.collect(1)  # the collector goes by counts, and a few dead objects may hold a great many prompts
        return result
