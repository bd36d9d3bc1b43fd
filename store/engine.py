"""The seam between the store's areas and a database. One contract suite, tests/store, runs on every engine.

Areas read with plain SQL that DuckDB and ClickHouse both accept:

- A parameter is `$name`. A list, set or Series goes after `IN`, as in `verdict IN $verdicts`, and may be empty.
- Beyond standard SQL there are `intDiv(a, b)` and `has(list, item)`. Search with `position($text IN column) > 0`.
- Sums of integers come back as Int64, and money as `MONEY`.
- Never give an aggregate the name of a column that the same query reads: ClickHouse would substitute the alias.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import polars as pl

from fanout.money import DOLLAR_PLACES

MONEY = pl.Decimal(38, DOLLAR_PLACES)

Params = Mapping[str, Any]


class StoreError(Exception):
    """The store cannot do what was asked. The message is for the user."""


class StoreInUse(StoreError):
    """Another process holds the store."""


class StoreUnavailable(StoreError):
    """The same call may work later: the disk is full, or the engine is away. A write may or may not have landed."""


@dataclass(frozen=True, eq=False)
class Table:
    """A table, from which each engine derives its own DDL. Columns that are not in the key may hold nulls."""

    name: str
    key: tuple[str, ...]
    schema: pl.Schema
    bulky: tuple[str, ...] = ()  # JSON of any length. SQL may only select it, under its own name
    merge: Callable[[pl.DataFrame], pl.DataFrame] | None = None  # makes one row of those that a `Rekey` gives one key

    def frame(self, rows: Sequence[Mapping[str, Any]] = ()) -> pl.DataFrame:
        return pl.DataFrame(rows, schema=self.schema)


@dataclass(frozen=True)
class Put:
    """Store rows in place of those with the same keys. Of several rows with one key the last is kept."""

    table: Table
    rows: pl.DataFrame


@dataclass(frozen=True)
class Insert:
    """Store rows whose keys the caller knows to be free, which spares the search for them."""

    table: Table
    rows: pl.DataFrame


@dataclass(frozen=True)
class Delete:
    """Remove the rows that equal one of `matches` in all its columns, which need not be the key."""

    table: Table
    matches: pl.DataFrame
    within: tuple[str, int, int] | None = None  # only where this column lies between these values


@dataclass(frozen=True)
class Rekey:
    """Move rows from one `run_id` to another. Where that is the key, the table says how rows that meet merge."""

    table: Table
    moves: pl.DataFrame  # old, new

    def steps(self, rows: pl.DataFrame) -> tuple[Delete, Put]:
        """The move, given the table's rows under the old and the new ids."""
        key = self.table.key
        before = rows.join(self.moves, left_on="run_id", right_on="old")
        after = before.with_columns(run_id="new").select(rows.columns)
        if self.table.merge:
            met = rows.join(before, on=key, how="anti").join(after, on=key, how="semi")
            after = self.table.merge(pl.concat([met, after]))
        return Delete(self.table, before.select(key)), Put(self.table, after)


Change = Put | Insert | Delete | Rekey


ARRIVED = pl.Schema({"trace_id": pl.String(), "first_seq": pl.Int64(), "last_seq": pl.Int64(), "new_spans": pl.Int64()})


@dataclass(frozen=True)
class Arrivals:
    """The traces that a stretch of appended spans belongs to."""

    traces: pl.DataFrame  # ARRIVED
    position: int  # where the next ones start
    more: bool  # some wait beyond it


@dataclass(frozen=True)
class Backlog:
    """The spans beyond the recorded position."""

    spans: int
    since_ns: int  # when the first arrived; 0 with none


@dataclass(frozen=True)
class Stats:
    spans: int  # distinct; a re-sent span that awaits its audit may count twice until then
    pending: int  # traces that await an audit


class Engine(Protocol):
    """Every method may be called from any thread, and may raise `StoreUnavailable`."""

    @property
    def revision(self) -> int:
        """Changes whenever the stored data does. Cheap."""

    def query(self, sql: str, params: Params | None = None) -> pl.DataFrame: ...

    def stream(self, sql: str, params: Params | None = None) -> Iterator[pl.DataFrame]:
        """A result of any size, in at least one frame."""

    def write(self, *changes: Change, position: int | None = None) -> None:
        """Apply changes in order, durably, and all or none. On ClickHouse a reader may see the first few alone.

        With `position`, also record that the arrivals before it have been dealt with.
        """

    def append(self, spans: pl.DataFrame) -> None:
        """Durably add rows to `spans`, each under a `seq` of its own, which grows with time."""

    def arrivals(self, after: int | None, weight: int) -> Arrivals | None:
        """What was appended after a position, by default the recorded one: up to about this `SPAN_WEIGHT`."""

    def stats(self) -> Stats: ...

    def backlog(self) -> Backlog: ...

    def size(self) -> int:
        """Bytes on disk."""

    def backup(self, target: Path) -> None:
        """Write a consistent copy to a new file while other calls go on."""

    def compact(self) -> None:
        """Give the room of deleted rows back to the disk."""

    def close(self) -> None: ...
