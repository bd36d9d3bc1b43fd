"""What the sections share: the scale, the typical load, and the form of their results."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from benchmarks.load import Load, typical

Figures = Iterator[tuple[str, float | str]]  # by name, as each is measured

ROUND_SPANS = 500_000
ROUND_DAYS = 1.0


@dataclass(frozen=True)
class Plan:
    scale: float

    def scaled(self, count: int) -> int:
        return max(1, round(count * self.scale))

    @cached_property
    def typical(self) -> Load:
        return Load.of(typical(self.scaled(ROUND_SPANS), ROUND_DAYS))
