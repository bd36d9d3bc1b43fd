"""The audit's working picture of one run."""

from dataclasses import dataclass, field

from fanout.report import Answer, Cap, Limit, Outcome, Spend, State, Vote
from fanout.span import Span
from fanout.tags import Tags


@dataclass(slots=True, eq=False)
class Unit:
    """Whoever spends: the lead, the gates together, or one worker."""

    id: str
    parent: "Unit | None" = None  # only workers have one
    tops: list[Span] = field(default_factory=list)
    tagged: bool = False  # a tag says that it is a worker
    name: str | None = None  # its agent's, dispatch tool's or node's name, where known
    label: str = ""
    dispatch: Span | None = None  # the tool call that started it
    depth: int = 0
    start: int = 0
    end: int = 0
    children: list["Unit"] = field(default_factory=list)

    tagged_spans: list[Span] = field(default_factory=list)
    tags: Tags = field(default_factory=lambda: Tags())
    agents: list[Span] = field(default_factory=list)  # the agent spans that are this unit itself
    turns: list[Span] = field(default_factory=list)  # the calls of its own conversation
    side_calls: list[Span] = field(default_factory=list)  # embeddings, decisions, and calls inside its tools
    tools: list[Span] = field(default_factory=list)
    pauses: list[Span] = field(default_factory=list)

    votes: list[Vote] = field(default_factory=list)
    answer: Answer | None = None
    merged: bool | None = None
    state: State = State.RETURNED
    basis: str = ""
    error: str | None = None
    attempt: int = 1
    counts: bool = False  # its slice is on the way to the answer
    after_cap: bool = False
    models: dict[str, Spend] = field(default_factory=dict)
    spend: Spend = field(default_factory=Spend)

    @property
    def arrived(self) -> bool:
        return any(not top.absent for top in self.tops)

    @property
    def delivered(self) -> bool:
        return self.state is State.MERGED or self.state is State.RETURNED

    @property
    def refs(self) -> list[str]:
        return [span.ref for span in self.tops or self.tagged_spans]

    @property
    def covered(self) -> list[str]:
        return self.tags.get("covered", self.tags.get("contract_boundary", []))


@dataclass(slots=True, eq=False)
class Attempts:
    """One slice."""

    label: str
    parent: Unit
    workers: list[Unit]  # none where it was planned and never ran
    counts: bool = False
    missing: bool = False
    disclosed: bool = False

    @property
    def verified(self) -> bool:
        return any(worker.state is State.MERGED and worker.answer is Answer.PASS for worker in self.workers)


@dataclass(slots=True, eq=False)
class Uncovered:
    worker: Unit
    hidden: list[str]
    disclosed: list[str]


@dataclass(slots=True, eq=False)
class Fanout:
    """Filled in step by step by `fanout.audit`."""

    top: Span  # the lead's span, or its stand-in
    spans: list[Span]
    stalled: bool
    lead: Unit = field(default_factory=lambda: Unit("lead"))
    gates: Unit = field(default_factory=lambda: Unit("gates"))
    workers: list[Unit] = field(default_factory=list)
    paid: list[Span] = field(default_factory=list)  # calls, sums that stand for calls, and paid tools
    merges: list[Span] = field(default_factory=list)
    records_merges: bool = False
    outcome: Outcome | None = None
    slices: list[Attempts] = field(default_factory=list)
    uncovered: list[Uncovered] = field(default_factory=list)
    unpriced_models: set[str] = field(default_factory=set)
    cap_id: str | None = None
    caps: list[Cap] = field(default_factory=list)
    broken_by: dict[str, Span] = field(default_factory=dict)  # by kind of cap
    late_calls: list[Span] = field(default_factory=list)
    late_workers: list[Unit] = field(default_factory=list)
    limits: list[Limit] = field(default_factory=list)

    @property
    def ended(self) -> bool:
        """Nothing more is expected from the lead."""
        return self.stalled if self.outcome is None else self.outcome is not Outcome.PAUSED

    @property
    def running(self) -> bool:
        return self.outcome is None or any(worker.state is State.WORKING for worker in self.workers)

    @property
    def lost_workers(self) -> int:
        """How many fewer arrived than the lead says it started."""
        started = self.lead.tags.get("workers_count")
        if started is None or self.outcome is None:
            return 0
        return max(0, started - sum(worker.arrived for worker in self.workers))
