"""Figures over the whole store, for monitoring."""

from dataclasses import dataclass

from fanout.report import Spend
from store.engine import Engine

_SPEND = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens", "usd", "unpriced_calls")


@dataclass(frozen=True)
class Totals:
    runs: dict[str, int]  # by verdict
    findings: dict[str, int]  # by rule
    spend: Spend
    alerts: dict[str, int]  # by state


def totals(engine: Engine) -> Totals:
    def count(table: str, column: str) -> dict[str, int]:
        return dict(engine.query(f"SELECT {column}, count(*) AS n FROM {table} GROUP BY {column}").iter_rows())

    sums = engine.query(f"SELECT {', '.join(f'sum({name}) AS all_{name}' for name in _SPEND)} FROM runs").row(0)
    spend = Spend(**{name: amount for name, amount in zip(_SPEND, sums, strict=True) if amount})
    return Totals(count("runs", "verdict"), count("findings", "rule"), spend, count("alerts", "state"))
