"""One batch of the auditor: some traces, and all that must be judged with them."""

import time
from collections import defaultdict
from collections.abc import Collection, Iterable
from concurrent.futures import Future
from dataclasses import dataclass, field

import polars as pl

from fanout.joins import needed_traces
from fanwatch.auditor_judging import Case, Judging
from fanwatch.settings import Settings
from store.audits import Audits, widest
from store.derive import Derived
from store.engine import ARRIVED
from store.succession import Succession

_Version = tuple[int, int, bool]  # a trace's audit_seq, span_count and deferred: any write of its row changes one


@dataclass(frozen=True, kw_only=True)
class Work:
    """Why a batch is judged."""

    settings: Settings
    arrived: pl.DataFrame = field(default_factory=ARRIVED.to_frame)
    position: int | None = None  # of the arrivals
    is_full: bool = False  # more spans wait
    again: frozenset[str] = frozenset()  # stored traces
    stalling: frozenset[str] = frozenset()
    rebuilding: bool = False  # it waits for no rest, and a stall that it finds is no news


class Batch:
    """Making one starts the judging. Batches are finished in the order in which they were made."""

    def __init__(self, audits: Audits, judging: Judging, work: Work, ahead: "Batch | None") -> None:
        """`ahead` is the batch before, if it is not committed yet."""
        self.work = work
        self._audits, self._judging = audits, judging
        self._ahead = ahead if audits.peers.possible else None
        self._versions: dict[str, _Version | None] = {}  # of the loaded traces' rows, as they were before loading
        self._judged_again: set[str] = set()
        self._audit_seq = 0  # of its commit
        self._derived: Derived | None = None
        self._known = widest(work.arrived, *([ahead.extents] if ahead else []))
        self._changed = set(work.arrived["trace_id"]) | work.again | work.stalling
        stored = audits.traces(self._changed)
        self._resting = {
            trace_id: until for trace_id, until in self._rests(stored).items() if trace_id not in work.again
        }
        mates = audits.run_traces(set(stored["trace_id"]) - set(self._resting))
        further = set(mates["trace_id"]) - self._changed
        if further:
            stored = pl.concat([stored, audits.traces(further)])
        self.loaded = self._changed - set(self._resting) | set(mates["trace_id"])
        self._case, self._future, self._receipts = self._start(self.loaded, stored)
        self.extents: pl.DataFrame = widest(work.arrived, self._receipts)

    @property
    def defers(self) -> bool:
        return not self.loaded.issuperset(self._resting)

    @property
    def earliest_arrival_ns(self) -> int:
        return int(self._receipts.select(pl.min("arrived_ns")).item())

    def finish(self) -> Succession:
        """Its result stands only until another process writes."""
        return self._audits.compare(*self.complete())

    def complete(self) -> tuple[Derived, pl.DataFrame]:
        """Judge further traces, until no stored one belongs with the loaded ones. Gives their `run_traces` too."""
        derived = self._derived or self._judging.result(self._case, self._future)
        while True:
            links = self._audits.links(derived.links, self.loaded)
            mates = self._audits.run_traces(self.loaded)
            needed = needed_traces(self._changed & self.loaded, self.loaded, links)
            needed |= set(mates["trace_id"]) - self.loaded | self._outdated()
            if not needed:
                self._derived = derived
                return derived, mates
            involved = self.loaded | needed
            pairs = [(link.key, link.trace_id) for link in links if link.trace_id in involved]
            groups = _connected(needed, [*pairs, *mates.iter_rows(), *derived.run_traces.iter_rows()])
            derived = self._judge_again(derived, groups, self._audits.traces(set().union(*groups)))

    def commit(self, succession: Succession) -> None:
        waiting = {trace_id: until for trace_id, until in self._resting.items() if trace_id not in self.loaded}
        rests = pl.DataFrame(list(waiting.items()), {"trace_id": pl.String, "rest_until_ns": pl.Int64}, orient="row")
        deferring = (
            rests.join(self.extents, on="trace_id", how="left")
            .join(self.work.arrived["trace_id", "new_spans"], on="trace_id", how="left")
            .with_columns(pl.col("new_spans").fill_null(0))
        )
        self._audit_seq = self._audits.commit(
            succession,
            self._receipts,
            deferring,
            stalls_are_news=not self.work.rebuilding,
            position=self.work.position,
        )

    def _outdated(self) -> set[str]:
        """Loaded traces that have been written since, perhaps from spans that this batch has not seen."""
        if not self._audits.peers.possible:
            return set()
        ahead, self._ahead = self._ahead, None
        versions = _versions(self._audits.traces(self.loaded))
        if ahead:  # what it read before this batch did is no news
            for trace_id in self.loaded & ahead.loaded - ahead._judged_again:
                if (version := versions.get(trace_id)) and version[0] == ahead._audit_seq and not version[2]:
                    self._versions[trace_id] = version
        return {trace_id for trace_id in self.loaded if versions.get(trace_id) != self._versions[trace_id]}

    def _judge_again(self, derived: Derived, groups: list[set[str]], stored: pl.DataFrame) -> Derived:
        """Each group is judged as a whole, now or once a large run in it has rested."""
        rests, wanted = self._rests(stored), set[str]()
        for group in groups:
            if group.isdisjoint(self.work.again) and (until := max(rests.get(trace_id, 0) for trace_id in group)):
                self._resting |= dict.fromkeys(group & self._changed, until)
            else:
                wanted |= group
        affected = set[str]().union(*groups)
        self.loaded = self.loaded - affected | wanted
        self._judged_again |= wanted
        case, future, receipts = self._start(wanted, stored)
        self._receipts = pl.concat([self._receipts.remove(pl.col("trace_id").is_in(list(affected))), receipts])
        return derived.without_traces(affected) + self._judging.result(case, future)

    def _start(self, trace_ids: set[str], stored: pl.DataFrame) -> tuple[Case, Future[Derived], pl.DataFrame]:
        extents = widest(self._known, stored).filter(pl.col("trace_id").is_in(list(trace_ids)))
        if self._audits.peers.possible:
            versions = _versions(stored)
            self._versions |= {trace_id: versions.get(trace_id) for trace_id in trace_ids}
        self._changed |= trace_ids & set(stored.filter("deferred")["trace_id"])
        stalling = self._long_quiet(stored) if self.work.rebuilding else self.work.stalling
        loaded = self._audits.load(extents, stored, stalling)
        case = Case(self.work.settings, loaded.spans, frozenset(loaded.receipts.filter("stalled")["trace_id"]))
        return case, self._judging.submit(case), loaded.receipts

    def _long_quiet(self, stored: pl.DataFrame) -> set[str]:
        """A finished run that new settings make unfinished must not stall, and so alert, long after its end."""
        now, rows = time.time_ns(), stored["trace_id", "service", "arrived_ns"].iter_rows()
        return {trace_id for trace_id, service, at in rows if now - at > self.work.settings.stall_for(service) * 1e9}

    def _rests(self, stored: pl.DataFrame) -> dict[str, int]:
        if self.work.rebuilding:
            return {}
        return dict(stored.filter(pl.col("rest_until_ns") > time.time_ns())["trace_id", "rest_until_ns"].iter_rows())


def _versions(traces: pl.DataFrame) -> dict[str, _Version]:
    rows = traces["trace_id", "audit_seq", "span_count", "deferred"].iter_rows()
    return {trace_id: (audit_seq, span_count, deferred) for trace_id, audit_seq, span_count, deferred in rows}


def _connected(seeds: Collection[str], pairs: Iterable[tuple[str, str]]) -> list[set[str]]:
    """The groups of traces around the seeds, where traces that share a key belong together."""
    members, keys = defaultdict(list), defaultdict(list)
    for key, trace_id in pairs:
        members[key].append(trace_id)
        keys[trace_id].append(key)
    groups, seen = [], set[str]()
    for seed in seeds:
        if seed in seen:
            continue
        seen.add(seed)
        group = [seed]
        for trace_id in group:  # grows as it is walked
            for key in keys[trace_id]:
                fresh = set(members.pop(key, ())) - seen
                seen |= fresh
                group += fresh
        groups.append(set(group))
    return groups
