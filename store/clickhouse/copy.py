"""Copies a DuckDB store into ClickHouse as it is: nothing is audited or alerted on again."""

import time
from collections.abc import Callable
from contextlib import closing

import polars as pl

from store.clickhouse.engine import COPYING, ClickHouseEngine
from store.clickhouse.schema import ARRIVALS, read_state, write_state
from store.engine import Engine, Insert, StoreError
from store.frames import gathered
from store.peers import EVERY_TRACE
from store.schema import RUNS, SPANS
from store.tables import TABLES

_BATCH_BYTES = 16 * 2**20


def copy_store(source: Engine, url: str, progress: Callable[[str, int, int], None]) -> dict[str, int]:
    """Gives the rows of each table. No server starts on a copy that was cut short, and the next copy starts afresh."""
    with closing(ClickHouseEngine(url, EVERY_TRACE, create=True, for_copy=True)) as target, target.peers.exclusive():
        db = target.db
        if target.peers.members():
            raise StoreError(f"Servers are running on {db.target.shown}. Stop them for the copy.")
        if read_state(db, COPYING):
            for name in (ARRIVALS.name, *(table.name for table in TABLES)):
                db.command(f"TRUNCATE TABLE {name}")
        elif any(len(target.query(f"SELECT 1 AS one FROM {name} LIMIT 1")) for name in (SPANS.name, RUNS.name)):
            raise StoreError(f"{db.target.shown} holds data already. Copy into a new database.")
        write_state(db, COPYING, 1, version=time.time_ns())

        first = source.arrivals(None, 1)
        unaudited_from = first.traces["first_seq"].min() if first else 2**63 - 1
        copied = {}
        for table in TABLES:
            total, copied[table.name] = source.query(f"SELECT count(*) FROM {table.name}").item(), 0
            for rows in gathered(filter(len, source.stream(f"SELECT * FROM {table.name}")), _BATCH_BYTES):
                if table is SPANS:
                    db.insert(SPANS.name, rows)
                    if len(unaudited := rows.filter(pl.col("seq") >= unaudited_from)):
                        target.await_audit(unaudited)
                else:
                    target.write(Insert(table, rows))
                copied[table.name] += len(rows)
                progress(f"Copying {table.name}", copied[table.name], total)
            if (found := target.query(f"SELECT count(*) FROM {table.name}").item()) != total:
                raise StoreError(f"The copy has {found:,} of {total:,} rows of {table.name}. Run it again.")
        write_state(db, COPYING, 0, version=time.time_ns())
    return copied
