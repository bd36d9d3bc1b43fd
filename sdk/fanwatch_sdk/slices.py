"""The account of what one parent dispatched and what came back."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, Literal, TypeVar

from fanwatch_sdk.cap import Spend
from fanwatch_sdk.contract import Contract
from fanwatch_sdk.errors import ContractError, LimitExceeded

T_co = TypeVar("T_co", covariant=True)

State = Literal["never_ran", "running", "failed", "refused", "passed", "merged"]


@dataclass(frozen=True)
class Gap:
    """A slice or a boundary item that the answer lacks."""

    name: str
    state: State | Literal["uncovered"]
    reason: str | None = None
    disclosed: bool = False

    def __str__(self) -> str:
        return f"{self.name} ({'not merged' if self.state == 'passed' else self.state.replace('_', ' ')})"


@dataclass(eq=False)
class Attempt(Generic[T_co]):
    """What became of one worker, or of a slice whose worker never started."""

    contract: Contract
    state: State = "never_ran"
    worker_id: str = ""
    number: int = 0  # 1 for a slice's first worker
    result: T_co | None = None  # kept when refused too, so that a replacement can learn from it
    reason: str | None = None  # why it did not pass
    error: BaseException | None = None
    covered: Sequence[str] = ()
    spend: Spend = field(default_factory=Spend)  # its own, without its gate and its sub-workers
    gaps: Sequence[Gap] = ()  # among its sub-workers

    @property
    def passed(self) -> bool:
        return self.state in ("passed", "merged")


@dataclass(eq=False, slots=True)
class Slice:
    first: Contract  # what no replacement may widen
    latest: Attempt[Any]
    phase: str | None = None
    is_dispatched: bool = False
    is_busy: bool = False


class Slices:
    def __init__(self, planned: Iterable[Contract] = ()) -> None:
        self._by_id = {contract.id: Slice(contract, Attempt(contract)) for contract in planned}
        self._widths: dict[str | None, int] = {}
        self._claimed: dict[str | None, set[str]] = {}  # by phase
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return len(self._by_id)

    def all(self) -> list[Slice]:
        with self._lock:
            return list(self._by_id.values())

    def plan(self) -> list[str]:
        return [each.first.id for each in self.all() if not each.first.optional]

    def holds(self, attempt: Attempt[object]) -> bool:
        known = self._by_id.get(attempt.contract.id)
        return known is not None and known.latest is attempt

    def is_claimed(self, item: str, phase: str | None) -> bool:
        return item in self._claimed.get(phase, ())

    def take(self, contracts: Sequence[Contract], phase: str | None, width: int | None) -> list[Slice]:
        """Enter all of a dispatch's slices, or none of them."""
        _check_disjoint(contracts)
        with self._lock:
            slices = [self._slice_for(contract) for contract in contracts]
            added = sum(not each.is_dispatched or each.phase != phase for each in slices)
            reached = self._widths.get(phase, 0) + added
            if width is not None and reached > width:
                raise LimitExceeded(f"{reached} slices under one parent in one phase are over the width of {width}.")
            self._widths[phase] = reached
            claimed = self._claimed.setdefault(phase, set())
            for each, contract in zip(slices, contracts, strict=True):
                each.phase, each.is_dispatched, each.is_busy = phase, True, True
                self._by_id[contract.id] = each
                claimed.update(contract.boundary)
        return slices

    def _slice_for(self, contract: Contract) -> Slice:
        known = self._by_id.get(contract.id)
        if known is None:
            return Slice(contract, Attempt(contract))
        if known.is_busy or known.latest.passed:
            state = "is still running" if known.is_busy else "has passed"
            raise ContractError(f"Slice {contract.id!r} {state}. New work needs a contract id of its own.")
        contract.check_replaces(known.first)
        return known


def _check_disjoint(contracts: Sequence[Contract]) -> None:
    ids: set[str] = set()
    owners: dict[str, str] = {}
    for contract in contracts:
        if contract.id in ids:
            raise ContractError(f"Two contracts in one dispatch have the id {contract.id!r}.")
        ids.add(contract.id)
        for item in () if contract.optional else contract.boundary:  # the runners of a race share their items
            if (owner := owners.setdefault(item, contract.id)) != contract.id:
                raise ContractError(f"Contracts {owner!r} and {contract.id!r} both have {item!r} in their boundary.")


def find_gaps(slices: Sequence[Slice], counts: Callable[[Attempt[object]], bool]) -> Iterator[Gap]:
    """The coverage check: what was dispatched, less what the attempts that count brought back."""
    covered = {item for each in slices if counts(each.latest) for item in each.latest.covered}
    for each in slices:
        attempt = each.latest
        if counts(attempt):
            for item in each.first.boundary:
                if item not in covered:
                    covered.add(item)  # name it once
                    yield Gap(item, "uncovered", f"{each.first.id} left it out.")
            yield from attempt.gaps
        elif not each.first.optional:
            yield Gap(each.first.id, attempt.state, attempt.reason)


class GapList(ABC):
    """The two ways to list `gaps` by name."""

    @property
    @abstractmethod
    def gaps(self) -> list[Gap]: ...

    @property
    def missing(self) -> list[str]:
        """Ids of the missing slices, those of sub-workers included."""
        return [gap.name for gap in self.gaps if gap.state != "uncovered"]

    @property
    def uncovered(self) -> list[str]:
        """Boundary items that were left out of slices that came back."""
        return [gap.name for gap in self.gaps if gap.state == "uncovered"]
