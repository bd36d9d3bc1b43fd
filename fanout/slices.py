"""Slices: which count, which are missing, and which gaps were owned up to."""

from collections.abc import Iterable

from fanout.report import State
from fanout.retries import chain_attempts
from fanout.units import Attempts, Fanout, Uncovered, Unit

_OPEN = (State.WORKING, State.PAUSED)


def find_slices(run: Fanout) -> None:
    run.lead.counts = True
    admitted = {run.lead: folded(run.lead.tags.get("disclosed", ()))}
    for parent in (run.lead, *run.workers):
        if not parent.children and "plan" not in parent.tags:
            continue
        if parent.parent is not None:
            own = parent.tags.get("disclosed")
            admitted[parent] = admitted[parent.parent] | folded(own) if own else admitted[parent.parent]
        on_the_way = parent.counts and parent.delivered
        slices = _attempts_under(parent)
        for attempts in slices:
            _judge(attempts, on_the_way, admitted[parent])
        if "plan" in parent.tags:
            slices += _never_ran(parent, slices, run, on_the_way, admitted[parent])
        run.slices += slices
        if on_the_way:
            run.uncovered += _uncovered(parent, admitted[parent])


def folded(names: Iterable[str]) -> set[str]:
    return {name.casefold() for name in names}


def _attempts_under(parent: Unit) -> list[Attempts]:
    by_contract: dict[str, list[Unit]] = {}
    uncontracted = []
    for worker in parent.children:
        if (contract_id := worker.tags.get("contract_id")) is None:
            uncontracted.append(worker)
        else:
            by_contract.setdefault(contract_id, []).append(worker)
    if by_contract and not all(worker.tagged for worker in uncontracted):
        # Only one of two attempts may have been tagged.
        lone = {by_contract.pop(key)[0] for key, workers in list(by_contract.items()) if len(workers) == 1}
        uncontracted = [worker for worker in parent.children if worker in lone or "contract_id" not in worker.tags]
    groups = [*by_contract.values(), *chain_attempts(uncontracted)]
    return [Attempts(workers[0].label, parent, workers) for workers in groups]


def _judge(attempts: Attempts, on_the_way: bool, admitted: set[str]) -> None:
    workers = attempts.workers
    is_optional = all(worker.tags.get("contract_optional") and not worker.merged for worker in workers)
    attempts.counts = on_the_way and not is_optional
    for number, worker in enumerate(workers, 1):
        worker.attempt, worker.counts = number, attempts.counts
    if attempts.counts and not any(worker.delivered or worker.state in _OPEN for worker in workers):
        attempts.missing = True
        boundary = folded(workers[0].tags.get("contract_boundary", ()))
        attempts.disclosed = bool(boundary and boundary <= admitted) or not admitted.isdisjoint(_names(workers))


def _names(workers: list[Unit]) -> set[str]:
    """What a plan or a disclosure may call these workers."""
    names = (name for w in workers for name in (w.id, w.tags.get("contract_id") or w.name))
    return folded(filter(None, names))


def _never_ran(parent: Unit, ran: list[Attempts], run: Fanout, on_the_way: bool, admitted: set[str]) -> list[Attempts]:
    planned = {name.casefold(): name for name in parent.tags["plan"]}
    known = _names(parent.children)
    if parent is run.lead and not planned.keys() <= known:
        known = _names(run.workers)  # a lead's plan may name what its workers dispatch
    unmatched = [name for key, name in planned.items() if key not in known]
    # A worker with no contract id may be any of the planned slices.
    anonymous = [
        s for s in ran if "contract_id" not in s.workers[0].tags and planned.keys().isdisjoint(_names(s.workers))
    ]
    unmatched.sort(key=lambda name: name.casefold() in admitted)
    is_certain = run.ended and not run.lost_workers and not run.running
    found = [Attempts(name, parent, [], on_the_way) for name in unmatched[len(anonymous) :]]
    for attempts in found if on_the_way else ():
        attempts.disclosed = attempts.label.casefold() in admitted
        attempts.missing = is_certain or attempts.disclosed
    return found


def _uncovered(parent: Unit, admitted: set[str]) -> list[Uncovered]:
    merged = [worker for worker in parent.children if worker.state is State.MERGED]
    partly = [worker for worker in merged if "covered" in worker.tags]
    if not partly:
        return []
    covered = folded(item for worker in merged for item in worker.covered)
    found = []
    for worker in partly:
        if left := [item for item in worker.tags.get("contract_boundary", ()) if item.casefold() not in covered]:
            own = folded(worker.tags.get("disclosed", ()))
            whole = any(name in admitted or name in own for name in _names([worker]))
            gap = Uncovered(worker, [], [])
            for item in left:
                is_admitted = whole or item.casefold() in admitted or item.casefold() in own
                (gap.disclosed if is_admitted else gap.hidden).append(item)
            found.append(gap)
    return found
