"""Holds the spans of an input of any size, and gives them back by whole traces."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

import polars as pl

from fanout.frame import SPAN_SCHEMA

BATCH_SPANS = 20_000
PAGE_BYTES = 16 * 2**20


class SpanHeap:
    """The newest page of spans is in memory, and the full ones are files in a scratch folder."""

    def __init__(self, scratch: Path) -> None:
        self._scratch = scratch
        self._page: list[pl.DataFrame] = []
        self._page_bytes = self._full_pages = 0
        self._pages_of: defaultdict[str, set[int]] = defaultdict(set)
        self.sizes: Counter[str] = Counter()  # spans by trace id, in order of first appearance

    def add(self, spans: pl.DataFrame) -> None:
        for trace_id, size in spans.group_by("trace_id", maintain_order=True).len().iter_rows():
            self.sizes[trace_id] += size
            self._pages_of[trace_id].add(self._full_pages)
        self._page.append(spans)
        self._page_bytes += int(spans.estimated_size())
        if self._page_bytes >= PAGE_BYTES:
            pl.concat(self._page).write_ipc(self._file(self._full_pages), compression="lz4")
            self._page, self._page_bytes, self._full_pages = [], 0, self._full_pages + 1

    def batches(self, trace_ids: Iterable[str]) -> Iterator[set[str]]:
        """Packs traces into batches of about `BATCH_SPANS`."""
        batch: set[str] = set()
        spans = 0
        for trace_id in trace_ids:
            batch.add(trace_id)
            spans += self.sizes[trace_id]
            if spans >= BATCH_SPANS:
                yield batch
                batch, spans = set(), 0
        if batch:
            yield batch

    def read(self, trace_ids: set[str]) -> pl.DataFrame:
        wanted = pl.col("trace_id").is_in(list(trace_ids))
        pages = sorted({page for trace_id in trace_ids for page in self._pages_of[trace_id]})
        parts = [spans.filter(wanted) for page in pages for spans in self._frames(page)]
        return pl.concat([SPAN_SCHEMA.to_frame(), *parts])

    def _frames(self, page: int) -> list[pl.DataFrame]:
        return self._page if page == self._full_pages else [pl.read_ipc(self._file(page).read_bytes())]

    def _file(self, page: int) -> Path:
        return self._scratch / f"spans-{page}"
