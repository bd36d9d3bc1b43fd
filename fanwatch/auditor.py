"""Keeps every stored span audited: new ones as they come, quiet runs when they stall, history on request."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from typing import Self

import polars as pl

from fanout.report import Verdict
from fanwatch.auditor_batch import Batch, Work
from fanwatch.auditor_changes import ReauditResult
from fanwatch.auditor_judging import Judging
from fanwatch.auditor_waiting import await_auditors
from fanwatch.settings import Settings
from store import Store, StoreUnavailable
from store.audits import BATCH_WEIGHT, batches
from store.engine import ARRIVED
from store.succession import Succession
from store.upkeep import Advance

log = logging.getLogger(__name__)

_GATHER_SECONDS = 0.2  # a trickle of spans is audited in a few batches a second, not in hundreds
_RETRY_SECONDS = 1.0
_NEVER = 2**63
_SHARED_BATCHES = 4  # in one, as a commit to a shared store is slow to begin and makes the other auditors wait
# Nothing wakes an auditor when another process stores spans, or audits a run that may stall.
_POLL_SECONDS = 0.1
_STALL_POLL_NS = 5 * 10**9

NextWork = Callable[[Batch | None], Work | None]  # given the batch that is still under way


class Auditor:
    def __init__(self, store: Store, settings: Settings, *, isolated: bool = False) -> None:
        """`isolated` judges in a process of its own, which takes a second to start and uses a second core."""
        self.listeners: list[Callable[[], None]] = []  # called after each commit
        self._store, self._settings = store, settings
        self._judging = Judging(isolated=isolated)
        self._thread = threading.Thread(target=self._run, name="auditor", daemon=True)
        self._woken, self._stopped = threading.Event(), threading.Event()
        self._next_stall_ns = self._next_deferred_ns = 0  # when to look for either

    def start(self) -> None:
        self._store.spans.listeners.append(self._woken.set)
        self._judging.warm_up(self._settings)
        self._thread.start()

    def stop(self) -> None:
        """Commits the batches under way. The rest is audited after the next start."""
        self._stopped.set()
        self._woken.set()
        if self._thread.is_alive():
            self._thread.join()
            self._store.spans.listeners.remove(self._woken.set)
        self._judging.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def configure(self, settings: Settings) -> None:
        self._settings, self._next_stall_ns = settings, 0
        self._woken.set()

    def catch_up(self, progress: Advance | None = None) -> None:
        """Audit every span that was appended before this call, whether or not the thread runs."""
        began = time.time_ns()
        if await_auditors(self._store, began, progress):
            return
        total = self._store.engine.backlog().spans

        def next_work(ahead: Batch | None) -> Work | None:
            waiting = self._store.engine.backlog()
            if progress:
                progress(max(0, total - waiting.spans), total)
            return self._live_work(ahead) if waiting.spans and waiting.since_ns <= began else None

        while not self._stopped.is_set() and 0 < self._store.engine.backlog().since_ns <= began:
            self._audit(next_work)
        for traces in batches(self._store.audits.deferred()):
            self._audit(_once(Work(settings=self._settings, again=_ids(traces))))
        if progress:
            progress(total, total)

    def reaudit(
        self,
        since_ns: int | None = None,
        dry_run: bool = False,
        progress: Advance | None = None,
        settings: Settings | None = None,
    ) -> ReauditResult:
        """Judge history again. New settings stay in force afterwards, unless it is a dry run."""
        if settings and not dry_run:
            self.configure(settings)
        self.catch_up()
        audits, result, judged_by = self._store.audits, ReauditResult(), settings or self._settings
        total = audits.history_spans(since_ns)
        joined: set[str] = set()  # were judged along with an earlier trace

        def history() -> Iterator[Work]:
            done = 0
            for page in audits.history(since_ns):
                for traces in batches(page):
                    yield Work(settings=judged_by, again=_ids(traces) - joined, rebuilding=True)
                    done += int(traces["span_count"].sum())
                    if progress:
                        progress(min(done, total), total)

        def finish(batch: Batch) -> None:
            succession = batch.finish()
            result.add(succession.without_traces(joined & batch.loaded))
            shared = succession.derived.run_traces.filter(pl.col("run_id").is_duplicated())
            joined.update(batch.loaded - batch.work.again, shared["trace_id"], succession.derived.links["trace_id"])
            if not dry_run:
                self._commit(batch, succession)

        works = history()
        self._audit(lambda _: next(works, None), finish)
        if self._stopped.is_set():
            raise StoreUnavailable("fanwatch stopped before the reaudit was done. Run it again.")
        return result

    def _run(self) -> None:
        failing = False
        while not self._stopped.is_set():
            self._woken.clear()
            began = time.monotonic()
            try:
                self._audit(self._live_work)
            except Exception as error:
                if not failing:
                    log.error("Auditing waits: %s", error, exc_info=not isinstance(error, StoreUnavailable))
                failing, self._next_stall_ns, self._next_deferred_ns = True, 0, 0
                self._stopped.wait(_RETRY_SECONDS)
                continue
            failing = False
            self._stopped.wait(began + _GATHER_SECONDS - time.monotonic())
            due_ns = min(self._next_stall_ns, self._next_deferred_ns)
            longest = _POLL_SECONDS if self._store.peers.possible else 60
            self._woken.wait(min(longest, (due_ns - time.time_ns()) / 1e9))

    def _audit(self, next_work: NextWork, finish: Callable[[Batch], None] | None = None) -> None:
        """While one batch is judged, the one before is committed and the one after is read."""
        audits, peers = self._store.audits, self._store.peers
        finish = finish or (lambda batch: self._commit(batch, batch.finish()))

        def conclude(batch: Batch) -> None:
            if peers.possible:
                batch.complete()  # so that the others wait for as little judging as possible
            with peers.exclusive():
                finish(batch)

        while not self._stopped.is_set():
            with audits.turn:
                ahead = None
                while ahead is None or not (audits.turn.wanted or self._stopped.is_set()):
                    work = next_work(ahead)
                    batch = Batch(audits, self._judging, work, ahead) if work else None
                    if ahead:
                        conclude(ahead)
                    if batch is None:
                        return
                    ahead = batch
                conclude(ahead)

    def _commit(self, batch: Batch, succession: Succession) -> None:
        batch.commit(succession)
        if batch.defers:
            self._next_deferred_ns = 0
        running = succession.derived.runs.filter(pl.col("verdict") == Verdict.RUNNING)
        for service in running["service"].unique():
            self._next_stall_ns = min(self._next_stall_ns, self._stalls_at(service, batch.earliest_arrival_ns))
        if threading.current_thread() is not self._thread:
            self._woken.set()
        for listener in self.listeners:
            listener()

    def _live_work(self, ahead: Batch | None) -> Work | None:
        if ahead and not ahead.work.is_full:
            return None  # caught up: let spans gather
        after = ahead.work.position if ahead else None
        weight = BATCH_WEIGHT * (_SHARED_BATCHES if self._store.peers.possible else 1)
        arrivals = self._store.engine.arrivals(after, weight)
        under_way = ahead.loaded if ahead else set()
        again, stalling = self._rested() - under_way, self._stalled() - under_way
        if not (arrivals or again or stalling):
            return None
        return Work(
            settings=self._settings,
            arrived=arrivals.traces if arrivals else ARRIVED.to_frame(),
            position=arrivals.position if arrivals else after,
            is_full=bool(arrivals and arrivals.more),
            again=again,
            stalling=stalling,
        )

    def _rested(self) -> frozenset[str]:
        now = time.time_ns()
        deferred = self._store.peers.share.owned(self._store.audits.deferred())
        self._next_deferred_ns = deferred["rest_until_ns"][0] if len(deferred) else _NEVER
        return _ids(*batches(deferred.filter(pl.col("rest_until_ns") <= now))[:1])

    def _stalled(self) -> frozenset[str]:
        if time.time_ns() < self._next_stall_ns:
            return frozenset()
        now, waiting = time.time_ns(), self._store.engine.backlog()
        heard_until = waiting.since_ns if waiting.spans else now  # what ends a run may be among those
        traces = self._store.peers.share.owned(self._store.audits.unfinished())
        stalls = [self._stalls_at(*row) for row in traces["service", "quiet_ns"].iter_rows()]
        latest = now + _STALL_POLL_NS if self._store.peers.possible else _NEVER
        self._next_stall_ns = max(min([*stalls, latest]), now + 200_000_000)
        return _ids(*batches(traces.filter(pl.Series(stalls, dtype=pl.Int64) <= heard_until))[:1])

    def _stalls_at(self, service: str, arrived_ns: int) -> int:
        return max(arrived_ns, self._store.spans.healthy_since_ns) + int(self._settings.stall_for(service) * 1e9)


def _ids(*traces: pl.DataFrame) -> frozenset[str]:
    return frozenset(trace_id for frame in traces for trace_id in frame["trace_id"].to_list())


def _once(work: Work) -> NextWork:
    works = iter([work])
    return lambda _: next(works, None)
