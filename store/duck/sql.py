"""DuckDB's side of the SQL: types, DDL, parameters and changes."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from enum import Enum
from pathlib import Path

import duckdb
import polars as pl
from duckdb import DuckDBPyConnection as Connection
from duckdb import DuckDBPyRelation as Relation

from store.engine import MONEY, Change, Delete, Insert, Params, Put, Rekey, Table

MACROS = """
    CREATE MACRO memory.intDiv(a, b) AS a // b;
    CREATE MACRO memory.has(list, item) AS list_contains(list, item);
"""

_TYPES: dict[pl.DataType, str] = {
    pl.String(): "VARCHAR",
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


@contextmanager
def _views(connection: Connection, frames: Mapping[str, pl.DataFrame]) -> Iterator[None]:
    for name, frame in frames.items():
        connection.register(name, frame)
    try:
        yield
    except BaseException:
        with suppress(duckdb.Error):  # the first error is the one to report
            for name in frames:
                connection.unregister(name)
        raise
    for name in frames:
        connection.unregister(name)


@contextmanager
def select(connection: Connection, sql: str, params: Params | None) -> Iterator[Relation]:
    """Collections become semi-joins, which skip the other columns of rows that do not match. IN lists do not."""
    scalars, collections = {}, {}

    def bind(match: re.Match[str]) -> str:
        name = match[1]
        value = (params or {})[name]
        if not isinstance(value, pl.Series | list | tuple | set | frozenset):
            scalars[name] = value.value if isinstance(value, Enum) else value
            return match[0]
        items = value if isinstance(value, pl.Series) else pl.Series(list(value))
        collections[f"param_{name}"] = items.to_frame("item")
        return f"(SELECT item FROM param_{name})" if len(items) else "(SELECT NULL WHERE false)"

    sql = _PARAMETER.sub(bind, sql)
    with _views(connection, collections):
        yield connection.sql(sql, params=scalars)


def to_frame(arrow: object) -> pl.DataFrame:
    frame = pl.DataFrame(arrow)  # type: ignore[arg-type]
    sums = {name: pl.Int64 for name, dtype in frame.schema.items() if dtype == _HUGEINT}
    return frame.cast(sums, strict=False) if sums else frame  # type: ignore[arg-type]


def apply(connection: Connection, change: Change) -> None:
    table = change.table
    match change:
        case Insert(rows=rows):
            _run(connection, f"INSERT INTO {table.name} BY NAME SELECT * FROM given", rows)
        case Put(rows=rows):
            apply(connection, Delete(table, rows.select(table.key)))
            apply(connection, Insert(table, rows.unique(table.key, keep="last", maintain_order=True)))
        case Delete(matches=matches, within=within):
            equal = " AND ".join(f'{table.name}."{name}" = given."{name}"' for name in matches.columns)
            if within:
                equal += f" AND {table.name}.{within[0]} BETWEEN {within[1]:d} AND {within[2]:d}"
            _run(connection, f"DELETE FROM {table.name} USING given WHERE {equal}", matches)
        case Rekey(moves=moves):
            _rekey(connection, table, moves)


def _rekey(connection: Connection, table: Table, moves: pl.DataFrame) -> None:
    if moves.is_empty():
        return
    sql = f"SELECT * FROM {table.name} WHERE run_id IN $ids"
    with select(connection, sql, {"ids": pl.concat([moves["old"], moves["new"]])}) as relation:
        rows = to_frame(relation.to_arrow_table())
    for step in Rekey(table, moves).steps(rows):
        apply(connection, step)


def _run(connection: Connection, statement: str, given: pl.DataFrame) -> None:
    if not given.is_empty():
        with _views(connection, {"given": given}):
            connection.execute(statement)
