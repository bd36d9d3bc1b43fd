"""Ways to fill a store."""

import random
import time

import polars as pl

from fanout.report import Audit, Trace
from ingest.protobuf import decode
from store.audits import EXTENTS
from store.derive import derive
from tests.runs import CASES, SECOND, Run, encode

DAY = 86_400 * SECOND


def build(case="clean", seed=0, *, days_ago=0.0):
    run = Run(random.Random(f"{case}{seed}"), time.time_ns() - 600 * SECOND - int(days_ago * DAY))
    run.expected = CASES[case](run)
    return run


def frame(spans, service="review-bot"):
    return decode([encode(spans, service)]).spans


def add_runs(store, runs):
    """Store `fanout.report.Run` records as they are, with no spans behind them."""
    traces = {
        trace: Trace(trace, 0, run.start_ns, run.end_ns, run.service, []) for run in runs for trace in run.trace_ids
    }
    derived, now = derive(Audit(list(runs), list(traces.values()), [])), time.time_ns()
    zero = pl.lit(0, pl.Int64)
    receipts = derived.traces.select(
        "trace_id", first_seq=zero, last_seq=zero, weight=zero, arrived_ns=now, live_ns=now, stalled=False
    )
    nothing = EXTENTS.to_frame().with_columns(new_spans=zero, rest_until_ns=zero)
    store.audits.commit(
        store.audits.compare(derived, store.audits.run_traces(traces)),
        receipts,
        nothing,
        stalls_are_news=False,
        position=None,
    )
