"""DuckDB's side of the SQL: types, DDL, parameters and changes."""

import re
from enum import Enum
from functools import partial
from pathlib import Path

import polars as pl
from duckdb import DuckDBPyConnection as Connection
from duckdb import DuckDBPyRelation as Relation

from store.duck.overflow import OVERFLOW, split
from store.engine import MONEY, Change, Delete, Insert, Params, Put, Rekey, Table

MACROS = """
    CREATE MACRO memory.intDiv(a, b) AS a // b;
    CREATE MACRO memory.has(list, item) AS list_contains(list, item);
"""

_TYPES: dict[pl.DataType, str] = {
    pl.String(): "VARCHAR",
    pl.Binary(): "BLOB",
    pl.Boolean(): "BOOLEAN",
    pl.Int32(): "INTEGER",
    pl.Int64(): "BIGINT",
    pl.UInt8(): "UTINYINT",
    pl.UInt32(): "UINTEGER",
    pl.UInt64(): "UBIGINT",
    pl.Float64(): "DOUBLE",
    MONEY: f"DECIMAL({MONEY.precision}, {MONEY.scale})",
    pl.List(pl.String()): "VARCHAR[]",
}
_PARAMETER = re.compile(r"\$([a-z_][a-z_0-9]*)")
_HUGEINT = pl.Decimal(38, 0)  # how a sum of integers arrives


def literal(path: Path) -> str:
    """ATTACH takes no parameters."""
    return "'" + str(path).replace("'", "''") + "'"


def create_table(table: Table, database: str) -> str:
    # No primary key: an index would cost more than the rest of an insert.
    columns = (
        f'"{name}" {_TYPES[dtype]}' + (" USING COMPRESSION zstd" if name in table.bulky else "")
        for name, dtype in table.schema.items()
    )
    return f"CREATE TABLE IF NOT EXISTS {database}.{table.name} ({', '.join(columns)})"


def select(connection: Connection, sql: str, params: Params | None) -> Relation:
    """Collections become semi-joins, which skip the other columns of rows that do not match. IN lists do not."""
    values: dict[str, object] = {}

    def bind(match: re.Match[str]) -> str:
        value = (params or {})[match[1]]
        if not isinstance(value, pl.Series | list | tuple | set | frozenset):
            values[match[1]] = _plain(value)
            return match[0]
        values[match[1]] = value.to_list() if isinstance(value, pl.Series) else list(map(_plain, value))
        return f"(SELECT unnest({match[0]}))"

    return connection.sql(_PARAMETER.sub(bind, sql), params=values)


def fetch(connection: Connection, sql: str, params: Params | None) -> pl.DataFrame:
    return to_frame(select(connection, sql, params).to_arrow_table())


def _plain(value: object) -> object:
    value = value.value if isinstance(value, Enum) else value
    return value.encode(errors="replace").decode() if isinstance(value, str) else value  # no lone surrogates


def to_frame(arrow: object) -> pl.DataFrame:
    frame = pl.DataFrame(arrow)  # type: ignore[arg-type]
    sums = {name: pl.Int64 for name, dtype in frame.schema.items() if dtype == _HUGEINT}
    return frame.cast(sums, strict=False) if sums else frame  # type: ignore[arg-type]


def apply(connection: Connection, change: Change) -> None:
    """Within a transaction."""
    table = change.table
    match change:
        case Insert(rows=rows):
            for target, own in split(table, rows, partial(fetch, connection)):
                _run(connection, f"INSERT INTO {target.name} BY NAME SELECT * FROM given", own)
        case Put(rows=rows) if len(rows):
            apply(connection, Delete(table, rows.select(table.key)))
            apply(connection, Insert(table, rows.unique(table.key, keep="last", maintain_order=True)))
        case Delete(matches=matches, within=within):
            equal = " AND ".join(f'{table.name}."{name}" = given."{name}"' for name in matches.columns)
            if within:
                equal += f" AND {table.name}.{within[0]} BETWEEN {within[1]:d} AND {within[2]:d}"
            _run(connection, f"DELETE FROM {table.name} USING given WHERE {equal}", matches)
            if table in OVERFLOW:
                apply(connection, Delete(OVERFLOW[table], matches, within))
        case Rekey(moves=moves):
            _rekey(connection, table, moves)


def _rekey(connection: Connection, table: Table, moves: pl.DataFrame) -> None:
    if moves.is_empty():
        return
    sql = f"SELECT * FROM {table.name} WHERE run_id IN $ids"
    rows = fetch(connection, sql, {"ids": pl.concat([moves["old"], moves["new"]])})
    for step in Rekey(table, moves).steps(rows):
        apply(connection, step)


class _ArrowStream:
    """Hands DuckDB a frame's own buffers. Given the frame itself, it would first copy them into a pyarrow table."""

    def __init__(self, frame: pl.DataFrame) -> None:
        self._frame = frame.rechunk()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._frame.__arrow_c_stream__()


def _run(connection: Connection, statement: str, rows: pl.DataFrame) -> None:
    if not rows.is_empty():
        given = _ArrowStream(rows)  # noqa: F841  DuckDB finds it by name, which costs less than registering it
        connection.execute(statement)
