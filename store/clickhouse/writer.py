"""Writes that are whole and in one order, on an engine that has no transactions.

One process writes at a time, under a lease. A write is first saved as one row, the journal, and
whoever takes the lease next finishes a journal that it finds. Rows carry their write's revision as their version, so
a step that lands twice or late undoes nothing.
"""

import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import msgspec
import polars as pl

from store.clickhouse.changes import Step, steps_of
from store.clickhouse.client import Database
from store.clickhouse.lease import Lease
from store.clickhouse.schema import read_state, stamped, write_state
from store.engine import Change, StoreUnavailable

_PATIENCE_SECONDS = 120
_REVISION = "revision"  # negative while its journal is unfinished


class Writer:
    def __init__(self, db: Database) -> None:
        self._db, self._lease = db, Lease(db, "write")
        self._lock = threading.RLock()
        self._revision: int | None = None  # while this process has the lease

    def revision(self) -> int:
        """Grows with each write, and is no less than any `audit_seq` so far."""
        return self._revision or abs(self.state())

    def state(self) -> int:
        """Changes as a write begins, and again as it ends."""
        return read_state(self._db, _REVISION) or 0

    def heal(self) -> None:
        if self.state() < 0 and not self._lease.everyone():
            with self.exclusive():
                pass

    @contextmanager
    def exclusive(self) -> Iterator[None]:
        with self._lock:
            if self._revision is not None:
                yield
                return
            try:
                self._lease.acquire(_PATIENCE_SECONDS)
                self._revision = self._finish_journal()
                yield
            finally:
                self._revision = None
                self._lease.release()

    def write(self, changes: Sequence[Change]) -> None:
        with self.exclusive():
            if not (steps := steps_of(self._db, changes)):
                return
            revision = self._revision = max(self.revision() + 1, time.time_ns(), *_audit_seqs(steps))
            self._require_lease()
            journal = [(table, work if isinstance(work, str) else _pack(work)) for table, work in steps]
            write_state(self._db, _REVISION, -revision, version=2 * revision, payload=msgspec.msgpack.encode(journal))
            self._apply(steps, revision)

    def _finish_journal(self) -> int:
        revision = self.state()
        if revision < 0:
            sql = "SELECT hex(payload) FROM fanwatch WHERE name = $name AND value = $value"
            for text in self._db.query(sql, {"name": _REVISION, "value": revision}).to_series():
                journal = msgspec.msgpack.decode(bytes.fromhex(text))
                steps = [(table, work if isinstance(work, str) else pl.read_ipc(work)) for table, work in journal]
                self._apply(steps, -revision)
        return abs(revision)

    def _apply(self, steps: Sequence[Step], revision: int) -> None:
        for table, work in steps:
            self._require_lease()
            if isinstance(work, str):
                self._db.command(f"DELETE FROM {table} WHERE {work}")
            else:
                self._db.insert(table, stamped(work, revision))
        write_state(self._db, _REVISION, revision, version=2 * revision + 1)

    def _require_lease(self) -> None:
        if not self._lease.is_held:
            raise StoreUnavailable("ClickHouse was out of reach for too long, so a write was given up.")


def _pack(rows: pl.DataFrame) -> bytes:
    return rows.write_ipc(None, compression="lz4").getvalue()


def _audit_seqs(steps: Sequence[Step]) -> Iterator[int]:
    for _, rows in steps:
        if not isinstance(rows, str) and "audit_seq" in rows:
            yield rows.select(pl.max("audit_seq")).item() or 0
