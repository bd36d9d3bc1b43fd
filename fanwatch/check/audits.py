"""Audits a heap of spans a batch at a time, to the same result as if all were audited at once."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import msgspec

from fanout.joins import in_order, needed_traces
from fanout.report import Link, Run
from fanwatch.check.heap import SpanHeap
from fanwatch.judge import Judge
from fanwatch.terminal import Progress


def audit_all(heap: SpanHeap, judge: Judge, scratch: Path, progress: Progress) -> Iterator[Run]:
    """Only an audit tells which traces join into one run, so each batch's runs are set aside until all are known.

    Those that may reach into another batch are then audited again, with every trace that they need.
    """
    joins = _Joins()
    drafts = []
    done, total = 0, heap.sizes.total()
    for number, batch in enumerate(heap.batches(heap.sizes)):
        spans = heap.read(batch)
        audit = judge.audit(spans, None)
        joins.add(audit.links, number)
        drafts.append(scratch / f"runs-{number}")
        drafts[-1].write_bytes(msgspec.json.encode(audit.runs))
        progress("Auditing", done := done + spans.height, total)

    rejoined: set[str] = set()
    for batch in heap.batches(trace_id for trace_id in joins.across_batches() if trace_id not in rejoined):
        whole = joins.with_needed(batch)
        yield from _outside(rejoined, judge.audit(heap.read(whole), None).runs)
        rejoined |= whole
    for draft in drafts:
        yield from _outside(rejoined, msgspec.json.decode(draft.read_bytes(), type=list[Run]))


class _Joins:
    def __init__(self) -> None:
        self._links: defaultdict[str, list[Link]] = defaultdict(list)  # by key
        self._keys: defaultdict[str, set[str]] = defaultdict(set)  # by trace
        self._batches: defaultdict[str, set[int]] = defaultdict(set)  # by key

    def add(self, links: list[Link], batch: int) -> None:
        for link in links:
            self._links[link.key].append(link)
            self._keys[link.trace_id].add(link.key)
            self._batches[link.key].add(batch)

    def across_batches(self) -> Iterator[str]:
        """The traces under keys that more than one batch has, those that belong together side by side."""
        for key, links in self._links.items():
            if len(self._batches[key]) > 1:
                yield from (link.trace_id for link in sorted(links, key=in_order))

    def with_needed(self, traces: set[str]) -> set[str]:
        loaded = set(traces)
        while True:
            keys = {key for trace_id in loaded for key in self._keys[trace_id]}
            if not (needed := needed_traces(traces, loaded, (link for key in keys for link in self._links[key]))):
                return loaded
            loaded |= needed


def _outside(traces: set[str], runs: list[Run]) -> list[Run]:
    return sorted((run for run in runs if traces.isdisjoint(run.trace_ids)), key=lambda run: (run.start_ns, run.run_id))
