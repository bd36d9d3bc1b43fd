"""What a dispatch hands back."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Generic, TypeVar

from fanwatch_sdk.slices import Attempt, Gap, GapList, Slice, find_gaps

if TYPE_CHECKING:
    from fanwatch_sdk.agent import Agent

T = TypeVar("T")


class Batch(GapList, Generic[T]):
    """The last attempt at each slice of one dispatch, in the order of the contracts."""

    def __init__(self, parent: Agent, slices: Sequence[Slice]) -> None:
        self._parent = parent
        self._slices = [Slice(each.first, each.latest) for each in slices]  # a later retry belongs to its own batch
        attempts: list[Attempt[T]] = [each.latest for each in slices]
        self.successes = [attempt for attempt in attempts if attempt.passed]
        collects = parent.shared.on_error != "continue"
        self.failures = [attempt for attempt in attempts if collects and not attempt.passed]
        self.total = len(attempts)
        self.succeeded = len(self.successes)
        self.failed = self.total - self.succeeded

    @property
    def gaps(self) -> list[Gap]:
        """What would still be missing if everything that passed were merged."""
        return list(find_gaps(self._slices, lambda attempt: attempt.passed))

    def merge(self) -> dict[str, T]:
        """The results that passed, by contract id. From now on they count as part of the answer."""
        return self._parent.merge(self.successes)

    def __repr__(self) -> str:
        return f"<Batch: {self.succeeded} of {self.total} passed, missing {self.missing}>"
