"""One map over contracts: spawn, check, judge, retry."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from opentelemetry.util.types import AttributeValue

from fanwatch_sdk.batch import Batch
from fanwatch_sdk.cap import FUEL, whole
from fanwatch_sdk.contract import Contract
from fanwatch_sdk.errors import CapReached, SliceLost, Stopped, describe
from fanwatch_sdk.gate import Case, Decision, Gate
from fanwatch_sdk.limits import Slots
from fanwatch_sdk.returns import field_of, size_of
from fanwatch_sdk.runtime import Runtime
from fanwatch_sdk.slices import Attempt, Slice
from fanwatch_sdk.spans import Tags

if TYPE_CHECKING:
    from fanwatch_sdk.agent import Agent, Worker

logger = logging.getLogger("fanwatch_sdk")


@dataclass
class Dispatch:
    runtime: Runtime
    parent: Agent
    work: Callable[[Worker], Any]
    gate: Gate | None
    retries: int
    phase: str | None
    timeout: float | None
    _live: set[Worker] = field(default_factory=set)
    _is_halted: bool = False

    async def run(self, contracts: Iterable[Contract]) -> Batch[Any]:
        whole(self.retries, "retries")
        self.runtime.check(self.work)
        if self.gate:
            self.gate.check(self.runtime)
        contracts = list(contracts)
        slices = self.parent.take(contracts, self.phase)
        try:
            await self.runtime.each(
                self._fill, list(zip(slices, contracts, strict=True)), self.parent.shared.limits.lanes
            )
        except BaseException:
            self._halt()
            raise
        finally:
            for each in slices:
                each.is_busy = False
        return Batch(self.parent, slices)

    async def _fill(self, job: tuple[Slice, Contract]) -> None:
        slice, contract = job
        on_error = self.parent.shared.on_error
        for _ in range(1 + self.retries):
            if not await self._attempt(slice, contract):
                break
            latest = slice.latest
            if latest.passed or isinstance(latest.error, CapReached | Stopped):
                break
            if latest.state == "failed" and on_error == "fail":
                break
        attempt = slice.latest
        if attempt.passed or contract.optional or self._is_halted:
            return
        if on_error == "fail":
            self._halt()
            lost = SliceLost(f"Slice {contract.id!r} is lost: {attempt.reason}")
            lost.attempt = attempt
            raise lost from attempt.error
        if on_error == "continue":
            logger.warning("Going on without slice %r: %s", contract.id, attempt.reason)

    def _halt(self) -> None:
        self._is_halted = True
        for worker in self._live.copy():
            worker.stop("its dispatch has ended")

    async def _attempt(self, slice: Slice, contract: Contract) -> bool:
        """Run one worker and its gate. False if no worker could start."""
        shared = self.parent.shared
        depth = self.parent.depth + 1
        slots = shared.slots.get(depth) or shared.slots.setdefault(depth, Slots(shared.limits.concurrency))
        await slots.acquire(self.runtime)
        try:
            worker = self._spawn(slice, contract)
            if worker is None:
                return False
            attempt = slice.latest
            is_sound = await self._work(worker, attempt)
        finally:
            slots.release()
        if is_sound:
            await self._judge(attempt)
        return True

    def _spawn(self, slice: Slice, contract: Contract) -> Worker | None:
        if self._is_halted:
            return None
        previous = slice.latest if slice.latest.number else None
        try:
            at_ns = self.parent.draw({"workers": 1, "retries": 1 if previous else 0}, {}, FUEL)
        except (CapReached, Stopped) as refusal:
            if previous:
                previous.reason = f"{previous.reason} It was not retried. {refusal}"
            else:
                slice.latest.reason, slice.latest.error = str(refusal), refusal
            return None
        worker = self.parent.start_worker(contract, previous, self.phase, at_ns)
        slice.latest = Attempt(contract, "running", worker.id, slice.latest.number + 1, spend=worker.own_spend)
        return worker

    async def _work(self, worker: Worker, attempt: Attempt[Any]) -> bool:
        """Whether the worker brought back something that keeps its contract."""
        self._live.add(worker)
        try:
            attempt.result = await self.runtime.call(self.work, self.timeout, worker)
            tags, breach = self._inspect(worker, attempt.result)
        except BaseException as error:
            attempt.state, attempt.error, attempt.reason = "failed", error, describe(error)
            worker.close({}, error)
            if not isinstance(error, Exception):
                raise
            return False
        finally:
            self._live.discard(worker)
        attempt.covered, attempt.gaps = worker.covered, worker.gaps
        if breach:
            attempt.state, attempt.reason = "refused", breach
            tags = {**tags, **Decision(False, breach).tags()}
        elif worker.last_failure and not self.gate:
            # It may have swallowed the error, and only a gate could show that its return is sound all the same.
            attempt.state, attempt.reason = "failed", f"Its last model call failed ({worker.last_failure})."
        worker.close(tags, None)
        return attempt.state == "running"

    def _inspect(self, worker: Worker, result: object) -> tuple[Tags, str]:
        """The checks that need no judge, and that no judge can overrule."""
        contract, most_bytes = worker.contract, self.parent.shared.limits.result_bytes
        returned = [name for name in contract.returns if field_of(result, name) is not None]
        tags: dict[str, AttributeValue] = {"fanout.returned": returned}
        breaches = []
        if lacking := [name for name in contract.returns if name not in returned]:
            breaches.append(f"The return lacks {', '.join(lacking)}.")
        if worker.stated_cover:
            strayed = set(worker.covered).difference(contract.boundary)
            if taken := sorted(item for item in strayed if self.parent.slices.is_claimed(item, self.phase)):
                breaches.append(f"It covered {', '.join(taken)}, in another slice's boundary.")
        if most_bytes is not None:
            size = tags["fanout.result.bytes"] = size_of(result)
            if size > most_bytes:
                breaches.append(f"The return has {size} bytes, over the limit of {most_bytes}.")
        return tags, " ".join(breaches)

    async def _judge(self, attempt: Attempt[Any]) -> None:
        if self.gate:
            case = Case(self.parent, attempt.worker_id, attempt.contract, attempt.result)
            try:
                decision = await self.gate.decide(self.runtime, case)
            except BaseException as interruption:
                attempt.state, attempt.reason = "refused", f"The gate was interrupted ({describe(interruption)})."
                raise
            if not decision.passed:
                attempt.state, attempt.reason = "refused", decision.reason or "The judge refused it."
                return
        attempt.state = "passed"
