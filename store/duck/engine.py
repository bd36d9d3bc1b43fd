"""`Engine` on DuckDB."""

import glob
import itertools
import shutil
import threading
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path

import polars as pl
from duckdb import DuckDBPyConnection as Connection

from store.duck import file
from store.duck.overflow import OVERFLOW, in_bounded_frames, made_whole
from store.duck.pool import Pool
from store.duck.sql import apply, fetch, select, to_frame
from store.engine import Arrivals, Backlog, Change, Insert, Params, Stats, StoreError, StoreUnavailable
from store.schema import SPAN_WEIGHT, SPANS

_STREAM_ROWS = 8192
_SPARE_BYTES = 32 * 2**20
_APPENDED = (SPANS, OVERFLOW[SPANS])


class DuckEngine:
    def __init__(self, path: Path) -> None:
        self._path = path.resolve()
        self._pool = Pool(self._path)
        self._appending = threading.Lock()  # commits become visible in the order of their `seq`
        self._writing = threading.Lock()  # DuckDB fails, rather than waits, when two transactions touch one row
        self._copying = threading.Lock()
        self.revision, self._revisions = 0, itertools.count(1)
        self._stats = (-1, Stats(0, 0))
        self._position: int = self.query("SELECT position FROM fanwatch").item()
        self._last_seq: int = max(self._position, self.query("SELECT max(seq) FROM spans").item() or 0)
        for leftover in self._path.parent.glob(glob.escape(file.draft_prefix(self._path)) + "*"):
            shutil.rmtree(leftover)  # of a compaction that was killed

    def query(self, sql: str, params: Params | None = None) -> pl.DataFrame:
        with self._pool.transaction() as connection:
            return made_whole(fetch(connection, sql, params), partial(fetch, connection))

    def stream(self, sql: str, params: Params | None = None) -> Iterator[pl.DataFrame]:
        with self._pool.lease() as connection:
            reader = select(connection, sql, params).to_arrow_reader(_STREAM_ROWS)
            yield to_frame(reader.schema.empty_table())
            for rows in map(to_frame, reader):
                yield from (made_whole(few, self.query) for few in in_bounded_frames(rows))

    def write(self, *changes: Change, position: int | None = None) -> None:
        with self._writing:
            with self._pool.transaction() as connection:
                for change in changes:
                    apply(connection, change)
                if position is not None:
                    connection.execute("UPDATE fanwatch SET position = ?", [position])
            self._position = position or self._position
            self.revision = next(self._revisions)

    def append(self, spans: pl.DataFrame) -> None:
        with self._appending:
            rows = spans.with_columns(seq=self._last_seq + SPAN_WEIGHT.cum_sum())  # so a stretch bounds rows and bytes
            self._last_seq = rows["seq"][-1]  # also if the insert fails: it may have reached the log
            with self._pool.transaction() as connection:
                apply(connection, Insert(SPANS, rows))
            self.revision = next(self._revisions)

    def arrivals(self, after: int | None, weight: int) -> Arrivals | None:
        after = self._position if after is None else after
        if after >= self._last_seq:
            return None
        first = self.query("SELECT seq FROM spans WHERE seq > $after ORDER BY seq LIMIT 1", {"after": after})
        if first.is_empty():
            return None
        traces = self.query(
            """SELECT trace_id, min(seq) AS first_seq, max(seq) AS last_seq, count(*) AS new_spans FROM spans
               WHERE seq > $after AND seq < $before GROUP BY trace_id""",
            {"after": after, "before": first.item() + weight},
        )
        position = traces.select(pl.max("last_seq")).item() or first.item()
        return Arrivals(traces, position, more=self._last_seq >= first.item() + weight)

    def backlog(self) -> Backlog:
        if self._position >= self._last_seq:
            return Backlog(0, 0)
        sql = "SELECT count(*), coalesce(min(arrived_ns), 0) FROM spans WHERE seq > $position"
        return Backlog(*self.query(sql, {"position": self._position}).row(0))

    def stats(self) -> Stats:
        revision = self.revision
        if self._stats[0] != revision:
            self._stats = revision, self._count()
        return self._stats[1]

    def _count(self) -> Stats:
        with self._pool.transaction() as connection:  # or an audit that commits meanwhile would count its spans twice
            [(position,)] = connection.execute("SELECT position FROM fanwatch").fetchall()
            [(audited, deferred, waiting, changed)] = connection.execute(
                """FROM (SELECT coalesce(sum(span_count), 0), count(*) FILTER (deferred) FROM traces),
                        (SELECT count(*), count(DISTINCT trace_id) FROM spans WHERE seq > ?)""",
                [position],
            ).fetchall()
        return Stats(spans=audited + waiting, pending=deferred + changed)

    def size(self) -> int:
        total = 0
        for path in (self._path, Path(f"{self._path}.wal")):
            with suppress(FileNotFoundError):
                total += path.stat().st_size
        return total

    def backup(self, target: Path) -> None:
        file.require_utf8(target)
        if target.exists() or Path(f"{target}.wal").exists():
            raise StoreError(f"{target} exists already. Choose a new file for the backup.")
        if not target.parent.is_dir():
            raise StoreError(f"The folder {target.parent} does not exist.")
        with self._copying, self._pool.lease() as connection, file.draft_beside(target) as draft:
            _require_room(connection, target.parent)
            with file.drafting(connection, draft):
                connection.begin()
                _copy_new_spans(connection)
                _copy_all_but_spans(connection)
                connection.commit()
            file.put_in_place(draft, target)

    def compact(self) -> None:
        """Copies the store, as DuckDB never shrinks a file. No span may be deleted meanwhile."""
        with self._copying, ExitStack() as outer, ExitStack() as leased:
            connection = leased.enter_context(self._pool.lease())
            _require_room(connection, self._path.parent)
            draft = outer.enter_context(file.draft_beside(self._path))
            leased.enter_context(file.drafting(connection, draft))
            # Most of the bytes are spans, which never change: writers wait only for the rest.
            _copy_new_spans(connection)
            outer.enter_context(self._writing)
            _copy_all_but_spans(connection)
            _copy_new_spans(connection)
            outer.enter_context(self._appending)
            _copy_new_spans(connection)
            leased.close()
            with self._pool.released():
                if Path(f"{self._path}.wal").exists():
                    raise StoreUnavailable("The store's log could not be folded in, so the file keeps its size.")
                file.put_in_place(draft, self._path)

    def close(self) -> None:
        self._pool.close()


def _copy_new_spans(connection: Connection) -> None:
    for name in (table.name for table in _APPENDED):
        [(copied,)] = connection.execute(f"SELECT coalesce(max(seq), 0) FROM draft.{name}").fetchall()
        connection.execute(f"INSERT INTO draft.{name} BY NAME SELECT * FROM store.{name} WHERE seq > ?", [copied])


def _copy_all_but_spans(connection: Connection) -> None:
    for table in file.FILE_TABLES:
        if table not in _APPENDED:
            connection.execute(f"INSERT INTO draft.{table.name} BY NAME SELECT * FROM store.{table.name}")
    connection.execute("UPDATE draft.fanwatch SET position = (SELECT position FROM store.fanwatch)")


def _require_room(connection: Connection, folder: Path) -> None:
    [(used,)] = connection.execute(
        "SELECT used_blocks * block_size FROM pragma_database_size() WHERE database_name = 'store'"
    ).fetchall()
    needed, free = used + _SPARE_BYTES, shutil.disk_usage(folder).free
    if free < needed:
        raise StoreError(
            f"A copy of the store needs up to {needed / 1e6:,.0f} MB, and {folder} has {free / 1e6:,.0f} MB free."
        )
