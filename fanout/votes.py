"""What the gate said of each worker, and whether it was merged."""

from fanout.report import Answer, Vote
from fanout.span import Span, in_end_order
from fanout.units import Fanout, Unit


def count_votes(worker: Unit) -> None:
    """Each voter's latest answer counts, and a pass needs a strict majority."""
    latest: dict[object, Answer] = {}
    unnamed: list[Span] = []
    for span in sorted(worker.tagged_spans, key=in_end_order):
        if (tags := span.tags) is None or (answer := tags.get("gate_answer")) is None:
            continue
        voter, subject = tags.get("gate_voter"), tags.get("gate_subject")
        vote = Vote(answer, span.ref, span.end, voter, tags.get("gate_reason"), tags.get("gate_confidence"), subject)
        worker.votes.append(vote)
        if subject is not None:
            continue
        if voter is None:
            # Unnamed gates that ran side by side are separate voters; otherwise the later overrules the earlier.
            for earlier in unnamed:
                if earlier.end <= span.start or earlier.owner is worker or span.owner is worker:
                    del latest[earlier]
            unnamed = [earlier for earlier in unnamed if earlier in latest] + [span]
        latest[voter or span] = answer
    if answers := list(latest.values()):
        if 2 * answers.count(Answer.PASS) > len(answers):
            worker.answer = Answer.PASS
        else:
            worker.answer = Answer.REFUSE if Answer.REFUSE in answers else Answer.RETRY


def read_merges(run: Fanout) -> None:
    """Sets `merged` on each worker whose fate the run records.

    A worker that was only inferred cannot be named by a flag or a list, so their silence says nothing of it.
    """
    listed = {name for span in run.merges for name in (span.tags or {})["merge_workers"]}
    # Whatever is no worker's id may be its name, its contract's id, or its id in other letters.
    loosely = {name.casefold() for name in listed.difference(worker.id for worker in run.workers)}
    named_parents = set()
    for worker in run.workers:
        if worker.id in listed or (loosely and _is_named(worker, loosely)):
            worker.merged = True
            if not worker.tagged:
                named_parents.add(worker.parent)
        elif "merged" in worker.tags:
            worker.merged = _latest_flag(worker)
    run.records_merges = bool(run.merges) or any(worker.merged is not None for worker in run.workers)
    if run.records_merges and run.ended:
        for worker in run.workers:
            if worker.merged is None and (worker.tagged or worker.parent in named_parents) and not _garbled(worker):
                worker.merged = False


def _is_named(worker: Unit, names: set[str]) -> bool:
    if worker.id.casefold() in names:
        return True
    # A name or a contract id stands for the attempt that was kept, never for one that was refused.
    is_meant = any(name and name.casefold() in names for name in (worker.tags.get("contract_id"), worker.name))
    return is_meant and worker.answer in (None, Answer.PASS) and worker.tags.get("merged", True)


def _latest_flag(worker: Unit) -> bool | None:
    flagged = [span for span in worker.tagged_spans if span.tags and "gate_subject" not in span.tags]
    flagged = [span for span in flagged if "merged" in (span.tags or {})]
    return (max(flagged, key=in_end_order).tags or {})["merged"] if flagged else None


def _garbled(worker: Unit) -> bool:
    """A merge flag that cannot be read is no evidence that the worker was left out."""
    return any(name == "fanout.merged" for name, _ in worker.tags.get("unreadable", ()))
