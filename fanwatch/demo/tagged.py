"""A sample fan-out that sets every `fanout.*` tag, and the ways in which it can go wrong."""

from collections.abc import Collection
from dataclasses import dataclass
from enum import Enum, auto
from math import ceil

from fanout.report import Answer, CapKind
from fanwatch.demo.jobs import Slice
from fanwatch.demo.recording import Recording, Span

TIMEOUT = "APITimeoutError: the provider did not answer in 30 s"
AT_ONCE = 24


class Twist(Enum):
    RETRIED = auto()  # the first slice passes at its second attempt
    WIDENED = auto()  # so does this, with one more tool
    REFUSED = auto()  # from here on, what happens to the second slice
    REFUSED_MERGED = auto()
    FAILED = auto()
    UNREAD = auto()
    DROPPED = auto()
    NEVER_RAN = auto()
    UNCOVERED = auto()
    UNGATED = auto()
    OFF_CONTRACT = auto()
    FRESH_COUNTER = auto()
    DISCLOSED = auto()  # from here on, what happens to the lead
    LEAD_FAILED = auto()
    LEAD_LOST = auto()
    NEAR_CAP = auto()
    OVER_CAP = auto()


@dataclass
class _Return:
    worker_id: str
    piece: Slice
    merged: bool
    end: float


class TaggedRun:
    def __init__(self, recording: Recording, twists: Collection[Twist]) -> None:
        self._run, self._job, self._twists = recording, recording.job, twists
        self._lead = recording.agent(None, self._job.lead, 0)
        self._unlucky = self._job.slices[1]

    def record(self) -> None:
        run, job, lead = self._run, self._job, self._lead
        plan = [piece.id for piece in job.slices]
        request = job.request.format(run.number)
        clock = run.call(lead, job.lead_model, 0, request, f"I will split this: {', '.join(plan[:8])}.", 6000).end
        returns: list[_Return] = []
        size = ceil(len(plan) / len(job.phases)) if job.phases else AT_ONCE
        for wave, first in enumerate(range(0, len(plan), size)):
            phase = job.phases[wave] if job.phases else None
            for piece in job.slices[first : first + size]:
                returns += self._attempts(piece, clock + run.random.uniform(0.1, 0.9), phase)
            clock = max(attempt.end for attempt in returns)
        self._answer(self._merge(lead, returns, clock), [attempt.piece for attempt in returns if attempt.merged])
        lead.attributes |= {
            "fanout.role": "lead",
            "fanout.task": job.task,
            "fanout.plan": plan,
            "fanout.on_error": "collect",
            "fanout.cap.id": "shared",
            "fanout.limit.concurrency": max(8, size if len(plan) > size else 0),
            "fanout.limit.depth": 2,
            "fanout.limit.result_bytes": 16_384,
            **{f"fanout.fit.{test}": True for test in ("independent", "discovered", "exceeds_window", "provable")},
            **self._caps(),
        }
        # On the resource too, so that the run can be watched before the lead's span arrives.
        run.resource |= {"fanout.run.id": f"sample-{job.task}-{run.number}", "fanout.task": job.task, **self._caps()}
        if Twist.LEAD_LOST in self._twists:
            run.spans = [span for span in run.spans if span.end < clock and span is not lead]

    def _attempts(self, piece: Slice, start: float, phase: str | None) -> list[_Return]:
        twists = self._twists if piece is self._unlucky else ()
        if Twist.NEVER_RAN in twists:
            return []
        tools, attempts = self._job.tools, []
        is_retried = piece is self._job.slices[0] and (Twist.RETRIED in self._twists or Twist.WIDENED in self._twists)
        if is_retried or Twist.REFUSED in twists:
            attempts.append(self._worker(self._lead, piece, start, phase, tools, Answer.RETRY))
            self._run.used.update(retries=1)
            start = attempts[0].end + 0.3
            tools += ("shell",) if is_retried and Twist.WIDENED in self._twists else ()
        answer: Answer | None = Answer.PASS
        if Twist.REFUSED in twists or Twist.REFUSED_MERGED in twists:
            answer = Answer.REFUSE
        elif any(twist in twists for twist in (Twist.FAILED, Twist.UNREAD, Twist.UNGATED)):
            answer = None
        return [*attempts, self._worker(self._lead, piece, start, phase, tools, answer, twists)]

    def _worker(
        self,
        parent: Span,
        piece: Slice,
        start: float,
        phase: str | None,
        tools: tuple[str, ...],
        answer: Answer | None,
        twists: Collection[Twist] = (),
    ) -> _Return:
        run, job = self._run, self._job
        run.used.update(workers=1)
        worker_id, is_helper = f"w{run.used['workers']}", parent is not self._lead
        name = job.helper if is_helper and job.helper else f"{phase}-agent" if phase else job.worker
        span = run.agent(None if job.own_traces else parent, name, start)
        done = piece._replace(boundary=piece.boundary[:-1]) if Twist.UNCOVERED in twists else piece
        if job.helper and not is_helper and piece is job.slices[0]:
            clock = self._delegate(span, piece, start)
        else:
            clock = run.work(span, done, start, ("send_email",) if Twist.OFF_CONTRACT in twists else job.tools)
        if Twist.FAILED in twists:
            span.end, span.error = clock + 30, TIMEOUT
        else:
            run.conclude(span, piece, clock)
            span.attributes |= {
                "fanout.returned": job.returns,
                "fanout.covered": done.boundary,
                "fanout.result.bytes": run.random.randrange(900, 9000),
            }
        span.attributes |= {
            "fanout.role": "worker",
            "fanout.worker.id": worker_id,
            "fanout.phase": phase,
            "fanout.cap.id": worker_id if Twist.FRESH_COUNTER in twists else "shared",
            "fanout.contract.id": piece.id,
            "fanout.contract.objective": piece.objective,
            "fanout.contract.returns": job.returns,
            "fanout.contract.tools": tools,
            "fanout.contract.boundary": piece.boundary,
        }
        is_merged = answer is Answer.PASS and Twist.DROPPED not in twists
        is_merged |= Twist.REFUSED_MERGED in twists or Twist.UNGATED in twists
        return _Return(
            worker_id, piece, is_merged, self._gate(parent, worker_id, answer, span.end) if answer else span.end
        )

    def _delegate(self, worker: Span, piece: Slice, start: float) -> float:
        parts = [piece._replace(id=f"{piece.id}: {item}", boundary=(f"{item} sources",)) for item in piece.boundary]
        returns = [self._worker(worker, part, start + 0.2, None, self._job.tools, Answer.PASS) for part in parts]
        return self._merge(worker, returns, max(helper.end for helper in returns))

    def _gate(self, parent: Span, worker_id: str, answer: Answer, start: float) -> float:
        run, job = self._run, self._job
        ends = []
        for position, voter in enumerate(job.voters or (None,)):
            dissents = position == 2 and run.random.random() < 0.3
            vote = (Answer.REFUSE if answer is Answer.PASS else Answer.PASS) if dissents else answer
            reason = job.pass_reason if vote is Answer.PASS else run.random.choice(job.refusal_reasons)
            tags = {
                "fanout.role": "gate",
                "fanout.worker.id": worker_id,
                "fanout.gate.answer": vote.value,
                "fanout.gate.voter": voter,
                "fanout.gate.reason": reason,
                "fanout.gate.confidence": round(run.random.uniform(0.7, 0.99), 2) if job.gate_model else None,
            }
            gate = run.span(parent, "gate", start, run.random.uniform(2, 6), tags)
            if job.gate_model:
                gate.end = run.call(
                    gate, job.gate_model, start, "Check this return against its sources.", reason, 5000
                ).end
            ends.append(gate.end)
        return max(ends)

    def _merge(self, parent: Span, returns: list[_Return], start: float) -> float:
        merged = [attempt.worker_id for attempt in returns if attempt.merged]
        return self._run.span(parent, "merge", start, 0.2, {"fanout.role": "merge", "fanout.merge.workers": merged}).end

    def _answer(self, start: float, merged: list[Slice]) -> None:
        job, lead = self._job, self._lead
        if Twist.LEAD_FAILED in self._twists:
            lead.end, lead.error = start + 0.1, f"RuntimeError: no usable result for {self._unlucky.id}"
            return
        ending = job.conclusion
        if Twist.DISCLOSED in self._twists:
            lead.attributes["fanout.disclosed"] = [self._unlucky.id]
            ending = f"I have no usable result for {self._unlucky.id}, so that part needs a person."
        results = "\n".join(f"{piece.id}: {piece.result}" for piece in merged[:8])
        prompt, answer = f"Combine these results.\n{results}", f"{ending}\n\n{results}"
        lead.end = self._run.call(lead, job.lead_model, start, prompt, answer, 6000 + 900 * len(merged)).end + 0.1
        lead.attributes["fanout.outcome"] = "success"

    def _caps(self) -> dict[str, object]:
        """Round figures with room to spare, but for one that a twist makes tight."""
        run = self._run
        used = {kind: float(run.usd) if kind is CapKind.USD else run.used[kind] for kind in CapKind}
        kinds = list(CapKind) if self._job.gate_model and not self._job.voters else [CapKind.USD, CapKind.TOKENS]
        caps = {kind: _round_figure(max(used[kind] * 1.3, 2 if kind is CapKind.RETRIES else 0.1)) for kind in kinds}
        if Twist.NEAR_CAP in self._twists:
            caps[CapKind.USD] = ceil(used[CapKind.USD] * 103) / 100
        if Twist.OVER_CAP in self._twists:
            tight = self._job.tight_cap
            caps[tight] = float(f"{used[tight] * 0.8:.2g}")
        return {f"fanout.cap.{kind}": cap if kind is CapKind.USD else int(cap) for kind, cap in caps.items()}


def _round_figure(least: float) -> float:
    figures = (float(f"{step}e{power}") for power in range(-2, 12) for step in (1, 2, 3, 5))
    return next(figure for figure in figures if figure >= least)
