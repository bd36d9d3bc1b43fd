"""What the gate said of each worker, and whether it was merged."""

from collections import deque

from fanout.report import Answer, Vote
from fanout.span import Finish, Span, finish_of, in_end_order
from fanout.units import Fanout, Unit


def count_votes(worker: Unit) -> None:
    """Each voter's latest answer counts, and a pass needs a strict majority."""
    latest: dict[str, Answer] = {}
    unnamed: deque[tuple[Span, Answer]] = deque()
    for span in sorted(worker.tagged_spans, key=in_end_order):
        if (tags := span.tags) is None or (answer := tags.get("gate_answer")) is None:
            continue
        voter, subject = tags.get("gate_voter"), tags.get("gate_subject")
        vote = Vote(answer, span.ref, span.end, voter, tags.get("gate_reason"), tags.get("gate_confidence"), subject)
        worker.votes.append(vote)
        if subject is not None:
            continue
        if voter is not None:
            latest[voter] = answer
            continue
        # Unnamed gates that ran side by side are separate voters; otherwise the later overrules the earlier.
        while unnamed and (unnamed[0][0].end <= span.start or worker in (unnamed[0][0].owner, span.owner)):
            unnamed.popleft()
        unnamed.append((span, answer))
    if answers := [*latest.values(), *(answer for _, answer in unnamed)]:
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
        silent = [w for w in run.workers if w.merged is None and (w.tagged or w.parent in named_parents)]
        if silent and not any(_garbled(span, "fanout.merge.workers") for span in run.spans):
            for worker in silent:
                worker.merged = None if any(_garbled(span, "fanout.merged") for span in worker.tagged_spans) else False


def _is_named(worker: Unit, names: set[str]) -> bool:
    if worker.id.casefold() in names:
        return True
    # A name or a contract id stands for the attempt that was kept, never for one that was refused or failed.
    is_meant = any(name and name.casefold() in names for name in (worker.tags.get("contract_id"), worker.name))
    return is_meant and worker.tags.get("merged", True) and _could_be_kept(worker)


def _could_be_kept(worker: Unit) -> bool:
    if worker.answer is not None:
        return worker.answer is Answer.PASS
    return not any(span.failed or finish_of(span) is Finish.REFUSED for span in worker.tops[-1:] + worker.turns[-1:])


def _latest_flag(worker: Unit) -> bool | None:
    flagged = [span for span in worker.tagged_spans if span.tags and "gate_subject" not in span.tags]
    flagged = [span for span in flagged if "merged" in (span.tags or {})]
    return (max(flagged, key=in_end_order).tags or {})["merged"] if flagged else None


def _garbled(span: Span, tag: str) -> bool:
    """A merge flag or list that cannot be read is no evidence that a worker was left out."""
    return span.tags is not None and any(name == tag for name, _ in span.tags.get("unreadable", ()))
