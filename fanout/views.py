"""What follows from an audited run, worked out when somebody asks rather than stored."""

from collections import defaultdict
from dataclasses import dataclass

from fanout.report import Contract, Coverage, Run, Spend, State, Worker
from fanout.spend import by_model, total

_DELIVERED = (State.MERGED, State.RETURNED)


def subtree_spend(run: Run) -> dict[str, Spend]:
    """By worker id: its own spend and all its descendants'."""
    found = {worker.id: total([worker.spend]) for worker in run.workers}
    for worker in reversed(run.workers):
        if worker.parent_id is not None:
            found[worker.parent_id].add(found[worker.id])
    return found


def subtree_models(run: Run, worker_id: str) -> dict[str, Spend]:
    inside = {worker_id}
    for worker in run.workers:
        if worker.parent_id in inside:
            inside.add(worker.id)
    return by_model(worker.models for worker in run.workers if worker.id in inside)


@dataclass(frozen=True)
class CoverageItem:
    item: str
    status: Coverage
    workers: list[str]  # those that covered it; where none did, those that should have


def coverage(run: Run) -> list[CoverageItem]:
    """Each boundary item of the slices that count."""
    by_id = {worker.id: worker for worker in run.workers}
    admitted = {name.casefold() for name in run.disclosed}
    items: dict[str, str] = {}
    owed: defaultdict[str, list[Worker]] = defaultdict(list)
    covered: defaultdict[str, list[Worker]] = defaultdict(list)
    for worker in (by_id[worker_id] for piece in run.slices if piece.counts for worker_id in piece.workers):
        boundary = (worker.contract.boundary if worker.contract else None) or []
        for item in boundary:
            items.setdefault(item.casefold(), item)
            owed[item.casefold()].append(worker)
        if worker.state in _DELIVERED:
            for item in boundary if worker.covered is None else worker.covered:
                covered[item.casefold()].append(worker)
    return [
        CoverageItem(item, _status(key, covered[key], owed[key], admitted), [w.id for w in covered[key] or owed[key]])
        for key, item in items.items()
    ]


def _status(item: str, covered_by: list[Worker], owed_by: list[Worker], admitted: set[str]) -> Coverage:
    if covered_by:
        slices = {(worker.parent_id, worker.phase, worker.label) for worker in covered_by}
        return Coverage.TWICE if len({place[:2] for place in slices}) < len(slices) else Coverage.COVERED
    if any(worker.state in (State.WORKING, State.PAUSED) for worker in owed_by):
        return Coverage.PENDING
    names = {item, *(name.casefold() for worker in owed_by for name in (worker.id, worker.label))}
    return Coverage.DISCLOSED if names & admitted else Coverage.MISSED


def contract_change(first: Contract, later: Contract) -> dict[str, tuple[list[str], list[str]]]:
    """By field that changed: what was added, and what was removed."""
    found = {}
    for field in ("objective", "returns", "tools", "boundary"):
        before, after = ([v] if isinstance(v := getattr(c, field), str) else v or [] for c in (first, later))
        change = [item for item in after if item not in before], [item for item in before if item not in after]
        if any(change):
            found[field] = change
    return found
