"""`Engine` on ClickHouse.

Replicas append side by side, each by its own clock, so spans do not show in the order of their `seq` and no position
could stand for all before it. Each append leaves rows in `arrivals` instead, which stay until their audit is stored.
"""

import itertools
import threading
import time
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from store.clickhouse.client import Database
from store.clickhouse.peers import ClickHousePeers
from store.clickhouse.schema import ARRIVALS, STATE, prepare, read_state
from store.clickhouse.url import parse
from store.clickhouse.writer import Writer
from store.engine import Arrivals, Backlog, Change, Delete, Params, Stats, StoreError
from store.peers import Share
from store.schema import SPAN_WEIGHT, SPANS
from store.tables import TABLES

COPYING = "copying"  # in the state: not 0 while a copy into the store is unfinished

_LONGEST_APPEND_NS = 86_400 * 10**9  # by far
_KEY = list(ARRIVALS.key)
_NONE_HANDED = ARRIVALS.frame().select(_KEY)


class ClickHouseEngine:
    def __init__(self, url: str, share: Share, *, create: bool, for_copy: bool = False) -> None:
        target = parse(url)
        if target.folder and not create and not target.folder.exists():
            raise StoreError(f"There is no store at {target.shown}. Name one with --db.")
        self.db = Database(target)
        try:
            if target.folder:
                target.folder.mkdir(0o700, parents=True, exist_ok=True)
            prepare(self.db, create=create)
            if read_state(self.db, COPYING) and not for_copy:
                raise StoreError(f"A copy into {target.shown} has not finished. Wait, or run `fanwatch copy` again.")
        except BaseException:
            self.db.close()
            raise
        self._writer = Writer(self.db)
        self.peers = ClickHousePeers(self.db, self._writer, share)
        self._lock = threading.Lock()
        self._last_seq = self._appends = 0
        self._positions = itertools.count(1)
        self._handed: dict[int, pl.DataFrame] = {}  # by position: the arrivals up to it that are not dealt with yet

    @property
    def revision(self) -> int:
        """Another process's spans change it with their audit."""
        return self._writer.state() + self._appends

    def query(self, sql: str, params: Params | None = None) -> pl.DataFrame:
        return self.db.query(sql, params)

    def stream(self, sql: str, params: Params | None = None) -> Iterator[pl.DataFrame]:
        return self.db.stream(sql, params)

    def write(self, *changes: Change, position: int | None = None) -> None:
        done = self._handed.get(position or 0, _NONE_HANDED)
        self._writer.write([*changes, Delete(ARRIVALS, done)])
        if len(done):
            with self._lock:
                self._handed = {at: keys.join(done, on=_KEY, how="anti") for at, keys in self._handed.items()}

    def append(self, spans: pl.DataFrame) -> None:
        with self._lock:
            first = max(self._last_seq + 1, time.time_ns())
            self._last_seq = first + len(spans)
        rows = spans.with_columns(seq=first + pl.int_range(len(spans), dtype=pl.Int64))
        self.db.insert(SPANS.name, rows)
        self.await_audit(rows)  # second, so that an auditor finds all that it is told of
        self._appends += 1

    def await_audit(self, rows: pl.DataFrame) -> None:
        """`rows` are stored in `spans`."""
        traces = rows.group_by("trace_id").agg(
            pl.min("arrived_ns"),
            first_seq=pl.min("seq"),
            last_seq=pl.max("seq"),
            new_spans=pl.len().cast(pl.Int64),
            weight=SPAN_WEIGHT.sum(),
        )
        self.db.insert(ARRIVALS.name, traces)

    def arrivals(self, after: int | None, weight: int) -> Arrivals | None:
        share, earlier = self.peers.share, self._handed.get(after or 0, _NONE_HANDED)
        waiting = self.query(
            "SELECT * FROM arrivals WHERE CRC32(trace_id) % $of = $rest ORDER BY first_seq LIMIT $most",
            {"of": share.of, "rest": share.number - 1, "most": weight + len(earlier) + 1},
        ).join(earlier, on=_KEY, how="anti", maintain_order="left")
        if waiting.is_empty():
            return None
        taken = waiting.head(max(1, int((waiting["weight"].cum_sum() <= weight).sum())))
        with self._lock:
            position = next(self._positions)
            self._handed = {after or 0: earlier, position: pl.concat([earlier, taken.select(_KEY)])}
        traces = taken.group_by("trace_id").agg(pl.min("first_seq"), pl.max("last_seq"), pl.sum("new_spans"))
        return Arrivals(traces, position, more=len(taken) < len(waiting))

    def backlog(self) -> Backlog:
        return Backlog(*self.query("SELECT sum(new_spans), min(arrived_ns) FROM arrivals").fill_null(0).row(0))

    def stats(self) -> Stats:
        # In this order, an audit that commits between the two still counts as pending.
        waiting, changed = self.query("SELECT sum(new_spans), uniqExact(trace_id) FROM arrivals").fill_null(0).row(0)
        audited, deferred = self.query("SELECT sum(span_count), countIf(deferred) FROM traces").fill_null(0).row(0)
        return Stats(spans=audited + waiting, pending=deferred + changed)

    def size(self) -> int:
        sql = "SELECT sum(total_bytes) FROM system.tables WHERE database = currentDatabase()"
        return self.query(sql).item() or 0

    def backup(self, target: Path) -> None:
        raise StoreError(
            "`fanwatch backup` copies a DuckDB file. Back this store up with ClickHouse's own "
            f"BACKUP DATABASE {self.db.target.database}."
        )

    def compact(self) -> None:
        self._drop_unacknowledged()
        self.db.command("ALTER TABLE spans APPLY DELETED MASK SETTINGS mutations_sync = 1")
        for table in (STATE, *TABLES):
            if table.key:
                self.db.command(f"OPTIMIZE TABLE {table.name} FINAL")

    def _drop_unacknowledged(self) -> None:
        """Spans whose replica died between its two inserts. Their senders got no 200, and no audit has read them."""
        before = time.time_ns() - _LONGEST_APPEND_NS
        with self._writer.exclusive():  # no trace moves from `arrivals` to `traces` meanwhile
            strays = self.query(
                """SELECT DISTINCT trace_id FROM spans WHERE seq < $before
                   AND trace_id NOT IN (SELECT trace_id FROM arrivals)
                   AND trace_id NOT IN (SELECT trace_id FROM traces)""",
                {"before": before},
            )
            self.write(Delete(SPANS, strays, within=("seq", 0, before)))

    def close(self) -> None:
        self.db.close()
