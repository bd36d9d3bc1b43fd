"""The auditor's side of the store: what to audit, the spans to do it with, and one commit for the result."""

import time
from collections.abc import Collection, Iterator
from dataclasses import dataclass

import polars as pl

from fanout.frame import SPAN_SCHEMA
from fanout.report import Link, Verdict
from store.derive import Derived
from store.engine import Change, Delete, Engine, Insert, Put, Rekey
from store.peers import Peers
from store.schema import ALIASES, LINKS, RUN_TABLES, RUN_TRACES, SPAN_WEIGHT, TRACE_TABLES, TRACES
from store.succession import Succession, succeed
from store.tables import FOLLOW_RUNS
from store.turn import Turn

EXTENTS = pl.Schema({"trace_id": pl.String(), "first_seq": pl.Int64(), "last_seq": pl.Int64()})

BATCH_WEIGHT = 16_000
_PAGE_TRACES = 100_000

# A larger run rests after an audit, for some times what that took, so it never has more than a share of the auditor.
RESTING_SIZE = 2000
REST_NS_PER_SPAN = 20_000


@dataclass(frozen=True)
class Loaded:
    spans: pl.DataFrame  # SPAN_SCHEMA, whole traces
    receipts: pl.DataFrame  # a row a trace: EXTENTS, weight, arrived_ns, live_ns, stalled


def widest(*extents: pl.DataFrame) -> pl.DataFrame:
    """For each trace, the stretch of `seq` that covers all that these frames know of it."""
    rows = pl.concat([frame.select(*EXTENTS) for frame in extents])
    return rows.group_by("trace_id").agg(pl.min("first_seq"), pl.max("last_seq"))


def batches(traces: pl.DataFrame) -> list[pl.DataFrame]:
    numbered = traces.with_columns(batch=(pl.col("weight").cum_sum() - pl.col("weight")) // BATCH_WEIGHT)
    return numbered.partition_by("batch") if len(traces) else []


class Audits:
    def __init__(self, engine: Engine, peers: Peers) -> None:
        self._engine, self.peers = engine, peers
        self._last_seq = 0
        self.turn = Turn()  # held from reading spans to committing their audit, and to delete any

    def traces(self, trace_ids: Collection[str]) -> pl.DataFrame:
        sql = "SELECT * FROM traces WHERE trace_id IN $ids"
        return self._engine.query(sql, {"ids": trace_ids}) if len(trace_ids) else TRACES.frame()

    def deferred(self) -> pl.DataFrame:
        sql = "SELECT trace_id, weight, rest_until_ns FROM traces WHERE deferred ORDER BY rest_until_ns, trace_id"
        return self._engine.query(sql)

    def unfinished(self) -> pl.DataFrame:
        """The traces of running runs that have not stalled yet, the quietest first."""
        # Step by step, since ClickHouse would read the joined tables whole.
        runs = self._engine.query(
            "SELECT run_id, service, arrived_ns AS quiet_ns FROM runs WHERE verdict = $running AND NOT pruned",
            {"running": Verdict.RUNNING},
        )
        pairs = self._engine.query(
            "SELECT run_id, trace_id FROM run_traces WHERE run_id IN $ids", {"ids": runs["run_id"]}
        )
        traces = self._engine.query(
            "SELECT trace_id, weight FROM traces WHERE trace_id IN $ids AND NOT stalled", {"ids": pairs["trace_id"]}
        )
        return traces.join(pairs, on="trace_id").join(runs, on="run_id").drop("run_id").sort("quiet_ns")

    def history(self, since_ns: int | None = None) -> Iterator[pl.DataFrame]:
        """The traces that are here now and reach into the time since, in pages, in order of arrival."""
        last = self._engine.query("SELECT max(first_seq) AS last FROM traces").item() or 0
        params = {"since": _since(since_ns), "after": 0, "last": last}
        sql = f"""SELECT trace_id, first_seq, last_seq, span_count, weight FROM traces
                  WHERE first_seq > $after AND first_seq <= $last AND end_ns >= $since
                  ORDER BY first_seq LIMIT {_PAGE_TRACES}"""
        while len(page := self._engine.query(sql, params)):
            yield page
            params["after"] = page["first_seq"][-1]

    def history_spans(self, since_ns: int | None) -> int:
        sql = "SELECT sum(span_count) AS spans FROM traces WHERE end_ns >= $since"
        return self._engine.query(sql, {"since": _since(since_ns)}).item() or 0

    def read(self, extents: pl.DataFrame) -> pl.DataFrame:
        """The rows of these traces in one bounded scan, repeats and all."""
        low, high = extents.select(pl.min("first_seq"), pl.max("last_seq")).row(0)
        return self._engine.query(
            "SELECT * FROM spans WHERE seq BETWEEN $low AND $high AND trace_id IN $ids",
            {"low": low or 0, "high": high or 0, "ids": extents["trace_id"]},
        )

    def run_traces(self, trace_ids: Collection[str]) -> pl.DataFrame:
        """Every trace of the stored runs that these traces are part of, and so on from those."""
        sql = """SELECT run_id, trace_id FROM run_traces
                 WHERE run_id IN (SELECT run_id FROM run_traces WHERE trace_id IN $ids)"""
        found, seen, further = [RUN_TRACES.frame().select(RUN_TRACES.key)], set[str](), set(trace_ids)
        while further:
            seen |= further
            found.append(self._engine.query(sql, {"ids": further}))
            further = set(found[-1]["trace_id"].to_list()) - seen
        return pl.concat(found).unique()

    def links(self, fresh: pl.DataFrame, loaded: Collection[str]) -> list[Link]:
        """The links of the loaded traces, and those of other traces under the same keys."""
        if fresh.is_empty():
            return []
        columns = LINKS.key
        sql = f"SELECT {', '.join(columns)} FROM links WHERE link_key IN $keys AND trace_id NOT IN $loaded"
        stored = self._engine.query(sql, {"keys": fresh["link_key"], "loaded": loaded})
        return [Link(*row) for rows in (fresh.select(columns), stored) for row in rows.iter_rows()]

    def load(self, extents: pl.DataFrame, stored: pl.DataFrame, stalling: Collection[str]) -> Loaded:
        """`stored` has these traces' rows, where they have any. Those in `stalling` stall unless they have news."""
        rows = self.read(extents)
        news = (
            rows.select("trace_id", "span_id", "end_ns", "seq", "arrived_ns", "live")
            .sort("seq")
            .unique(["trace_id", "span_id", "end_ns"], keep="first", maintain_order=True)
            .group_by("trace_id")
            .agg(pl.max("arrived_ns"), pl.last("live"), live_ns=pl.col("arrived_ns").filter("live").max())
        )
        last_seen = rows.group_by("trace_id").agg(
            first_seq=pl.min("seq"), last_seq=pl.max("seq"), weight=SPAN_WEIGHT.sum()
        )
        unchanged = pl.col("arrived_ns").eq_missing(pl.col("arrived_ns_stored"))
        stalled = ~pl.col("live") | (unchanged & (pl.col("stalled") | pl.col("trace_id").is_in(list(stalling))))
        receipts = (
            last_seen.join(news, on="trace_id")
            .join(stored["trace_id", "arrived_ns", "stalled"], on="trace_id", how="left", suffix="_stored")
            .select(*EXTENTS, "weight", "arrived_ns", "live_ns", stalled=stalled)
        )
        return Loaded(rows.select(*SPAN_SCHEMA), receipts)

    def compare(self, derived: Derived, run_traces: pl.DataFrame) -> Succession:
        """`run_traces` is what that method gives for the audited traces."""
        return succeed(self._engine, derived, run_traces)

    def commit(
        self,
        succession: Succession,
        receipts: pl.DataFrame,
        deferring: pl.DataFrame,
        *,
        stalls_are_news: bool,
        position: int | None,
    ) -> int:
        """Gives its `audit_seq`. Call it and `compare` within one `peers.exclusive()`.

        `deferring` has EXTENTS, `new_spans` and `rest_until_ns` of the traces whose audit is put off.
        """
        now = time.time_ns()
        # The clock keeps it growing even where the newest rows were deleted before a restart.
        seq = self._last_seq = max(now, (self.peers.last_audit_seq() or self._last_seq or self._greatest_seq()) + 1)
        derived = succession.derived
        stored = self.traces(pl.concat([receipts["trace_id"], deferring["trace_id"]]))
        traces = _audited_traces(derived, receipts, stored, seq, now, stalls_are_news, self.peers.possible)
        of_traces = (
            derived.run_traces.join(traces, on="trace_id").group_by("run_id").agg(pl.max("arrived_ns", "live_seq"))
        )
        runs = derived.runs.join(of_traces, on="run_id", how="left").with_columns(pruned=False, audited_ns=now)
        rows = (runs, derived.workers, derived.findings, derived.run_models, derived.run_traces, traces, derived.links)
        old_runs = succession.replaced["run_id", "audit_seq"]
        old_traces = stored.join(receipts, on="trace_id", how="semi")["trace_id", "audit_seq"]
        self._engine.write(
            *(Delete(table, old_runs) for table in RUN_TABLES),
            *(Delete(table, old_traces) for table in TRACE_TABLES),
            *(
                Insert(table, frame.with_columns(audit_seq=seq))
                for table, frame in zip((*RUN_TABLES, *TRACE_TABLES), rows, strict=True)
            ),
            Put(TRACES, _deferred_traces(deferring, stored, seq)),
            *_follow(succession.moves, derived.runs["run_id"]),
            position=position,
        )
        return seq

    def _greatest_seq(self) -> int:
        return self._engine.query("SELECT max(audit_seq) AS greatest_seq FROM traces").item() or 0


def _since(since_ns: int | None) -> int:
    return -(2**63) if since_ns is None else since_ns


def _audited_traces(
    derived: Derived,
    receipts: pl.DataFrame,
    stored: pl.DataFrame,
    seq: int,
    now: int,
    stalls_are_news: bool,
    has_replicas: bool,
) -> pl.DataFrame:
    sizes = derived.run_traces.join(derived.traces, on="trace_id").select(
        "trace_id", size=pl.sum("span_count").over("run_id")
    )
    size = pl.coalesce("size", "span_count")
    got_live_spans = pl.col("live_ns") > pl.col("arrived_ns_stored").fill_null(0)
    if has_replicas:  # one replica's spans may show only after another's later ones have been audited
        has_grown = (pl.col("span_count") > pl.col("span_count_stored")) | pl.col("deferred")
        got_live_spans |= has_grown & (pl.col("live_ns") == pl.col("arrived_ns"))
    before = stored["trace_id", "arrived_ns", "stalled", "live_seq", "span_count", "deferred"]
    has_stalled = pl.col("stalled") & ~pl.col("stalled_stored") & (pl.col("live_seq") > 0) & stalls_are_news
    return (
        receipts.join(derived.traces, on="trace_id")
        .join(before, on="trace_id", how="left", suffix="_stored")
        .join(sizes.group_by("trace_id").max(), on="trace_id", how="left")
        .with_columns(
            in_run=pl.col("size").is_not_null(),
            live_seq=pl.when(got_live_spans | has_stalled).then(seq).otherwise(pl.col("live_seq").fill_null(0)),
            rest_until_ns=pl.when(size > RESTING_SIZE).then(now + size * REST_NS_PER_SPAN).otherwise(0),
            deferred=False,
        )
        .select(name for name in TRACES.schema if name != "audit_seq")
    )


def _deferred_traces(deferring: pl.DataFrame, stored: pl.DataFrame, seq: int) -> pl.DataFrame:
    if deferring.is_empty():
        return TRACES.frame()
    unaudited = {
        "span_count": 0,
        "weight": 0,
        "start_ns": 0,
        "end_ns": 0,
        "arrived_ns": 0,
        "live_seq": 0,
        "audit_seq": seq,
    }
    blanks = {**unaudited, "service": "", "dialects": [], "in_run": True, "stalled": False}
    return (
        deferring.join(stored, on="trace_id", how="left", suffix="_stored")
        .with_columns(pl.col(name).fill_null(pl.lit(blank, TRACES.schema[name])) for name, blank in blanks.items())
        .with_columns(
            first_seq=pl.min_horizontal("first_seq", "first_seq_stored"),
            last_seq=pl.max_horizontal("last_seq", "last_seq_stored"),
            span_count=pl.col("span_count") + pl.col("new_spans"),
            weight=pl.col("weight") + pl.col("new_spans"),
            deferred=True,
        )
        .drop_nulls("first_seq")  # another process has deleted it meanwhile
        .select(*TRACES.schema)
    )


def _follow(moves: dict[str, str], present_ids: pl.Series) -> list[Change]:
    """Records and former ids follow a run to its new id."""
    if not moves:
        return []
    moved = pl.DataFrame({"old": list(moves), "new": list(moves.values())})
    aliases = moved.remove(pl.col("old").is_in(present_ids.implode())).select(old_id="old", run_id="new")
    return [
        *(Rekey(table, moved) for table in FOLLOW_RUNS),
        Delete(ALIASES, moved.select(old_id="new")),
        Put(ALIASES, aliases),
    ]
