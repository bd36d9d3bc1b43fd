"""Tables for a notebook or a spreadsheet, in bounded memory."""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import IO, Literal

import msgspec
import polars as pl

from fanout.frame import SPAN_SCHEMA, latest_copies
from store.audits import Audits, batches
from store.engine import Engine
from store.frames import gathered
from store.runs import EVERY_RUN, RunFilter
from store.schema import FINDINGS, RUNS, WORKERS

Kind = Literal["runs", "workers", "findings", "spans"]

_INTERNAL = ("search", "report", "live_seq", "audit_seq")
_ROW_GROUP_BYTES = 32 * 2**20
_FORMULA_START = r"^([\s\p{C}]*[=+\-@\x{FF1D}\x{FF0B}\x{FF0D}\x{FF20}]|[\t\r\n])"


class Export:
    def __init__(self, engine: Engine, audits: Audits) -> None:
        self._engine, self._audits = engine, audits

    def frames(self, kind: Kind, only: RunFilter = EVERY_RUN) -> Iterator[pl.DataFrame]:
        """At least one frame. With no filter, `spans` also has the traces that are no run."""
        return map(_with_times, self._spans(only) if kind == "spans" else self._rows(kind, only))

    def _rows(self, kind: Kind, only: RunFilter) -> Iterator[pl.DataFrame]:
        table = {"runs": RUNS, "workers": WORKERS, "findings": FINDINGS}[kind]
        where, params = only.where()
        if table is not RUNS:
            where = f"run_id IN (SELECT run_id FROM runs WHERE {where})"
        columns = ", ".join(name for name in table.schema if name not in _INTERNAL)
        return self._engine.stream(f"SELECT {columns} FROM {table.name} WHERE {where}", params)

    def _spans(self, only: RunFilter) -> Iterator[pl.DataFrame]:
        where, params = only.where()
        # A trace that several runs share has no one run id.
        owners = self._engine.query(
            f"""SELECT trace_id, CASE WHEN count(*) = 1 THEN min(run_id) END AS owner FROM run_traces
                WHERE trace_id IN (SELECT trace_id FROM run_traces
                                   WHERE run_id IN (SELECT run_id FROM runs WHERE {where}))
                GROUP BY trace_id""",
            params,
        ).rename({"owner": "run_id"})
        yield _with_hex_ids(SPAN_SCHEMA.to_frame()).join(owners, on="trace_id")
        for page in self._audits.history():
            page = page.join(owners, on="trace_id", how="left" if only == EVERY_RUN else "inner", maintain_order="left")
            for traces in batches(page):
                spans = latest_copies(self._audits.read(traces).select(*SPAN_SCHEMA))
                yield _with_hex_ids(spans).join(traces["trace_id", "run_id"], on="trace_id", maintain_order="left")


def write_parquet(frames: Iterable[pl.DataFrame], file: IO[bytes]) -> int:
    """Takes at least one frame, and returns the number of rows."""
    from pyarrow.parquet import ParquetWriter

    rest = iter(frames)
    first, count = next(rest), 0
    with ParquetWriter(file, first.to_arrow().schema, compression="zstd") as writer:
        for frame in gathered(chain([first], rest), _ROW_GROUP_BYTES):
            writer.write_table(frame.to_arrow())
            count += len(frame)
    return count


def write_csv(frames: Iterable[pl.DataFrame], file: IO[bytes]) -> int:
    """Returns the number of rows. Lists become JSON, and text that a spreadsheet would run gets an apostrophe."""
    count = 0
    for index, frame in enumerate(frames):
        cells = pl.DataFrame([_as_cells(column) for column in frame])
        file.write(cells.write_csv(include_header=index == 0).encode())
        count += len(frame)
    return count


def _as_cells(column: pl.Series) -> pl.Series:
    if isinstance(column.dtype, pl.List):
        texts = [None if items is None else msgspec.json.encode(items).decode() for items in column.to_list()]
        return pl.Series(column.name, texts, pl.String)
    return column.str.replace(_FORMULA_START, "'$1") if column.dtype == pl.String else column


def _with_times(frame: pl.DataFrame) -> pl.DataFrame:
    times = {name: name.removesuffix("_ns") + "_time" for name in frame.columns if name.endswith("_ns")}
    return frame.with_columns(pl.col(list(times)).cast(pl.Datetime("ns", "UTC"))).rename(times)


def _with_hex_ids(spans: pl.DataFrame) -> pl.DataFrame:
    return spans.with_columns(
        pl.Series(name, [f"{value:016x}" if value else None for value in spans[name].to_list()], pl.String)
        for name in ("span_id", "parent_id")
    )
