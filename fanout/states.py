"""What became of each worker, and what the lead reported."""

from fanout import tree
from fanout.reading import find_unread, tools_after_last_call
from fanout.report import Answer, Outcome, State
from fanout.sessions import runs_in_background
from fanout.span import CALL, TOOL, Finish, Span, finish_of, in_end_order
from fanout.units import Fanout, Unit
from fanout.votes import count_votes, read_merges

_Fate = tuple[State, str]


def decide_states(run: Fanout) -> None:
    run.outcome = _outcome(run)
    for worker in run.workers:
        count_votes(worker)
    read_merges(run)
    metered_scopes = {span.source.scope for span in run.paid if span.kind is CALL and not _is_blank(span)}
    for worker in run.workers:
        worker.state, worker.basis = _fate(worker, run, metered_scopes)
    if run.ended:
        for parent in (run.lead, *run.workers):
            if parent.children:
                find_unread(parent, run)


def _outcome(run: Fanout) -> Outcome | None:
    if run.top.absent:
        return None
    if "outcome" in run.lead.tags:
        return run.lead.tags["outcome"]
    # Where the top span only wraps the lead, as an HTTP request does, the last agent in it speaks for the lead.
    is_named = bool(run.top.tags and run.top.tags.get("role") == "lead")
    speaker = run.top if is_named else max(run.lead.agents, key=lambda agent: agent.start, default=run.top)
    if run.top.failed or (speaker.failed and _had_last_word(speaker, run.lead)):
        return Outcome.FAILURE
    if awaits_approval(run) or _awaits_a_tool(run.lead):
        return Outcome.PAUSED
    return Outcome.SUCCESS


def _awaits_a_tool(lead: Unit) -> bool:
    """Captured content shows that it gave no answer, and that a tool it asked for has not run: approval is pending."""
    last = lead.turns[-1] if lead.turns else None
    if last is None or last.content is None or last.content.finish() is not Finish.TOOL:
        return False
    if any(a.content and a.content.result() and a.content.finish() is not Finish.TOOL for a in lead.agents):
        return False
    tools = tools_after_last_call(lead)
    return not tools or any(t.content and t.content.task() and not t.content.result() and not t.failed for t in tools)


def _had_last_word(agent: Span, lead: Unit) -> bool:
    return not lead.turns or lead.turns[-1].start <= agent.end


def awaits_approval(run: Fanout) -> bool:
    """The lead paused; or a worker did, and nothing of its name was started afterwards to resume it."""
    if run.lead.pauses and _is_paused(run.lead):
        return True
    paused = [worker for worker in run.workers if worker.pauses and _is_paused(worker)]
    latest_start = {worker.name: worker.start for worker in sorted(run.workers if paused else (), key=_start)}
    return any(latest_start[worker.name] < worker.end for worker in paused)


def _start(worker: Unit) -> int:
    return worker.start


def _is_paused(unit: Unit) -> bool:
    last_turn = unit.turns[-1].start if unit.turns else 0
    return any(pause.end > last_turn for pause in unit.pauses)


def _fate(worker: Unit, run: Fanout, metered_scopes: set[str]) -> _Fate:
    """The first line of the state table that holds."""
    last = worker.turns[-1] if worker.turns else None
    if worker.answer is Answer.PASS:
        if worker.merged:
            return State.MERGED, "The gate passed it, and it was merged."
        if worker.merged is False and run.ended:
            return State.DROPPED, "The gate passed it, and it was not merged."
    elif worker.answer is not None:
        return State.REFUSED, f"The gate said {worker.answer}."
    elif last is not None and finish_of(last) is Finish.REFUSED:
        return State.REFUSED, "The model refused its last call."
    if failure := _failure(worker, last):
        return State.FAILED, failure
    if worker.merged:
        return State.MERGED, "It was merged, with no answer from a gate."
    if worker.pauses and _is_paused(worker):
        return State.PAUSED, "It stopped to wait for a human."
    if worker.answer is None:
        if unfinished := _unfinished(worker, last, run):
            return unfinished
        if last is not None and _was_cancelled(worker, last, metered_scopes):
            return (
                State.FAILED,
                "Its last call has no usage, output or finish reason, unlike the others: it was cancelled.",
            )
    if worker.merged is False and run.ended:
        return State.UNREAD, "The run records its merges, and this worker is not among them."
    return State.RETURNED, "It came back, and nothing shows that its result was lost."


def _failure(worker: Unit, last: Span | None) -> str | None:
    if not worker.tops:
        return None
    top = worker.tops[-1]
    if top.failed:
        worker.error = top.error
        return "Its span ended in an error."
    if last is None:
        inner = [*worker.agents, *((top.children or ()) if top.kind is TOOL or top.absent else ())]
        around = [max(inner, key=in_end_order)] if inner else []
    elif last.failed or last.finish is Finish.ERROR:
        worker.error = last.error
        return "Its last model call failed."
    else:
        around = _between(last, worker)
    for span in around:
        if span.failed:
            worker.error = span.error
            return "Its last step ended in an error."
    return None


def _between(call: Span, worker: Unit) -> list[Span]:
    found = []
    for span in tree.ancestors(call):
        if span.owner is not worker:
            break
        if not (span.kind is CALL and span.end <= call.start):  # an earlier call, whose context was left open
            found.append(span)
    return found


def _unfinished(worker: Unit, last: Span | None, run: Fanout) -> _Fate | None:
    """A worker whose span is absent, or that has none and works in the background."""
    if not worker.tops:
        return None
    top = worker.tops[-1]
    if top.absent or (top.kind is CALL and top.parent is not None and top.parent.span_id != top.parent_id != 0):
        if run.lost_workers:
            return State.RETURNED, "Its span was lost on the way, so its fate is unknown."
        if run.stalled:
            return State.FAILED, "It vanished: its work was recorded, but its own span never arrived."
        return State.WORKING, "Its work is arriving, and its own span has not."
    if top.kind is TOOL and last is not None and runs_in_background(top):
        if finish_of(last) is Finish.TOOL:
            if run.stalled:
                return State.FAILED, "It ran in the background, asked for a tool, and never called the model again."
            return State.WORKING, "It runs in the background, and its last call asked for a tool."
        if worker.end > run.lead.end and top.session and not run.stalled:
            return State.WORKING, "It finished in the background, and the lead has yet to wake and read it."
    return None


def _is_blank(call: Span) -> bool:
    if call.tokens_in or call.tokens_out or call.cost or finish_of(call) is not None:
        return False
    return not (call.content and call.content.result())


def _was_cancelled(worker: Unit, last: Span, metered_scopes: set[str]) -> bool:
    if last.clipped or last.source.scope not in metered_scopes or not _is_blank(last):
        return False
    if any(agent.content and agent.content.result() for agent in worker.agents):
        return False
    return not any(_is_blank(call) and not call.failed for call in worker.turns[:-1])
