"""Adds runs up into the fields of `fanout.cost.Cost`: one row a group, under the column `key`."""

from typing import Literal

import polars as pl

from fanout.report import LOST_STATES, Verdict
from store.engine import MONEY, Engine
from store.scope import IS_FANOUT, Scope

Grouping = Literal["task", "service", "model", "day"]

DAY_NS = 86_400 * 10**9

_KEYS = {"task": "task", "service": "service", "model": "model", "day": f"intDiv(start_ns, {DAY_NS})"}
_SPEND = ("usd", "tokens", "unpriced_calls")
_WASTE = ("waste_usd", "waste_tokens")
_CAUSES = tuple(f"{cause}_{unit}" for cause in (*LOST_STATES, "after_cap") for unit in ("usd", "tokens"))


def sums_by(engine: Engine, scope: Scope, by: Grouping) -> pl.DataFrame:
    if by == "model":
        source = f"run_models WHERE {scope.condition('run_start_ns')}"
        amounts = [*_SPEND, *_WASTE]
    else:
        source = f"runs WHERE {scope.condition()}"
        amounts = [*_SPEND, *_WASTE, *_CAUSES]
    kinds = engine.query(
        f"""SELECT {_KEYS[by]} AS group_key, verdict, claimed_success, {IS_FANOUT} AS is_fanout,
                   gated_workers > 0 AS is_gated, count(*) AS n, sum(verified_slices) AS sum_verified_slices,
                   {", ".join(f"sum({name}) AS sum_{name}" for name in amounts)}
            FROM {source} GROUP BY group_key, verdict, claimed_success, is_fanout, is_gated""",
        scope.params,
    )
    runs, verdict, is_fanout = pl.col("n").cast(pl.Int64), pl.col("verdict"), _flag("is_fanout")
    sums = kinds.group_by("group_key").agg(
        *(pl.sum(f"sum_{name}").alias(name) for name in (*amounts, "verified_slices")),
        *(pl.col(f"sum_{name}").filter(is_fanout).sum().alias(f"fanout_{name}") for name in _SPEND),
        runs=runs.sum(),
        fanout_runs=runs.filter(is_fanout).sum(),
        gated_runs=runs.filter(_flag("is_gated")).sum(),
        claimed_success_runs=runs.filter(is_fanout & _flag("claimed_success")).sum(),
        hidden_gap_runs=runs.filter(verdict == Verdict.HIDDEN_GAP).sum(),
        no_gap_runs=runs.filter(verdict.is_in([Verdict.VERIFIED, Verdict.UNVERIFIED])).sum(),
        verified_runs=runs.filter(verdict == Verdict.VERIFIED).sum(),
    )
    minutes = _review_minutes(engine, scope, by).cast({"group_key": sums.schema["group_key"]})
    joined = sums.join(minutes, on="group_key", how="left").rename({"group_key": "key"})
    return joined.with_columns(pl.col("review_minutes").fill_null(0).cast(MONEY))


def _review_minutes(engine: Engine, scope: Scope, by: Grouping) -> pl.DataFrame:
    """From tags and from saved reviews. A run's minutes go to its models in proportion to their tokens."""
    columns, in_scope = "run_id, task, service, start_ns, tokens AS run_tokens", f"{scope.condition()} AND {IS_FANOUT}"
    source = f"""(
        SELECT {columns}, review_minutes AS spent FROM runs WHERE {in_scope} AND review_minutes > 0
        UNION ALL
        SELECT {columns}, minutes AS spent FROM runs JOIN reviews USING (run_id) WHERE {in_scope}) AS reviewed"""
    share = "spent"
    if by == "model":
        source = f"(SELECT run_id, model, tokens FROM run_models) AS parts JOIN {source} USING (run_id)"
        share = "CAST(spent AS DOUBLE) * tokens / greatest(run_tokens, 1)"
    minutes = engine.query(
        f"SELECT {_KEYS[by]} AS group_key, sum({share}) AS minutes_spent FROM {source} GROUP BY group_key", scope.params
    )
    return minutes.select("group_key", review_minutes=pl.col("minutes_spent").round(6).cast(MONEY))


def _flag(name: str) -> pl.Expr:
    return pl.col(name).cast(pl.Boolean)  # ClickHouse gives a comparison as a number
