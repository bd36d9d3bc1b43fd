"""The record: spans go in here, and come back by trace, run or worker."""

import math
import time
from collections import defaultdict
from collections.abc import Callable, Collection

import polars as pl

from fanout.frame import SPAN_SCHEMA, latest_copies
from fanout.report import Run
from store.engine import Engine, Stats, StoreUnavailable

_OF_TRACES = "seq BETWEEN $first_seq AND $last_seq AND trace_id IN $trace_ids"


class Spans:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self.listeners: list[Callable[[], None]] = []  # called after each append
        self._healthy_since_ns = time.time_ns()
        self._vouched_until = math.inf

    @property
    def healthy_since_ns(self) -> int:
        """Silence before this moment may have been our own fault."""
        if time.monotonic() > self._vouched_until:
            self.note_outage()
        return self._healthy_since_ns

    def append(self, spans: pl.DataFrame, *, live: bool = True) -> None:
        """Store a SPAN_SCHEMA frame durably. Spans that are not live are history: they have ended, and never alert."""
        if spans.is_empty():
            return
        rows = spans.select(*SPAN_SCHEMA, arrived_ns=pl.lit(time.time_ns(), pl.Int64), live=pl.lit(live))
        try:
            self._engine.append(rows)
        except StoreUnavailable:
            self.note_outage()
            raise
        for listener in self.listeners:
            listener()

    def note_outage(self) -> None:
        """Senders were just turned away."""
        self._healthy_since_ns = time.time_ns()

    def vouch(self, since_ns: int, seconds: float) -> None:
        """Replicas have taken every span since then. Unless that is said again in time, an outage is assumed."""
        self._healthy_since_ns = max(self.healthy_since_ns, min(since_ns, time.time_ns()))
        self._vouched_until = time.monotonic() + seconds

    def stats(self) -> Stats:
        return self._engine.stats()

    def waiting_since_ns(self) -> int | None:
        """When the oldest span arrived that the auditor has not reached. Runs with a deferred trace wait besides."""
        return self._engine.backlog().since_ns or None

    def of_run(self, run: Run) -> pl.DataFrame:
        """Every span of the run's traces, once, in order of start."""
        return self._read(self._bounds(run.trace_ids))

    def outline(self, run: Run) -> pl.DataFrame:
        """The same spans with only their ids, name, times and status, which is quick however large they are."""
        sql = f"SELECT trace_id, span_id, parent_id, name, start_ns, end_ns, status FROM spans WHERE {_OF_TRACES}"
        copies = self._engine.query(sql, self._bounds(run.trace_ids)).sort("end_ns", "parent_id", "name", "status")
        return copies.unique(["trace_id", "span_id"], keep="last").sort("start_ns", "trace_id", "span_id")

    def under(self, tops: Collection[str], *, stop_at: Collection[str] = (), limit: int | None = None) -> pl.DataFrame:
        """The spans `TRACE:SPAN` and their descendants, once each, in order of start. A top need not have arrived.

        The walk takes the spans in `stop_at` but not what lies under them. With `limit` it keeps the shallowest.
        """
        roots, leaves = list(dict.fromkeys(map(_parse, tops))), set(map(_parse, stop_at))
        bounds = self._bounds({trace_id for trace_id, _ in roots})
        edges = self._engine.query(
            f"SELECT trace_id, parent_id, span_id FROM spans WHERE {_OF_TRACES} ORDER BY start_ns", bounds
        )
        children = defaultdict(list)
        for trace_id, parent_id, span_id in zip(*(column.to_list() for column in edges), strict=True):
            children[trace_id, parent_id].append(span_id)
        found, seen = list(roots), set(roots)
        for parent in found:  # grows as it is walked
            if parent in leaves and parent not in roots:
                continue
            for span_id in children.get(parent, ()):
                if (child := (parent[0], span_id)) not in seen:
                    seen.add(child)
                    found.append(child)
        return self._read_these(bounds, found[:limit])

    def get(self, references: Collection[str]) -> pl.DataFrame:
        """Those of the spans `TRACE:SPAN` that have arrived."""
        wanted = list(map(_parse, references))
        return self._read_these(self._bounds({trace_id for trace_id, _ in wanted}), wanted)

    def _read_these(self, bounds: dict[str, object], wanted: list[tuple[str, int]]) -> pl.DataFrame:
        ids = pl.DataFrame(wanted, schema={"trace_id": pl.String, "span_id": pl.UInt64}, orient="row")
        spans = self._read(bounds | {"span_ids": ids["span_id"]}, "AND span_id IN $span_ids")
        return spans.join(ids, on=ids.columns, how="semi", maintain_order="left")

    def _read(self, params: dict[str, object], condition: str = "") -> pl.DataFrame:
        sql = f"SELECT {', '.join(SPAN_SCHEMA)} FROM spans WHERE {_OF_TRACES} {condition}"
        return latest_copies(self._engine.query(sql, params)).sort("start_ns", "trace_id", "span_id")

    def _bounds(self, trace_ids: Collection[str]) -> dict[str, object]:
        ids = {"trace_ids": list(trace_ids)}
        sql = "SELECT min(first_seq) AS low, max(last_seq) AS high FROM traces WHERE trace_id IN $trace_ids"
        first, last = self._engine.query(sql, ids).row(0)
        return {**ids, "first_seq": first or 0, "last_seq": last or 0}


def _parse(reference: str) -> tuple[str, int]:
    trace_id, _, span_id = reference.partition(":")
    return trace_id, int(span_id, 16)
