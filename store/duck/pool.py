"""Connections to the one file, shared among threads and opened again after a failure."""

import logging
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import duckdb
from duckdb import DuckDBPyConnection as Connection

from store.duck.file import MEMORY_MB, connect, in_use
from store.engine import StoreError, StoreUnavailable

log = logging.getLogger(__name__)

_DRAIN_SECONDS = 10
_MOST_MEMORY_MB = 32 * MEMORY_MB
_OUT_OF_MEMORY = re.compile("Out of Memory|failed to (allocate|pin)|could not allocate")  # also inside other errors
_PASSING = (duckdb.IOException, duckdb.OutOfMemoryException, duckdb.TransactionException)
_FATAL = (duckdb.FatalException, duckdb.InternalException)

# DuckDB's lock keeps out other processes only, and a second opening from this one would drop it.
_held: dict[Path, "Pool"] = {}


class Pool:
    def __init__(self, path: Path) -> None:
        if _held.setdefault(path, self) is not self:
            raise in_use(path)
        self._path, self._memory_mb = path, MEMORY_MB
        try:
            self._root: Connection | None = self._open()
        except BaseException:
            del _held[path]
            raise
        self._idle: list[Connection] = []
        self._leases = 0
        self._draining = self._broken = self._closed = False
        self._changed = threading.Condition()

    @contextmanager
    def lease(self) -> Iterator[Connection]:
        connection = self._take()
        reusable, memory_mb = False, self._memory_mb
        try:
            yield connection
            reusable = True
        except _FATAL + _PASSING as error:
            # DuckDB gives up on a file after some failed writes. Opening it again replays the log.
            self._broken |= isinstance(error, _FATAL) or "invalidated" in str(error)
            with self._changed, suppress(duckdb.Error):  # a file that is opened again gets the new limit then
                if memory_mb == self._memory_mb and self._allow_more(error) and self._root:
                    self._root.execute(f"SET memory_limit = '{self._memory_mb}MB'")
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
    def transaction(self) -> Iterator[Connection]:
        with self.lease() as connection:
            connection.begin()
            yield connection
            connection.commit()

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
            self._root = self._open()
        except StoreError as error:
            raise StoreUnavailable(str(error)) from error
        return self._root

    def _open(self) -> Connection:
        while True:
            try:
                return connect(self._path, self._memory_mb)
            except StoreError as error:
                if not self._allow_more(error):
                    raise

    def _allow_more(self, error: Exception) -> bool:
        """Rows that do not fit the limit would otherwise fail every retry, and stop the store for good."""
        if self._memory_mb >= _MOST_MEMORY_MB or not _OUT_OF_MEMORY.search(str(error)):
            return False
        self._memory_mb *= 2
        log.warning("The store needs more memory, and may now use %d MB.", self._memory_mb)
        return True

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
