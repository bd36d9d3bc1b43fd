"""The neutral span: what the audit needs to know, whichever convention or framework said it."""

from collections.abc import Mapping
from decimal import Decimal
from enum import Enum
from typing import Any, Final, Protocol

from msgspec import Struct

from fanout.money import Terms
from fanout.tags import Tags

SECOND: Final = 10**9
CLOCK_SKEW: Final = 5 * SECOND  # between hosts, a smaller gap proves nothing


class Kind(Enum):
    OTHER = "other"
    AGENT = "agent"
    CALL = "call"  # a paid model call
    TOOL = "tool"
    HANDOFF = "handoff"  # control passes to another agent, which carries on as the same lead or worker
    NODE = "node"  # a step of a graph
    CHECK = "check"  # a guardrail or evaluator


# Enum members are slow to look up, and these are compared for every span.
OTHER: Final = Kind.OTHER
AGENT: Final = Kind.AGENT
CALL: Final = Kind.CALL
TOOL: Final = Kind.TOOL
HANDOFF: Final = Kind.HANDOFF
NODE: Final = Kind.NODE
CHECK: Final = Kind.CHECK


class Finish(Enum):
    STOP = "stop"
    TOOL = "tool"  # it asked for a tool
    REFUSED = "refused"
    ERROR = "error"
    OTHER = "other"


class Content(Protocol):
    """Captured text, parsed only when asked for. Empty where nothing was captured."""

    def received(self) -> str:
        """Everything that went in."""

    def task(self) -> str:
        """What was asked: a tool's arguments, or the user's last message."""

    def tool_replies(self) -> list[str]:
        """The tool results among what went in."""

    def result(self) -> str:
        """What came out."""

    def finish(self) -> Finish | None:
        """How a call ended, where its output shows it."""


class Source(Struct, frozen=True):
    """A resource and instrumentation scope."""

    service: str = "unknown"
    environment: str = ""
    clock: str = ""  # spans with equal values were timed by one clock
    scope: str = ""
    tags: Tags | None = None


class Span(Struct, gc=False, eq=False):
    """Untracked by the garbage collector for speed, so `tree.release` must undo the links between spans."""

    trace_id: str
    span_id: int
    parent_id: int
    name: str
    start: int
    end: int
    source: Source
    remote_parent: bool = False
    clipped: bool = False  # the sender dropped some of its attributes, so what it lacks proves nothing
    kind: Kind = OTHER
    label: str | None = None  # the agent's, tool's or node's own name
    tags: Tags | None = None
    content: Content | None = None
    session: str | None = None
    absent: bool = False  # only its start or its children have arrived
    announces_parent: bool = False

    failed: bool = False
    paused: bool = False  # it stopped to wait for a human
    error: str | None = None
    dispatches: bool = False  # a tool or node that its framework says starts a worker
    worker_name: str | None = None  # whom it dispatched, where that worker has no span to say so

    provider: str = ""
    model: str = ""
    tokens_in: int | None = None
    tokens_out: int | None = None
    tokens_total: int | None = None
    cache_read: int = 0
    cache_write: int = 0
    reasoning: int = 0
    terms: Terms | None = None
    cost: Decimal | None = None
    response_id: str | None = None
    finish: Finish | None = None
    aside: bool = False  # an embedding or a decision: paid, but no turn in a conversation

    # Set by the audit.
    parent: "Span | None" = None
    children: "list[Span] | None" = None
    holds: int = 0  # what lies under it: the bits in `fanout.tree`
    last_end: int = 0  # of it and everything under it
    is_copy: bool = False  # another span counts for this call
    owner: Any = None  # its Part while runs are told apart, then its Unit

    @property
    def ref(self) -> str:
        return f"{self.trace_id}:{self.span_id:016x}"

    @property
    def has_usage(self) -> bool:
        return self.tokens_in is not None or self.tokens_out is not None

    def add_terms(self, terms: Mapping[str, str | int | None]) -> None:
        """Those that it has already stay. A count of zero says nothing."""
        if stated := {name: value for name, value in terms.items() if value}:
            self.terms = {**stated, **self.terms} if self.terms else stated


def in_time_order(span: Span) -> tuple[int, int, str, int]:
    return span.start, -span.end, span.trace_id, span.span_id


def in_end_order(span: Span) -> tuple[int, int, int]:
    return span.end, span.start, span.span_id


def tolerance(one: Span, other: Span) -> int:
    """How far apart two spans' times must be before their order is believed."""
    return 0 if one.source.clock == other.source.clock else CLOCK_SKEW


def finish_of(call: Span) -> Finish | None:
    """Some APIs say `stop` for a refusal or a tool request too, so the output has the last word on those."""
    if call.content is not None and call.finish in (None, Finish.STOP, Finish.OTHER):
        return call.content.finish() or call.finish
    return call.finish
