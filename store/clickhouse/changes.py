"""Turns changes into plain steps, which may be applied any number of times with the same result."""

from collections import defaultdict
from collections.abc import Sequence

import polars as pl

from store.clickhouse.client import Database
from store.clickhouse.schema import ARRIVALS
from store.clickhouse.sql import one_of
from store.engine import Change, Delete, Insert, Put, Rekey, Table
from store.schema import RUNS, SPANS, TRACES

Step = tuple[str, pl.DataFrame | str]  # a table, and rows to insert or the condition of rows to delete

# Readers do not wait for a write. So a run shows after all that belongs to it, and stops counting as pending last.
_LAST = (RUNS, TRACES, ARRIVALS)


def steps_of(db: Database, changes: Sequence[Change]) -> list[Step]:
    """One insert a table, so that no reader finds a row missing while it is replaced."""
    steps: list[Step] = []
    by_table = defaultdict(list)
    for change in changes:
        if change.table is not SPANS:
            by_table[change.table].append(change)
        elif not isinstance(change, Delete):
            raise TypeError("Spans are appended, never written.")
        elif len(change.matches):
            steps.append((SPANS.name, _condition(change)))
    for table in sorted(by_table, key=lambda table: _LAST.index(table) if table in _LAST else -1):
        draft = _Draft(db, table)
        for change in by_table[table]:
            draft.apply(change)
        if len(draft.rows):
            steps.append((table.name, draft.rows))
    return steps


class _Draft:
    """The rows that a write leaves in one table, a deleted one as its bare key."""

    def __init__(self, db: Database, table: Table) -> None:
        self._db, self._table, self._key = db, table, list(table.key)
        self.rows = table.frame().with_columns(_deleted=pl.lit(0, pl.UInt8))

    def apply(self, change: Change) -> None:
        match change:
            case Put(rows=rows) | Insert(rows=rows) if len(rows):
                self._add(rows, is_deleted=False)
            case Delete(matches=matches) if len(matches):
                is_by_key = set(matches.columns) == set(self._key) and not change.within
                self._add(matches if is_by_key else self._find(change, self._key), is_deleted=True)
            case Rekey(moves=moves) if len(moves):
                ids = pl.concat([moves["old"], moves["new"]]).to_frame("run_id")
                for step in change.steps(self._find(Delete(self._table, ids), list(self._table.schema))):
                    self.apply(step)

    def _add(self, rows: pl.DataFrame, *, is_deleted: bool) -> None:
        typed = rows.cast({name: self._table.schema[name] for name in rows.columns})
        marked = typed.with_columns(_deleted=pl.lit(is_deleted, pl.UInt8))
        self.rows = pl.concat([self.rows, marked], how="diagonal").unique(self._key, keep="last", maintain_order=True)

    def _find(self, wanted: Delete, columns: list[str]) -> pl.DataFrame:
        """The rows that it matches, as the write has left them so far."""
        stored = self._db.query(f"SELECT {', '.join(columns)} FROM {self._table.name} WHERE {_condition(wanted)}")
        own = self.rows.filter(_deleted=0).join(wanted.matches, on=wanted.matches.columns, how="semi")
        if wanted.within:
            own = own.filter(pl.col(wanted.within[0]).is_between(*wanted.within[1:]))
        return pl.concat([stored.join(self.rows, on=self._key, how="anti"), own.select(columns)])


def _condition(change: Delete) -> str:
    within = " AND {} BETWEEN {:d} AND {:d}".format(*change.within) if change.within else ""
    return one_of(change.matches) + within
