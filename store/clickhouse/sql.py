"""ClickHouse's side of the SQL: parameters, conditions and results."""

import re
from decimal import Decimal
from enum import Enum

import polars as pl

from store.engine import MONEY, Params
from store.schema import SPANS

_PARAMETER = re.compile(r"\$([a-z_][a-z_0-9]*)")
_UNSAFE = re.compile(r"[^A-Za-z0-9_]+")  # the client, too, looks for comments and placeholders in a query
_WIDENED: dict[pl.DataType, pl.DataType] = {pl.UInt8(): pl.Boolean(), pl.UInt64(): pl.Int64()}  # comparisons, counts


def bind(sql: str, params: Params | None) -> str:
    """Values go into the text: the server's own parameters are HTTP fields, too short for a batch's ids."""
    return _PARAMETER.sub(lambda match: literal((params or {})[match[1]]), sql)


def literal(value: object) -> str:
    match value:
        case Enum():
            return literal(value.value)
        case str():
            return f"'{_UNSAFE.sub(_escape, value)}'"
        case None:
            return "NULL"
        case bool() | int() | float():
            return repr(value)
        case Decimal():
            return f"toDecimal128('{value:f}', {MONEY.scale})"
        case pl.Series() | list() | tuple() | set() | frozenset():
            return f"[{','.join(map(literal, value))}]"
    raise TypeError(f"A {type(value).__name__} cannot be a parameter.")


def _escape(match: re.Match[str]) -> str:
    return "".join(f"\\x{byte:02x}" for byte in match[0].encode(errors="replace"))


def one_of(rows: pl.DataFrame) -> str:
    """The condition that a row equals one of these in all their columns."""
    if rows.width == 1:
        return f"{rows.columns[0]} IN {literal(rows.to_series())}"
    tuples = ",".join(f"({','.join(map(literal, row))})" for row in rows.iter_rows())
    return f"({', '.join(rows.columns)}) IN ({tuples})"


def to_frame(arrow: object) -> pl.DataFrame:
    frame = pl.DataFrame(arrow)  # type: ignore[arg-type]
    return frame.with_columns(
        pl.col(name).cast(_WIDENED[dtype])
        for name, dtype in frame.schema.items()
        if dtype in _WIDENED and name not in SPANS.schema
    )
