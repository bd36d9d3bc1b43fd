"""Connections to the one file, shared among threads and opened again after a failure."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb
from duckdb import DuckDBPyConnection as Connection

from store.duck.file import connect, in_use
from store.engine import StoreError, StoreUnavailable

_DRAIN_SECONDS = 10
_PASSING = (duckdb.IOException, duckdb.OutOfMemoryException, duckdb.TransactionException)
_FATAL = (duckdb.FatalException, duckdb.InternalException)

# DuckDB's lock keeps out other processes only, and a second opening from this one would drop it.
_held: dict[Path, "Pool"] = {}


class Pool:
    def __init__(self, path: Path) -> None:
        if _held.setdefault(path, self) is not self:
            raise in_use(path)
        try:
            self._root: Connection | None = connect(path)
        except BaseException:
            del _held[path]
            raise
        self._path = path
        self._idle: list[Connection] = []
        self._leases = 0
        self._draining = self._broken = self._closed = False
        self._changed = threading.Condition()

    @contextmanager
    def lease(self) -> Iterator[Connection]:
        connection = self._take()
        reusable = False
        try:
            yield connection
            reusable = True
        except _FATAL + _PASSING as error:
            # DuckDB gives up on a file after some failed writes. Opening it again replays the log.
            self._broken |= isinstance(error, _FATAL) or "invalidated" in str(error)
            raise StoreUnavailable(f"The store is unavailable: {str(error).splitlines()[0]}") from error
        finally:
            if not reusable:
                connection.close()  # which rolls back
            with self._changed:
                if reusable:
                    self._idle.append(connection)
                self._leases -= 1
                self._changed.notify_all()

    @contextmanager
    def released(self) -> Iterator[None]:
        """The file is closed within this block, and leases wait for its end."""
        with self._changed:
            self._changed.wait_for(lambda: not self._draining)
            self._disconnect()
            yield
            self._connect()

    def close(self) -> None:
        with self._changed:
            if not self._closed:
                self._closed = True
                try:
                    self._disconnect()
                finally:
                    del _held[self._path]

    def _take(self) -> Connection:
        with self._changed:
            self._changed.wait_for(lambda: not self._draining)
            if self._closed:
                raise StoreUnavailable("The store is closed.")
            if self._broken:
                self._disconnect()
            root = self._root or self._connect()
            if not self._idle:
                self._idle.append(root.cursor().execute("SET search_path = 'store.main,memory.main'"))
            self._leases += 1
            return self._idle.pop()

    def _connect(self) -> Connection:
        try:
            self._root = connect(self._path)
        except StoreError as error:
            raise StoreUnavailable(str(error)) from error
        return self._root

    def _disconnect(self) -> None:
        self._draining = True
        try:
            if not self._changed.wait_for(lambda: not self._leases, _DRAIN_SECONDS):
                raise StoreUnavailable("The store is busy with an export or a backup. Try again when that is done.")
            for connection in filter(None, [*self._idle, self._root]):
                connection.close()
            self._idle, self._root, self._broken = [], None, False
        finally:
            self._draining = False
            self._changed.notify_all()
