"""Audited runs: one by its id, or pages of them."""

import base64
from collections.abc import Collection
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any

import msgspec
import polars as pl

from fanout.report import Run, State, Verdict
from store.engine import Engine
from store.schema import RUNS
from store.scope import IS_FANOUT

ROW_COLUMNS = tuple(name for name in RUNS.schema if name not in ("report", "search"))

_FACET_LIMIT = 1000
_INT64 = range(-(2**63), 2**63)


class BadCursor(ValueError):
    pass


class Sort(StrEnum):
    START = "start"
    USD = "usd"
    TOKENS = "tokens"
    WASTE = "waste"
    MISSING = "missing"
    WORKERS = "workers"
    DURATION = "duration"
    CAP_SHARE = "cap_share"


_SORT_SQL = {
    Sort.START: "start_ns",
    Sort.USD: "usd",
    Sort.TOKENS: "tokens",
    Sort.WASTE: "waste_usd",
    Sort.MISSING: "missing_slices",
    Sort.WORKERS: "worker_count",
    Sort.DURATION: "end_ns - start_ns",
    Sort.CAP_SHARE: "cap_share",
}


@dataclass(frozen=True, kw_only=True)
class RunFilter:
    """Every field that is set must hold."""

    verdicts: Collection[str] = ()  # any of these
    rule: str | None = None
    service: str | None = None
    environment: str | None = None
    task: str | None = None
    model: str | None = None
    since_ns: int | None = None  # by its start
    until_ns: int | None = None  # exclusive
    reviewed: bool | None = None
    claimed_success: bool | None = None
    waste: str | None = None  # a lost state, "after_cap" or "any"
    q: str | None = None  # part of its id, name, task, a trace id, or a worker's id, name or label
    fanouts_only: bool = False  # and runs that could not be audited, which may be fan-outs

    def where(self) -> tuple[str, dict[str, Any]]:
        """A condition on `runs`, and its parameters."""
        tests: list[tuple[str, str, Any]] = [
            ("verdict IN $verdicts", "verdicts", [str(verdict) for verdict in self.verdicts] or None),
            ("has(rules, $rule)", "rule", self.rule),
            ("service = $service", "service", self.service),
            ("environment = $environment", "environment", self.environment),
            ("task = $task", "task", self.task),
            ("has(models, $model)", "model", self.model),
            ("start_ns >= $since_ns", "since_ns", self.since_ns),
            ("start_ns < $until_ns", "until_ns", self.until_ns),
            ("claimed_success = $claimed_success", "claimed_success", self.claimed_success),
            ("position($q IN search) > 0", "q", (self.q or "").strip().lower() or None),
        ]
        conditions = [sql for sql, _, value in tests if value is not None]
        if self.reviewed is not None:
            conditions.append(f"run_id {'' if self.reviewed else 'NOT '}IN (SELECT run_id FROM reviews)")
        if self.waste is not None:
            cause = {"any": "waste", "after_cap": "after_cap"}.get(self.waste) or State(self.waste)
            conditions.append(f"({cause}_tokens > 0 OR {cause}_usd > 0)")
        if self.fanouts_only:
            conditions.append(f"({IS_FANOUT} OR verdict = '{Verdict.AUDIT_ERROR}')")
        return " AND ".join(conditions) or "1 = 1", {name: value for _, name, value in tests if value is not None}


EVERY_RUN = RunFilter()


@dataclass(frozen=True)
class Page:
    rows: pl.DataFrame  # ROW_COLUMNS
    total: int


@dataclass(frozen=True)
class Facets:
    """The values that filters can take: the commonest thousand of each, in alphabetical order."""

    services: list[str]
    environments: list[str]
    tasks: list[str]
    models: list[str]


class Runs:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def any(self) -> bool:
        return not self._engine.query("SELECT run_id FROM runs LIMIT 1").is_empty()

    def resolve(self, run_id: str) -> str | None:
        """The present id of the run that has or had this one."""
        found = self._locate(run_id)
        return None if found is None else str(found["run_id"])

    def row(self, run_id: str) -> dict[str, Any] | None:
        """A run's ROW_COLUMNS, by its present or a former id. Its `audit_seq` changes whenever the run may have."""
        return self._locate(run_id, ROW_COLUMNS)

    def get(self, run_id: str) -> Run | None:
        """By its present or a former id."""
        found = self._locate(run_id, ("run_id", "report"))
        return None if found is None else decode_run(found["run_id"], found["report"])

    def get_many(self, run_ids: Collection[str]) -> dict[str, Run]:
        """By their present ids. Unknown ones are left out."""
        rows = self._engine.query("SELECT run_id, report FROM runs WHERE run_id IN $ids", {"ids": list(run_ids)})
        return {run_id: decode_run(run_id, report) for run_id, report in rows.iter_rows()}

    def newest(
        self, only: RunFilter = EVERY_RUN, *, limit: int = 100, cursor: str | None = None
    ) -> tuple[pl.DataFrame, str | None]:
        """ROW_COLUMNS, newest first, and the cursor for the next page. New runs never shift a later page."""
        where, params = only.where()
        if cursor is not None:
            params["cursor_ns"], params["cursor_id"] = _read_cursor(cursor)
            where += " AND start_ns <= $cursor_ns AND (start_ns < $cursor_ns OR run_id < $cursor_id)"
        rows = self._rows(where, params, "start_ns DESC, run_id DESC", limit + 1, 0)
        if len(rows) <= limit:
            return rows, None
        last = rows.select("start_ns", "run_id").row(limit - 1)
        return rows.head(limit), base64.urlsafe_b64encode(msgspec.json.encode(last)).decode().rstrip("=")

    def page(
        self,
        only: RunFilter = EVERY_RUN,
        *,
        sort: Sort = Sort.START,
        descending: bool = True,
        limit: int = 50,
        offset: int = 0,
    ) -> Page:
        where, params = only.where()
        total = self._engine.query(f"SELECT count(*) AS total FROM runs WHERE {where}", params).item()
        order = f"{_SORT_SQL[sort]} {'DESC' if descending else 'ASC'} NULLS LAST, start_ns DESC, run_id DESC"
        return Page(self._rows(where, params, order, limit, min(offset, total)), total)

    def verdict_counts(self, only: RunFilter = EVERY_RUN) -> dict[Verdict, int]:
        """How many runs of each verdict pass the filter's other tests."""
        where, params = replace(only, verdicts=()).where()
        rows = self._engine.query(f"SELECT verdict, count(*) AS n FROM runs WHERE {where} GROUP BY verdict", params)
        return {Verdict(verdict): count for verdict, count in rows.iter_rows()}

    def facets(self) -> Facets:
        def commonest(column: str, table: str = "runs") -> list[str]:
            sql = f"SELECT {column} FROM {table} GROUP BY {column} ORDER BY count(*) DESC, 1 LIMIT {_FACET_LIMIT}"
            return sorted(filter(None, self._engine.query(sql)[column]))

        return Facets(
            commonest("service"), commonest("environment"), commonest("task"), commonest("model", "run_models")
        )

    def _rows(self, where: str, params: dict[str, Any], order: str, limit: int, offset: int) -> pl.DataFrame:
        # Only the ids are sorted; the other columns are read for the page alone.
        chosen = f"SELECT run_id FROM runs WHERE {where} ORDER BY {order} LIMIT {int(limit)} OFFSET {int(offset)}"
        sql = f"SELECT {', '.join(ROW_COLUMNS)} FROM runs WHERE run_id IN ({chosen}) ORDER BY {order}"
        return self._engine.query(sql, params)

    def _locate(self, run_id: str, columns: tuple[str, ...] = ("run_id",)) -> dict[str, Any] | None:
        for condition in ("run_id = $id", "run_id IN (SELECT run_id FROM aliases WHERE old_id = $id)"):
            rows = self._engine.query(f"SELECT {', '.join(columns)} FROM runs WHERE {condition}", {"id": run_id})
            if len(rows):
                return rows.row(0, named=True)
        return None


def decode_run(run_id: str, report: str) -> Run:
    run = msgspec.json.decode(report, type=Run)
    run.run_id = run_id  # differs where the id that the audit chose was taken
    return run


def _read_cursor(cursor: str) -> tuple[int, str]:
    try:
        start_ns, run_id = msgspec.json.decode(base64.urlsafe_b64decode(cursor + "=="), type=tuple[int, str])
        if start_ns not in _INT64:
            raise ValueError
    except (ValueError, msgspec.DecodeError):
        raise BadCursor("The cursor is not one that a page of runs gave.") from None
    return start_ns, run_id
