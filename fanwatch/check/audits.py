"""Audits a heap of spans a batch at a time, to the same result as if all were audited at once."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import msgspec

from fanout.report import Link, Run
from fanwatch.check.heap import SpanHeap
from fanwatch.judge import Judge
from fanwatch.terminal import Progress


def audit_all(heap: SpanHeap, judge: Judge, scratch: Path, progress: Progress) -> Iterator[Run]:
    """Only an audit tells which traces join into one run, so each batch's runs are set aside until all are known.

    Those that then prove to reach into another batch are audited again, with all their traces.
    """
    joins = _Joins()
    drafts = []
    done, total = 0, heap.sizes.total()
    for number, batch in enumerate(heap.batches([trace_id] for trace_id in heap.sizes)):
        spans = heap.read(batch)
        audit = judge.audit(spans, None)
        joins.add(audit.links, number)
        drafts.append(scratch / f"runs-{number}")
        drafts[-1].write_bytes(msgspec.json.encode(audit.runs))
        progress("Auditing", done := done + spans.height, total)

    groups = list(joins.across_batches())
    rejoined = {trace_id for group in groups for trace_id in group}
    for draft in drafts:
        runs = msgspec.json.decode(draft.read_bytes(), type=list[Run])
        yield from _in_order([run for run in runs if rejoined.isdisjoint(run.trace_ids)])
    for batch in heap.batches(groups):
        yield from _in_order(judge.audit(heap.read(batch), None).runs)


class _Joins:
    def __init__(self) -> None:
        self._links: defaultdict[str, list[Link]] = defaultdict(list)  # by key
        self._keys: defaultdict[str, set[str]] = defaultdict(set)  # by trace
        self._batch: dict[str, int] = {}

    def add(self, links: list[Link], batch: int) -> None:
        for link in links:
            self._links[link.key].append(link)
            self._keys[link.trace_id].add(link.key)
            self._batch[link.trace_id] = batch

    def across_batches(self) -> Iterator[set[str]]:
        """Groups of traces that belong together and may have been audited apart."""
        taken: set[str] = set()
        for links in self._links.values():
            traces = {link.trace_id for link in links}
            if len({self._batch[trace_id] for trace_id in traces}) > 1 and not traces <= taken:
                group = self._whole(traces)
                taken |= group
                yield group

    def _whole(self, traces: set[str]) -> set[str]:
        """With every trace that shares a key, however indirectly: groups made so never overlap."""
        group, seen_keys, unvisited = set(traces), set(), list(traces)
        while unvisited:
            for key in self._keys[unvisited.pop()] - seen_keys:
                seen_keys.add(key)
                further = {link.trace_id for link in self._links[key]} - group
                group |= further
                unvisited += further
        return group


def _in_order(runs: list[Run]) -> list[Run]:
    return sorted(runs, key=lambda run: (run.start_ns, run.run_id))
