"""One run, with the look-ups and links that its pages share."""

from collections.abc import Sequence
from functools import cached_property

from dash.development.base_component import Component

from dashboard.address import Address
from dashboard.components.basics import link
from fanout.report import Outcome, Run, Slice, Spend, State, Worker


def run_status(verdict: str, outcome: str | None) -> str:
    return "paused" if outcome == Outcome.PAUSED else verdict


def weight(spend: Spend) -> tuple[float, int]:
    """Sorts by dollars, then by tokens."""
    return float(spend.usd), spend.tokens


class RunView:
    def __init__(self, run: Run, at: Address) -> None:
        self.run, self.at = run, at
        self.home = at.to_run(run.run_id)
        self.workers = {worker.id: worker for worker in run.workers}

    @cached_property
    def slice_of(self) -> dict[str, Slice]:
        return {worker_id: piece for piece in self.run.slices for worker_id in piece.workers}

    @cached_property
    def length_ns(self) -> int:
        return max(self.run.end_ns - self.run.start_ns, 0)

    @cached_property
    def broke_at_ns(self) -> int | None:
        """When the first cap broke."""
        return min((cap.broke_at_ns for cap in self.run.caps if cap.broke_at_ns is not None), default=None)

    def attempts(self, piece: Slice) -> list[Worker]:
        return [self.workers[worker_id] for worker_id in piece.workers]

    def decisive(self, piece: Slice) -> Worker | None:
        """The attempt whose result was used, else the last."""
        attempts = self.attempts(piece)
        used = [worker for worker in attempts if worker.state in (State.MERGED, State.RETURNED)]
        return (used or attempts)[-1] if attempts else None

    def status(self, piece: Slice) -> str:
        worker = self.decisive(piece)
        return worker.state if worker else "never_ran" if piece.missing else "pending"

    def is_missing(self, worker: Worker) -> bool:
        """Its slice is missing from the answer: no other attempt made up for it."""
        piece = self.slice_of.get(worker.id)
        return piece is not None and piece.counts and piece.missing

    def title(self, worker: Worker) -> str:
        piece = self.slice_of.get(worker.id)
        return f"{worker.label} · attempt {worker.attempt}" if piece and len(piece.workers) > 1 else worker.label

    def to_worker(self, worker: Worker) -> Address:
        return self.home.having(worker=worker.id)

    def to_span(self, reference: str) -> str:
        return f"{self.home.having(view='spans', span=reference)}#span"

    def worker_link(self, worker: Worker) -> Component:
        return link(self.title(worker), self.to_worker(worker))

    def worker_links(self, worker_ids: Sequence[str], most: int = 4) -> list[Component | str]:
        links = [self.worker_link(self.workers[one]) for one in worker_ids[:most] if one in self.workers]
        return [*links, f"and {len(worker_ids) - most:,} more"] if len(worker_ids) > most else [*links]
