"""Long values of bulky columns, kept in parts in a table beside their own.

DuckDB reads and checkpoints 2,048 values of a column at once, so a stretch of 200 KB prompts would need 400 MB to
reach any one of them. In a long value's place stands `@FIRST:COUNT`, the ids of its parts. No JSON starts like that.
"""

from collections.abc import Callable, Iterator

import polars as pl

from store.engine import Params, Table
from store.schema import RUNS, SPANS

PART_BYTES = 8192
_ROWS_AT_ONCE = 32  # of a stream, where they are long
_MARK = "@"


def _beside(table: Table, *owner: str) -> Table:
    """`owner` names every column by which the table's rows are deleted, so that the same deletion takes their parts."""
    schema = {name: table.schema[name] for name in owner} | {"id": pl.Int64(), "part": pl.Binary()}
    return Table(f"{table.name}_overflow", ("id",), pl.Schema(schema), bulky=("part",))


OVERFLOW = {SPANS: _beside(SPANS, "trace_id", "span_id", "seq"), RUNS: _beside(RUNS, "run_id", "audit_seq")}
_OF_COLUMN = {name: overflow for table, overflow in OVERFLOW.items() for name in table.bulky}

Query = Callable[[str, Params], pl.DataFrame]


def split(table: Table, rows: pl.DataFrame, query: Query) -> list[tuple[Table, pl.DataFrame]]:
    """What to insert for these rows, and where."""
    inserts, first = [], 0
    for name in table.bulky if table in OVERFLOW else ():
        if (long := (rows[name].str.len_bytes() > PART_BYTES).arg_true()).is_empty():
            continue
        overflow, marks, owners, parts = OVERFLOW[table], [], list[int](), list[bytes]()
        first = first or query(f"SELECT coalesce(max(id), 0) + 1 FROM {overflow.name}", {}).item()
        for row, value in zip(long, rows[name][long].cast(pl.Binary), strict=True):
            starts = range(0, len(value), PART_BYTES)
            marks.append(f"{_MARK}{first + len(parts)}:{len(starts)}")
            owners += [row] * len(starts)
            parts += (value[start : start + PART_BYTES] for start in starts)
        owned = rows.select(name for name in overflow.schema if name in rows)[owners]
        ids = pl.int_range(first, first := first + len(parts), eager=True)
        inserts.append((overflow, owned.with_columns(id=ids, part=pl.Series(parts, dtype=pl.Binary))))
        rows = rows.with_columns(rows[name].clone().scatter(long, marks))
    return [(table, rows), *inserts]


def made_whole(rows: pl.DataFrame, query: Query) -> pl.DataFrame:
    """`query` must see the store as it was when the rows were read."""
    for name, marked in _marked(rows):
        extents = [tuple(map(int, mark.removeprefix(_MARK).split(":"))) for mark in rows[name][marked]]
        wanted = [part for first, count in extents for part in range(first, first + count)]
        sql = f"SELECT id, part FROM {_OF_COLUMN[name].name} WHERE id BETWEEN $low AND $high AND id IN $ids"
        parts = query(sql, {"low": min(wanted), "high": max(wanted), "ids": wanted}).sort("id")
        starts = parts["id"].search_sorted(pl.Series([first for first, _ in extents]))
        values = [
            b"".join(parts["part"][start : start + count].to_list()).decode()
            for start, (_, count) in zip(starts, extents, strict=True)
        ]
        rows = rows.with_columns(rows[name].clone().scatter(marked, values))
    return rows


def in_bounded_frames(rows: pl.DataFrame) -> Iterator[pl.DataFrame]:
    """So that no frame is huge once it is made whole."""
    return rows.iter_slices(_ROWS_AT_ONCE) if any(_marked(rows)) else iter([rows])


def _marked(rows: pl.DataFrame) -> Iterator[tuple[str, pl.Series]]:
    for name in _OF_COLUMN.keys() & rows.columns:
        if len(marked := rows[name].str.starts_with(_MARK).arg_true()):
            yield name, marked
