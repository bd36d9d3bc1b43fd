"""Clients of one database, shared among threads, and what their errors mean."""

import io
import logging
import random
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import TYPE_CHECKING, TypeVar

import polars as pl

from store.clickhouse.sql import bind, to_frame
from store.clickhouse.url import Target
from store.engine import Params, StoreError, StoreInUse, StoreUnavailable

if TYPE_CHECKING:
    from clickhouse_connect.driver import Client

Result = TypeVar("Result")

_SETTINGS = {
    "final": 1,  # a replaced or deleted row never shows, whether or not its parts have merged
    "insert_allow_materialized_columns": 1,
    # On replicated tables: a majority has every insert, and a read from any replica sees all earlier ones.
    "async_insert": 0,
    "insert_quorum": "auto",
    "insert_quorum_parallel": 0,
    "insert_quorum_timeout": 10_000,
    "select_sequential_consistency": 1,
    "lightweight_deletes_sync": 1,  # a replica that is down holds up no deletion
    "max_query_size": 2**28,
    "max_ast_elements": 10**7,
    "max_expanded_ast_elements": 10**7,
    "output_format_arrow_string_as_string": 1,
}
_QUORUM_BUSY = (286, 289)  # UNSATISFIED_QUORUM_FOR_PREVIOUS_WRITE, REPLICA_IS_NOT_IN_QUORUM: nothing was done
_QUORUM_SECONDS = 5


class Database:
    def __init__(self, target: Target) -> None:
        if not find_spec("clickhouse_connect"):
            raise StoreError('ClickHouse needs an extra. Install fanwatch as "fanwatch[clickhouse]".')
        if target.folder and not find_spec("chdb"):
            raise StoreError('The embedded ClickHouse needs an extra. Install fanwatch as "fanwatch[chdb]".')
        logging.getLogger("clickhouse_connect").setLevel(logging.CRITICAL)  # it logs each error that it raises
        self.target = target
        self._current: str | None = None
        self._idle: list[Client] = []
        self._lock = threading.Lock()
        self._is_closed = False

    def use(self) -> None:
        """From now on the target's database, which must exist, is the current one."""
        self._current = self.target.database

    def query(self, sql: str, params: Params | None = None) -> pl.DataFrame:
        text = bind(sql, params)
        return to_frame(self._call(lambda client: client.query_arrow(text)))

    def stream(self, sql: str, params: Params | None = None) -> Iterator[pl.DataFrame]:
        yield self.query(f"SELECT * FROM ({sql}) LIMIT 0", params)
        with self._client() as client, client.query_arrow_stream(bind(sql, params)) as batches:
            yield from map(to_frame, batches)

    def command(self, sql: str, params: Params | None = None) -> None:
        text = bind(sql, params)
        self._call(lambda client: client.command(text))

    def insert(self, table: str, rows: pl.DataFrame) -> None:
        block = io.BytesIO()
        rows.rechunk().write_ipc(block, compression="lz4", compat_level=pl.CompatLevel.oldest())
        # A replicated table would otherwise drop a block that equals an earlier one.
        settings = {"insert_deduplication_token": uuid.uuid4().hex} if self.target.cluster else None
        self._call(lambda client: client.raw_insert(table, rows.columns, block.getvalue(), settings, "Arrow"))

    def close(self) -> None:
        with self._lock:
            self._is_closed, idle, self._idle = True, self._idle, []
        for client in idle:
            client.close()

    def _call(self, action: "Callable[[Client], Result]") -> Result:
        deadline = time.monotonic() + _QUORUM_SECONDS
        while True:
            try:
                with self._client() as client:
                    return action(client)
            except _QuorumBusy:
                if time.monotonic() > deadline:
                    raise
                time.sleep(random.uniform(0.005, 0.05))

    @contextmanager
    def _client(self) -> "Iterator[Client]":
        from clickhouse_connect import get_client
        from clickhouse_connect.driver.exceptions import ClickHouseError
        from urllib3.exceptions import HTTPError

        with self._lock:
            if self._is_closed:
                raise StoreUnavailable("The store is closed.")
            client = self._idle.pop() if self._idle else None
        try:
            client = client or get_client(settings=dict(_SETTINGS), **self.target.connection)
            client.database = self._current
            yield client
        except (ClickHouseError, HTTPError, OSError) as error:
            raise self._explain(error) from None
        finally:
            with self._lock:
                if client and self._is_closed:
                    client.close()
                elif client:
                    self._idle.append(client)

    def _explain(self, error: Exception) -> StoreError:
        text = " ".join(str(error).split())
        if password := self.target.connection.get("password"):
            text = text.replace(password, "***")
        if "Unable to open the chdb engine" in text:
            return StoreInUse(f"{self.target.shown} is in use by another process, or cannot be opened.")
        kind = _QuorumBusy if getattr(error, "code", None) in _QUORUM_BUSY else StoreUnavailable
        return kind(f"ClickHouse at {self.target.shown} is unavailable: {text[:400]}")


class _QuorumBusy(StoreUnavailable):
    pass
