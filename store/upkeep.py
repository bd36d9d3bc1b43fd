"""Removing data: by age, or one run on request."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import msgspec
import polars as pl

from fanout.report import Run, Verdict
from store.audits import Audits
from store.engine import Change, Delete, Engine, Insert, Put
from store.runs import Runs, decode_run
from store.schema import RUN_TABLES, RUNS, SPANS, TRACE_TABLES, TRACES, WORKERS
from store.spans import Spans
from store.tables import FOLLOW_RUNS

_BATCH_SPANS = 200_000
_BATCH_TRACES = 100_000

# By its own clock, unless that is unset or ahead of ours.
_IS_OLD = "(CASE WHEN end_ns > 0 AND end_ns < arrived_ns THEN end_ns ELSE arrived_ns END) < $before"

Advance = Callable[[int, int], None]  # done, in all


@dataclass
class Removed:
    spans: int = 0
    runs: int = 0  # gone altogether
    summarised: int = 0  # kept without spans or content
    other_traces: int = 0  # that were no run


class Upkeep:
    def __init__(self, engine: Engine, audits: Audits, runs: Runs, spans: Spans) -> None:
        self._engine, self._audits, self._runs, self._spans = engine, audits, runs, spans
        self._removing = threading.Lock()  # a compaction would bring back the spans that are deleted meanwhile

    def compact(self) -> None:
        with self._removing:
            self._engine.compact()

    def delete_run(self, run_id: str) -> bool:
        """Its spans, audit, review and alerts. False where there is no such run."""
        with self._undisturbed():
            if (run := self._runs.get(run_id)) is None:
                return False
            sharing = self._engine.query(
                """SELECT run_id, trace_id FROM run_traces WHERE trace_id IN $ids AND run_id != $id
                   AND run_id IN (SELECT run_id FROM runs WHERE NOT pruned)""",
                {"ids": run.trace_ids, "id": run.run_id},
            )
            shared, ids = set(sharing["trace_id"]), pl.DataFrame({"run_id": [run.run_id]})
            own = pl.DataFrame({"trace_id": list(set(run.trace_ids) - shared)}, {"trace_id": pl.String})
            self._engine.write(
                *(Delete(table, own) for table in (SPANS, *TRACE_TABLES)),
                *self._leave_shared_traces(run, shared, sharing["run_id"].to_list()),
                *(Delete(table, ids) for table in (*RUN_TABLES, *FOLLOW_RUNS)),
            )
        for listener in self._spans.listeners:
            listener()
        return True

    def expire_runs(
        self, before_ns: int, summaries_before_ns: int, removed: Removed, *, dry_run: bool, advance: Advance
    ) -> None:
        """Remove the spans of runs older than the first moment, and all of those older than the second too."""
        old = self._engine.query(
            f"""SELECT run_id, span_count FROM runs WHERE {_IS_OLD}
                AND (NOT pruned OR {_IS_OLD.replace("$before", "$summaries_before")}) ORDER BY audit_seq""",
            {"before": before_ns, "summaries_before": summaries_before_ns},
        )
        done, taken = 0, set[str]()
        for batch in old.with_columns(batch=pl.col("span_count").cum_sum() // _BATCH_SPANS).partition_by("batch"):
            with self._undisturbed():
                runs, traces = self._old_groups(set(batch["run_id"]) - taken, before_ns, summaries_before_ns)
                gone, kept = runs.filter("expired"), runs.filter(~pl.col("expired") & ~pl.col("pruned"))
                if not dry_run:
                    self._engine.write(
                        *_drop_traces(traces),
                        *(Delete(table, gone["run_id", "audit_seq"]) for table in RUN_TABLES),
                        *(Delete(table, gone.select("run_id")) for table in FOLLOW_RUNS),
                        *self._summarise(kept),
                    )
            taken |= set(runs["run_id"]) - set(batch["run_id"]) | set(runs.filter("shares")["run_id"])
            removed.spans += int(traces["span_count"].sum())
            removed.runs += len(gone)
            removed.summarised += len(kept)
            advance(done := done + len(batch), len(old))

    def expire_other_traces(self, before_ns: int, removed: Removed, *, dry_run: bool, advance: Advance) -> None:
        where = f"NOT in_run AND NOT deferred AND {_IS_OLD}"
        params = {"before": before_ns, "after": 0}
        total, done = self._engine.query(f"SELECT count(*) AS n FROM traces WHERE {where}", params).item(), 0
        sql = f"SELECT * FROM traces WHERE {where} AND first_seq > $after ORDER BY first_seq LIMIT {_BATCH_TRACES}"
        while True:
            with self._undisturbed():
                if (traces := self._engine.query(sql, params)).is_empty():
                    return
                if not dry_run:
                    self._engine.write(*_drop_traces(traces))
            params["after"] = traces["first_seq"][-1]
            removed.spans += int(traces["span_count"].sum())
            removed.other_traces += len(traces)
            advance(done := done + len(traces), max(done, total))

    @contextmanager
    def _undisturbed(self) -> Iterator[None]:
        with self._removing, self._audits.turn, self._audits.peers.exclusive():
            yield

    def _old_groups(self, run_ids: set[str], before_ns: int, summaries_ns: int) -> tuple[pl.DataFrame, pl.DataFrame]:
        """These runs and their traces. Runs that share a trace go together, once all of them are old."""
        own = self._engine.query("SELECT trace_id FROM run_traces WHERE run_id IN $ids", {"ids": run_ids})
        pairs = self._audits.run_traces(own["trace_id"].to_list())
        runs = self._engine.query(
            f"""SELECT run_id, audit_seq, pruned, {_IS_OLD} AND verdict != $running AS is_old,
                       {_IS_OLD.replace("$before", "$summaries_before")} AS expired FROM runs WHERE run_id IN $ids""",
            {"ids": pairs["run_id"], "before": before_ns, "summaries_before": summaries_ns, "running": Verdict.RUNNING},
        )
        traces = self._audits.traces(pairs["trace_id"].to_list())
        young = pairs.join(runs.remove("is_old"), on="run_id", how="semi")["trace_id"]
        spared = self._audits.run_traces({*young, *traces.filter("deferred")["trace_id"]})
        shared = pairs.filter(pl.col("trace_id").is_duplicated())["run_id"]
        runs = runs.join(spared, on="run_id", how="anti").with_columns(shares=pl.col("run_id").is_in(shared.implode()))
        return runs, traces.join(spared, on="trace_id", how="anti")

    def _summarise(self, runs: pl.DataFrame) -> list[Change]:
        if runs.is_empty():
            return []
        low, high = runs.select(low=pl.min("audit_seq"), high=pl.max("audit_seq")).row(0)
        params = {"ids": runs["run_id"], "low": low, "high": high}
        where = "audit_seq BETWEEN $low AND $high AND run_id IN $ids"
        rows = self._engine.query(f"SELECT * FROM runs WHERE {where}", params)
        reports = [_without_content(decode_run(*row)) for row in rows["run_id", "report"].iter_rows()]
        workers = self._engine.query(f"SELECT * FROM workers WHERE {where}", params)
        return [
            Delete(RUNS, runs["run_id", "audit_seq"]),
            Delete(WORKERS, runs["run_id", "audit_seq"]),
            Insert(RUNS, rows.with_columns(report=pl.Series(reports, dtype=pl.String), pruned=True)),
            Insert(WORKERS, workers.with_columns(contract_objective=pl.lit(None, pl.String))),
        ]

    def _leave_shared_traces(self, run: Run, trace_ids: set[str], other_ids: list[str]) -> list[Change]:
        """Take a run's spans out of traces that hold other runs too, and have the rest audited again."""
        if not trace_ids:
            return []
        others = {top for other in self._runs.get_many(other_ids).values() for top in _tops(other)}
        spans = self._spans.under(_tops(run), stop_at=others)["trace_id", "span_id"]
        doomed = spans.filter([f"{trace}:{span:016x}" not in others for trace, span in spans.iter_rows()])
        traces = self._audits.traces(trace_ids).with_columns(deferred=True, rest_until_ns=pl.lit(0, pl.Int64))
        return [Delete(SPANS, doomed), Put(TRACES, traces)]


def _tops(run: Run) -> list[str]:
    return [*filter(None, [run.lead_span]), *(top for worker in run.workers for top in worker.spans)]


def _drop_traces(traces: pl.DataFrame) -> list[Change]:
    if traces.is_empty():
        return []
    low, high = traces.select(pl.min("first_seq"), pl.max("last_seq")).row(0)
    return [
        Delete(SPANS, traces.select("trace_id"), within=("seq", low, high)),
        *(Delete(table, traces["trace_id", "audit_seq"]) for table in TRACE_TABLES),
    ]


def _without_content(run: Run) -> str:
    """Every field that `fanout.report` marks as content."""
    run.answer = None
    for worker in run.workers:
        worker.task = worker.error = None
        if worker.contract:
            worker.contract.objective = None
        for vote in worker.votes:
            vote.reason = None
    return msgspec.json.encode(run).decode()
