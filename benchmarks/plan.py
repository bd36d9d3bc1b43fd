"""What the sections share: the scale, the typical load, and the form of their results."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

from benchmarks.load import Load, typical

Figures = Iterator[tuple[str, float | str]]  # by name, as each is measured

ROUND_SPANS = 500_000
ROUND_DAYS = 1.0
TRIES = 3


@dataclass(frozen=True)
class Plan:
    scale: float

    def scaled(self, count: int) -> int:
        return max(1, round(count * self.scale))

    @cached_property
    def typical(self) -> Load:
        return Load.of(typical(self.scaled(ROUND_SPANS), ROUND_DAYS))


def fastest(name: str, attempt: Callable[[], Figures]) -> Figures:
    """The figures of the best of a few tries, since other work on the machine only ever slows one down."""
    tries = sorted((dict(attempt()) for _ in range(TRIES)), key=lambda figures: figures[f"{name}.rate"])
    yield from tries[-1].items()
    yield f"{name}.slowest_rate", tries[0][f"{name}.rate"]
