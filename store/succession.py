"""How newly audited runs relate to the stored ones: which they replace, and which ids they may not take."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, replace

import polars as pl

from store.derive import Derived
from store.engine import Engine

_COLUMNS = "run_id, lead_span, start_ns, end_ns, verdict, rules, usd, tokens, pruned, audit_seq"


@dataclass(frozen=True)
class Succession:
    derived: Derived  # what is to be stored
    replaced: pl.DataFrame  # rows of `runs`
    moves: dict[str, str]  # from a replaced run's id to its new one, where they differ
    old_traces: pl.DataFrame  # run_id, trace_id

    def without_traces(self, trace_ids: Collection[str]) -> "Succession":
        gone = self.old_traces.filter(pl.col("trace_id").is_in(list(trace_ids)))
        replaced = self.replaced.join(gone, on="run_id", how="anti")
        return replace(self, derived=self.derived.without_traces(trace_ids), replaced=replaced)


def succeed(engine: Engine, derived: Derived, old_traces: pl.DataFrame) -> Succession:
    """`old_traces` has the stored `run_traces` of the traces that `derived` is the audit of."""
    ids = pl.concat([old_traces["run_id"], derived.runs["run_id"]])
    stored = engine.query(f"SELECT {_COLUMNS} FROM runs WHERE run_id IN $ids", {"ids": ids})
    is_replaced = pl.col("run_id").is_in(old_traces["run_id"].implode()) & ~pl.col("pruned")
    replaced, staying = stored.filter(is_replaced), stored.remove(is_replaced)
    if len(staying):
        derived = _spare(derived, staying, old_traces)
    return Succession(derived, replaced, _moves(derived, replaced, old_traces) if len(replaced) else {}, old_traces)


def _spare(derived: Derived, staying: pl.DataFrame, old_traces: pl.DataFrame) -> Derived:
    """Late spans of a pruned run make no run, and a run whose id is taken gets another."""
    pairs = derived.run_traces.join(old_traces, on="trace_id", suffix="_old").select("run_id", "run_id_old")
    pairs = pl.concat([pairs, derived.runs.select("run_id", run_id_old="run_id")])
    pairs = pairs.join(derived.runs, on="run_id").join(staying, left_on="run_id_old", right_on="run_id", suffix="_old")
    is_new = pl.col("lead_span").is_not_null() & (pl.col("start_ns") > pl.col("end_ns_old"))
    derived = derived.without_runs(pairs.filter(pl.col("pruned") & ~is_new)["run_id"].to_list())
    taken = derived.run_traces.join(staying, on="run_id", how="semi").group_by("run_id").agg(pl.min("trace_id"))
    return derived.renamed({run_id: f"{run_id}~{trace_id}" for run_id, trace_id in taken.iter_rows()})


def _moves(derived: Derived, replaced: pl.DataFrame, old_traces: pl.DataFrame) -> dict[str, str]:
    """A run lives on where its lead is, else under its id, else in the nearest run that shares a trace with it."""
    by_lead = dict(derived.runs.select("lead_span", "run_id").drop_nulls().iter_rows())
    times = {run_id: (start, end) for run_id, start, end in derived.runs["run_id", "start_ns", "end_ns"].iter_rows()}
    sharing = defaultdict(set)
    for old_id, _, new_id in old_traces.join(derived.run_traces, on="trace_id").iter_rows():
        sharing[old_id].add(new_id)
    moves = {}
    for old_id, lead_span, start, end in replaced["run_id", "lead_span", "start_ns", "end_ns"].iter_rows():
        if lead_span in by_lead:
            moves[old_id] = by_lead[lead_span]
        elif old_id not in times and sharing[old_id]:
            overlaps = ((min(end, times[new][1]) - max(start, times[new][0]), new) for new in sharing[old_id])
            moves[old_id] = max(overlaps)[1]
    return {old_id: new_id for old_id, new_id in moves.items() if old_id != new_id}
