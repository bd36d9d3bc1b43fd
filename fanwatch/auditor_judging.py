"""Where batches are judged: in this process, or in one of their own so that requests never wait for the GIL."""

import gc
import logging
import multiprocessing
import os
import signal
import threading
from concurrent.futures import BrokenExecutor, Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import dataclass

import polars as pl

from fanout.frame import SPAN_SCHEMA
from fanout.report import AUDIT_VERSION, Audit, Run, Spend, Trace, Verdict
from fanwatch.judge import Judge
from fanwatch.settings import Settings
from store.derive import Derived, derive

log = logging.getLogger(__name__)

_judges: list[tuple[Settings, Judge]] = []  # the last two: a dry run with new settings alternates with live audits


@dataclass(frozen=True)
class Case:
    settings: Settings
    spans: pl.DataFrame
    stalled: frozenset[str]

    def of(self, trace_ids: list[str]) -> "Case":
        return Case(self.settings, self.spans.filter(pl.col("trace_id").is_in(trace_ids)), self.stalled)


class Judging:
    def __init__(self, *, isolated: bool) -> None:
        self._isolated = isolated
        self._executor: Executor | None = None
        self._lock = threading.Lock()

    def warm_up(self, settings: Settings) -> None:
        self.submit(Case(settings, pl.DataFrame(schema=SPAN_SCHEMA), frozenset()))

    def submit(self, case: Case) -> Future[Derived]:
        with self._lock:
            try:
                self._executor = self._executor or self._start()
                return self._executor.submit(_judge, case)
            except BrokenExecutor:
                log.warning("The auditor's process died, and is started again.")
                self._executor = self._start()
                return self._executor.submit(_judge, case)

    def result(self, case: Case, future: Future[Derived]) -> Derived:
        """Traces that make the judge raise or die become `audit_error` runs, and hold up no other."""
        if (error := future.exception()) is None:
            return future.result()
        self.submit(case.of([])).result()  # if this raises too, no trace is to blame
        trace_ids = case.spans["trace_id"].unique().sort().to_list()
        culprits = self._culprits(case, trace_ids)
        if culprits:
            log.error("Could not audit the traces %s", ", ".join(culprits[:10]), exc_info=error)
        rest = case.of(sorted(set(trace_ids) - set(culprits)))
        return self.result(rest, self.submit(rest)) + derive(_unauditable(case.of(culprits).spans, error))

    def close(self) -> None:
        with self._lock:
            if self._executor:
                self._executor.shutdown(cancel_futures=True)
            self._executor = None

    def _culprits(self, case: Case, trace_ids: list[str]) -> list[str]:
        if self.submit(case.of(trace_ids)).exception() is None:
            return []
        half = len(trace_ids) // 2
        within = self._culprits(case, trace_ids[:half]) + self._culprits(case, trace_ids[half:]) if half else []
        return within or trace_ids

    def _start(self) -> Executor:
        if not self._isolated:
            return ThreadPoolExecutor(1, "judge")
        return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _serve_parent)


def _judge(case: Case) -> Derived:
    judge = next((judge for settings, judge in _judges if settings == case.settings), None)
    if judge is None:
        judge = Judge(case.settings)
        _judges[:] = [*_judges[-1:], (case.settings, judge)]
    return derive(judge.audit(case.spans, case.stalled))


def _serve_parent() -> None:
    """Ctrl-C is for the parent to handle, and its death, however sudden, ends this process."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    gc.disable()  # the judge collects after each batch, which is enough
    parent = multiprocessing.parent_process()
    assert parent is not None

    def follow() -> None:
        parent.join()
        os._exit(0)

    threading.Thread(target=follow, daemon=True).start()


def _unauditable(spans: pl.DataFrame, error: BaseException) -> Audit:
    service = pl.col("resource").str.json_path_match("$['service.name']").min().fill_null("")
    rows = spans.group_by("trace_id").agg(pl.n_unique("span_id"), pl.min("start_ns"), pl.max("end_ns"), service)
    traces = [Trace(*row, dialects=[]) for row in rows.iter_rows()]  # type: ignore[misc]
    runs = [
        Run(
            run_id=trace.trace_id,
            verdict=Verdict.AUDIT_ERROR,
            summary=f"The audit of this trace failed ({type(error).__name__}). Its spans are kept.",
            name=trace.trace_id,
            task="",
            service=trace.service,
            environment="",
            start_ns=trace.start_ns,
            end_ns=trace.end_ns,
            trace_ids=[trace.trace_id],
            span_count=trace.span_count,
            spend=Spend(),
            lead_spend=Spend(),
            gate_spend=Spend(),
            audit_version=AUDIT_VERSION,
            prices_version="",
        )
        for trace in traces
    ]
    return Audit(runs, traces, [])
