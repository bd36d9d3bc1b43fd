"""What the first page says. Counts of runs are of fan-outs; spend is of all runs."""

import time
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any, Generic, TypeVar

import msgspec

from fanout.cost import Cost
from fanout.money import ZERO
from fanout.report import Cap, Verdict
from store.costs import Costs
from store.engine import Engine
from store.scope import IS_FANOUT, Scope

Item = TypeVar("Item")

_HEADING = "run_id, name, task, service, start_ns, usd, tokens, unpriced_calls"


@dataclass(frozen=True)
class Figures:
    now: Cost
    previous: Cost | None  # for the period of the same length just before; None for all time


@dataclass(frozen=True)
class VerdictCount:
    start_ns: int  # of its bucket
    verdict: Verdict
    runs: int


@dataclass(frozen=True)
class Listing(Generic[Item]):
    total: int
    items: list[Item]  # the first few


@dataclass(frozen=True)
class Heading:
    run_id: str
    name: str
    task: str
    service: str
    start_ns: int
    usd: Decimal
    tokens: int
    unpriced_calls: int


@dataclass(frozen=True)
class LiveRun(Heading):
    workers: int
    cap: Cap | None  # the one that it has used most of
    cap_share: float | None


@dataclass(frozen=True)
class Gap(Heading):
    summary: str
    missing_slices: int


class _CapsOfReport(msgspec.Struct):
    caps: list[Cap] = []


class Overview:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._costs = Costs(engine)

    def figures(self, scope: Scope, hourly_rate: Decimal = ZERO) -> Figures:
        now = self._costs.total(scope, hourly_rate)
        if scope.since_ns is None:
            return Figures(now, None)
        length_ns = max((time.time_ns() if scope.until_ns is None else scope.until_ns) - scope.since_ns, 0)
        before = replace(scope, since_ns=scope.since_ns - length_ns, until_ns=scope.since_ns)
        return Figures(now, self._costs.total(before, hourly_rate))

    def verdicts(self, scope: Scope, bucket_ns: int) -> list[VerdictCount]:
        """In order of time. Buckets start at multiples of their length, and empty ones are left out."""
        counts = self._engine.query(
            f"""SELECT intDiv(start_ns, {int(bucket_ns)}) AS bucket, verdict, count(*) AS n FROM runs
                WHERE {scope.condition()} AND {IS_FANOUT} GROUP BY bucket, verdict ORDER BY bucket, verdict""",
            scope.params,
        )
        return [
            VerdictCount(bucket * bucket_ns, Verdict(verdict), runs) for bucket, verdict, runs in counts.iter_rows()
        ]

    def live(self, scope: Scope, limit: int = 5) -> Listing[LiveRun]:
        """Nearest their cap first. A run that began before the period is listed too, since it is spending now."""
        total, rows = self._first_runs(
            replace(scope, since_ns=None),
            columns="worker_count AS workers, cap_share, cap_kind, report",
            condition="verdict = 'running'",
            order="cap_share DESC NULLS LAST, usd DESC",
            limit=limit,
        )
        return Listing(total, [_live_run(**row) for row in rows])

    def unreviewed_gaps(self, scope: Scope, limit: int = 5) -> Listing[Gap]:
        """Newest first."""
        total, rows = self._first_runs(
            scope,
            columns="summary, missing_slices",
            condition="verdict = 'hidden_gap' AND run_id NOT IN (SELECT run_id FROM reviews)",
            order="start_ns DESC",
            limit=limit,
        )
        return Listing(total, [Gap(**row) for row in rows])

    def _first_runs(
        self, scope: Scope, *, columns: str, condition: str, order: str, limit: int
    ) -> tuple[int, list[dict[str, Any]]]:
        source = f"FROM runs WHERE {scope.condition()} AND {condition}"
        total: int = self._engine.query(f"SELECT count(*) AS n {source}", scope.params).item()
        first = f"SELECT {_HEADING}, {columns} {source} ORDER BY {order}, run_id LIMIT {int(limit)}"
        return total, self._engine.query(first, scope.params).to_dicts() if total else []


def _live_run(report: str, cap_kind: str | None, **fields: Any) -> LiveRun:
    caps = msgspec.json.decode(report, type=_CapsOfReport).caps
    return LiveRun(**fields, cap=next((cap for cap in caps if cap.kind == cap_kind), None))
