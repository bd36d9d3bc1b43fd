"""The lead and its workers: scopes that can dispatch, merge and disclose."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar, cast, overload

from opentelemetry.context import Context
from opentelemetry.util.types import AttributeValue

from fanwatch_sdk.allotment import Allotment
from fanwatch_sdk.batch import Batch
from fanwatch_sdk.cap import Cap
from fanwatch_sdk.contract import Contract, Names, as_names
from fanwatch_sdk.dispatch import Dispatch
from fanwatch_sdk.errors import LimitExceeded, NotPassed, Stopped, ToolRefused
from fanwatch_sdk.gate import Case, Decision, Gate
from fanwatch_sdk.runtime import THREADS, Runtime, Tasks, run_blocking
from fanwatch_sdk.scope import Scope, Shared
from fanwatch_sdk.slices import Attempt, Gap, GapList, Slice, Slices, find_gaps
from fanwatch_sdk.spans import Tags, tags_of

T = TypeVar("T")


class Agent(Scope, GapList):
    """What `Run` and `Worker` have in common."""

    id: str

    def __init__(self, shared: Shared, parent: Agent | None, depth: int, planned: Iterable[Contract] = ()) -> None:
        super().__init__(shared, parent)
        self.depth = depth
        self.slices = Slices(planned)
        self.review_minutes = 0.0  # human time spent reconciling; add to it
        self.disclosed: dict[str, None] = {}
        self.remote_gaps: list[Gap] = []

    def map(
        self,
        work: Callable[[Worker], T],
        contracts: Iterable[Contract],
        *,
        gate: Gate | None = None,
        retries: int = 0,
        phase: str | None = None,
        timeout: float | None = None,
    ) -> Batch[T]:
        """Call `work` for each contract, on threads, and judge each return. A lost slice gets `retries` more tries."""
        return run_blocking(Dispatch(THREADS, self, work, gate, retries, phase, timeout).run(contracts))

    @overload
    async def amap(
        self,
        work: Callable[[Worker], Awaitable[T]],
        contracts: Iterable[Contract],
        *,
        gate: Gate | None = None,
        retries: int = 0,
        phase: str | None = None,
        timeout: float | None = None,
    ) -> Batch[T]: ...

    @overload
    async def amap(
        self,
        work: Callable[[Worker], T],
        contracts: Iterable[Contract],
        *,
        gate: Gate | None = None,
        retries: int = 0,
        phase: str | None = None,
        timeout: float | None = None,
    ) -> Batch[T]: ...

    async def amap(
        self,
        work: Callable[[Worker], Any],
        contracts: Iterable[Contract],
        *,
        gate: Gate | None = None,
        retries: int = 0,
        phase: str | None = None,
        timeout: float | None = None,
    ) -> Batch[Any]:
        """`map` for asyncio."""
        return await Dispatch(Tasks(), self, work, gate, retries, phase, timeout).run(contracts)

    def vote(self, gate: Gate, attempt: Attempt[object], items: Mapping[str, object]) -> dict[str, Decision]:
        """Judge single items of a return, such as findings, by name. This neither passes nor refuses the worker."""
        return run_blocking(self._vote(THREADS, gate, attempt, items))

    async def avote(self, gate: Gate, attempt: Attempt[object], items: Mapping[str, object]) -> dict[str, Decision]:
        """`vote` for asyncio."""
        return await self._vote(Tasks(), gate, attempt, items)

    def merge(self, attempts: Iterable[Attempt[T]]) -> dict[str, T]:
        """These attempts' results, by contract id. From now on they count as part of the answer."""
        attempts = list(attempts)
        for attempt in attempts:
            if not attempt.passed:
                raise NotPassed(f"Slice {attempt.contract.id!r} cannot be merged. {attempt.reason}")
            if not self.slices.holds(attempt):
                raise NotPassed(f"Slice {attempt.contract.id!r} was dispatched by another parent.")
        if new := [attempt for attempt in attempts if attempt.state != "merged"]:
            self._check_open()
            self._record_merge(new)
        return {attempt.contract.id: cast("T", attempt.result) for attempt in attempts}

    @property
    def gaps(self) -> list[Gap]:
        """What the answer lacks so far. A result that passed is missing until it is merged."""
        own = find_gaps(self.slices.all(), lambda attempt: attempt.state == "merged") if self.slices else ()
        gaps = [*own, *self.remote_gaps]
        return [replace(gap, disclosed=True) if gap.name in self.disclosed else gap for gap in gaps]

    def disclose(self, names: Names | None = None) -> str:
        """Admit that these slices or items are missing, or by default all gaps. Put the returned text in the answer."""
        self._check_open()
        known = {gap.name: str(gap) for gap in self.gaps}
        admitted = as_names(known if names is None else names)
        self.disclosed.update(dict.fromkeys(admitted))
        return f"Missing: {', '.join(known.get(name, name) for name in admitted)}." if admitted else ""

    def take(self, contracts: Sequence[Contract], phase: str | None) -> list[Slice]:
        """Check a dispatch before any of it starts, and enter it in the plan."""
        self._check_open()
        limits = self.shared.limits
        if contracts and limits.depth is not None and self.depth >= limits.depth:
            raise LimitExceeded(f"Workers at depth {self.depth + 1} are below the limit of {limits.depth}.")
        return self.slices.take(contracts, phase, limits.width)

    def start_worker(self, contract: Contract, previous: Attempt[Any] | None, phase: str | None, at_ns: int) -> Worker:
        worker_id = f"{contract.id}-{self.shared.id_prefix}{next(self.shared.id_numbers)}"
        parent_id = self.id if self.depth else None
        worker = Worker(self.shared, self, self.depth + 1, worker_id, parent_id, contract, phase, previous)
        worker.start(self.inner_context(), at_ns)
        return worker

    def close(self, tags: Tags, error: BaseException | None) -> None:
        if self.slices:
            if any(each.is_busy for each in self.slices.all()):
                self.stop("its parent has ended without waiting for it")
            if not self.shared.records_merges:
                self._record_merge([])  # so that the audit knows that nothing was merged
            tags = {**tags, "fanout.plan": self.slices.plan()}
        if self.disclosed or self.review_minutes:
            admissions = {"disclosed": list(self.disclosed) or None, "review.minutes": self.review_minutes or None}
            tags = {**tags, **tags_of("fanout.", admissions)}
        super().close(tags, error)

    async def _vote(
        self, runtime: Runtime, gate: Gate, attempt: Attempt[object], items: Mapping[str, object]
    ) -> dict[str, Decision]:
        gate.check(runtime)
        if not attempt.number:
            raise NotPassed(f"Slice {attempt.contract.id!r} never ran, so it has nothing to vote on.")
        cases = [Case(self, attempt.worker_id, attempt.contract, item, name) for name, item in items.items()]
        decisions = await runtime.each(partial(gate.decide, runtime), cases, self.shared.limits.lanes)
        return dict(zip(items, decisions, strict=True))

    def _record_merge(self, attempts: Sequence[Attempt[object]]) -> None:
        for attempt in attempts:
            attempt.state = "merged"
        self.shared.records_merges = True
        self._emit("merge", {"fanout.role": "merge", "fanout.merge.workers": [each.worker_id for each in attempts]})

    def _emit(self, name: str, tags: Tags) -> None:
        """A span with no duration, directly under this agent's."""
        tags = {"fanout.run.id": self.shared.run_id, **tags}
        self.shared.tracer.start_span(name, self.own_context(), attributes=tags).end()

    def _check_open(self) -> None:
        if self._started().has_ended:
            raise Stopped(f"{self.id} has already ended.")


class Worker(Agent):
    """One attempt at a slice. The work function is given it."""

    def __init__(
        self,
        shared: Shared,
        parent: Agent | None,
        depth: int,
        id: str,
        parent_id: str | None,
        contract: Contract,
        phase: str | None,
        previous: Attempt[Any] | None = None,
    ) -> None:
        super().__init__(shared, parent, depth)
        self.id = id
        self.parent_id = parent_id  # None under the lead
        self.contract = contract
        self.phase = phase
        self.previous = previous  # the attempt that this one replaces, with the reason
        self.stated_cover: dict[str, None] | None = None

    def cover(self, items: Names) -> None:
        """Add to the items that this worker has covered. If never called, it covered its whole boundary."""
        if self.stated_cover is None:
            self.stated_cover = {}
        self.stated_cover.update(dict.fromkeys(as_names(items)))

    @property
    def covered(self) -> Sequence[str]:
        return self.contract.boundary if self.stated_cover is None else tuple(self.stated_cover)

    def check_tool(self, name: str) -> None:
        if name not in self.contract.tools:
            allowed = ", ".join(self.contract.tools) or "none"
            refusal = ToolRefused(f"The tool {name!r} is not allowed for this task. Allowed tools: {allowed}.")
            self.note_refusal(refusal)
            raise refusal

    def allot(self, share: Cap | None = None) -> Allotment:
        """Set a share of the run's cap aside, so that another process can do this worker's job."""
        self._check_open()
        return Allotment(self, share or Cap())

    def take(self, contracts: Sequence[Contract], phase: str | None) -> list[Slice]:
        for contract in contracts:
            contract.check_descends_from(self.contract)
        return super().take(contracts, phase)

    def start(self, under: Context, at_ns: int | None = None) -> None:
        self.open(self.contract.id, {"fanout.role": "worker", **self._identity()}, under, at_ns)

    def _identity(self) -> Tags:
        contract = self.contract
        tags: dict[str, AttributeValue] = {
            "fanout.worker.id": self.id,
            "fanout.depth": self.depth,
            "fanout.cap.id": self.counter.id,
            "fanout.contract.id": contract.id,
            "fanout.contract.objective": contract.objective,
            "fanout.contract.returns": contract.returns,
            "fanout.contract.tools": contract.tools,
            "fanout.contract.boundary": contract.boundary,
        }
        if self.parent_id is not None:
            tags["fanout.worker.parent_id"] = self.parent_id
        if self.phase is not None:
            tags["fanout.phase"] = self.phase
        if contract.optional:
            tags["fanout.contract.optional"] = True
        return tags

    def close(self, tags: Tags, error: BaseException | None) -> None:
        super().close(tags if self.stated_cover is None else {**tags, "fanout.covered": self.covered}, error)
