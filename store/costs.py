"""The cost audit: what groups of runs spent, and what they delivered for it."""

from dataclasses import dataclass
from datetime import date, timedelta
from decimal import Decimal
from typing import Any, Literal

import polars as pl

from fanout.cost import Cost, dollars_per, review_dollars
from fanout.money import ZERO
from store.cost_sums import Grouping, sums_by
from store.engine import Engine
from store.scope import IS_FANOUT, Scope

WorkerOrder = Literal["waste_usd", "waste_tokens", "refusal_rate"]


@dataclass(frozen=True)
class CostAudit:
    groups: list[Cost]  # days in order, other groups by dollars
    total: Cost
    omitted_groups: int  # beyond the limit: the cheapest, or the earliest days. The total includes them


@dataclass(frozen=True)
class WorkerCost:
    """All the workers of one name in one service. Spend is their own, without their sub-workers'."""

    name: str
    service: str
    attempts: int  # that have ended
    refused: int
    lost: int  # their spend reached no answer
    usd: Decimal
    tokens: int
    unpriced_calls: int
    waste_usd: Decimal
    waste_tokens: int
    refusal_rate: float | None


@dataclass(frozen=True)
class Comparison:
    """A task's finished fan-outs against its single-agent runs."""

    task: str
    fanout_runs: int
    single_runs: int
    fanout_tokens_per_run: float
    single_tokens_per_run: float
    fanout_usd_per_run: Decimal | None
    single_usd_per_run: Decimal | None
    unpriced_calls: int

    @property
    def token_multiple(self) -> float | None:
        return self.fanout_tokens_per_run / self.single_tokens_per_run if self.single_tokens_per_run else None


class Costs:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def total(self, scope: Scope, hourly_rate: Decimal = ZERO) -> Cost:
        return _total(sums_by(self._engine, scope, "service"), hourly_rate)

    def audit(self, scope: Scope, by: Grouping, hourly_rate: Decimal = ZERO, limit: int | None = None) -> CostAudit:
        """By model, a group holds that model's part of the spend of the runs that used it."""
        sums = sums_by(self._engine, scope, by)
        total = self.total(scope, hourly_rate) if by == "model" else _total(sums, hourly_rate)
        shown = len(sums) if limit is None else min(limit, len(sums))
        if by == "day":
            rows = [row | {"key": _day(row["key"])} for row in sums.sort("key").tail(shown).to_dicts()]
        else:
            rows = sums.sort("usd", "tokens", "key", descending=[True, True, False]).head(shown).to_dicts()
        return CostAudit([_cost(row, hourly_rate) for row in rows], total, len(sums) - shown)

    def workers(self, scope: Scope, order: WorkerOrder = "waste_usd", limit: int = 20) -> list[WorkerCost]:
        """The worst first."""
        by_state = self._engine.query(
            f"""SELECT name, service, state, waste IS NOT NULL AS is_lost, count(*) AS n, sum(usd) AS sum_usd,
                       sum(tokens) AS sum_tokens, sum(unpriced_calls) AS sum_unpriced_calls
                FROM workers WHERE {scope.condition("run_start_ns")} GROUP BY name, service, state, is_lost""",
            scope.params,
        )
        n, state, is_lost = pl.col("n").cast(pl.Int64), pl.col("state"), pl.col("is_lost").cast(pl.Boolean)
        ranked = (
            by_state.group_by("name", "service")
            .agg(
                attempts=n.filter(~state.is_in(["working", "paused"])).sum(),
                refused=n.filter(state == "refused").sum(),
                lost=n.filter(is_lost).sum(),
                usd=pl.sum("sum_usd"),
                tokens=pl.sum("sum_tokens"),
                unpriced_calls=pl.sum("sum_unpriced_calls"),
                waste_usd=pl.col("sum_usd").filter(is_lost).sum(),
                waste_tokens=pl.col("sum_tokens").filter(is_lost).sum(),
            )
            .with_columns(refusal_rate=(pl.col("refused") / pl.col("attempts")).fill_nan(None))
            .sort(order, "lost", "tokens", "name", "service", descending=[True] * 3 + [False] * 2, nulls_last=True)
        )
        return [WorkerCost(**row) for row in ranked.head(limit).to_dicts()]

    def comparisons(self, scope: Scope, limit: int = 20) -> list[Comparison]:
        """For the tasks that ran both ways, those with most tokens in fan-outs first."""
        sums = self._engine.query(
            f"""SELECT task, CASE WHEN verdict = 'single' THEN 'single' ELSE 'fanout' END AS kind, count(*) AS n,
                       sum(tokens) AS sum_tokens, sum(usd) AS sum_usd, sum(unpriced_calls) AS sum_unpriced_calls
                FROM runs
                WHERE {scope.condition()}
                  AND (verdict = 'single' OR {IS_FANOUT} AND verdict NOT IN ('running', 'incomplete', 'audit_error'))
                GROUP BY task, kind""",
            scope.params,
        )
        both = sums.filter(kind="fanout").join(sums.filter(kind="single"), on="task", suffix="_single")
        return [
            Comparison(
                task=row["task"],
                fanout_runs=row["n"],
                single_runs=row["n_single"],
                fanout_tokens_per_run=row["sum_tokens"] / row["n"],
                single_tokens_per_run=row["sum_tokens_single"] / row["n_single"],
                fanout_usd_per_run=dollars_per(row["sum_usd"], row["n"]),
                single_usd_per_run=dollars_per(row["sum_usd_single"], row["n_single"]),
                unpriced_calls=row["sum_unpriced_calls"] + row["sum_unpriced_calls_single"],
            )
            for row in both.sort("sum_tokens", "task", descending=[True, False]).head(limit).to_dicts()
        ]

    def unpriced_models(self, scope: Scope, limit: int = 100) -> dict[str, int]:
        """How many calls of each model have no price or no usage, most first."""
        rows = self._engine.query(
            f"""SELECT model, sum(unpriced_calls) AS calls FROM run_models
                WHERE {scope.condition("run_start_ns")} AND unpriced_calls > 0
                GROUP BY model ORDER BY calls DESC, model LIMIT {int(limit)}""",
            scope.params,
        )
        return dict(rows.iter_rows())


def _total(sums: pl.DataFrame, hourly_rate: Decimal) -> Cost:
    return _cost(sums.drop("key").sum().row(0, named=True), hourly_rate)


def _cost(sums: dict[str, Any], hourly_rate: Decimal) -> Cost:
    return Cost(**sums, review_usd=review_dollars(sums["review_minutes"], hourly_rate))


def _day(number: int) -> str:
    return (date(1970, 1, 1) + timedelta(days=number)).isoformat()
