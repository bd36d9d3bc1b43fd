"""A span that can spend: the lead, a worker or a gate."""

from __future__ import annotations

import secrets
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from itertools import count
from typing import Literal, cast

from opentelemetry import context, trace
from opentelemetry.context import Context

from fanwatch_sdk.calls import ModelCall, ToolCall
from fanwatch_sdk.cap import Amounts, Cap, Counter, Dollars, Spend
from fanwatch_sdk.errors import FanoutError, Stopped
from fanwatch_sdk.limits import Limits, Slots
from fanwatch_sdk.spans import SCOPE, ActiveSpan, Tags
from fanwatch_sdk.turn import Turn

OnError = Literal["fail", "continue", "collect"]


@dataclass
class Shared:
    """What every scope of a run has in common, within one process."""

    run_id: str
    counter: Counter
    limits: Limits
    on_error: OnError
    tracer: trace.Tracer
    reserve: Amounts  # for each model call that states no reservation of its own
    # A pool for each depth: parents that wait for their sub-workers would otherwise hold every slot.
    slots: dict[int, Slots] = field(default_factory=dict)
    records_merges: bool = False
    id_prefix: str = field(default_factory=lambda: secrets.token_hex(4))  # other processes number workers too
    id_numbers: Iterator[int] = field(default_factory=count)


class Scope:
    """Its methods work from any thread or task."""

    def __init__(self, shared: Shared, parent: Scope | None) -> None:
        self.shared = shared
        self.counter = shared.counter
        self.own_spend = Spend()
        self.last_failure: str | None = None  # of the latest model call, if it failed
        self.framework_turns: dict[int, Turn] = {}  # by the id of each open framework span in a model call
        self._parent = parent
        self._under: Context | None = None
        self._active: ActiveSpan | None = None
        self._stop_reason: str | None = None

    def model_call(
        self,
        model: str,
        *,
        provider: str | None = None,
        reserve_tokens: int | None = None,
        reserve_usd: Dollars | None = None,
    ) -> ModelCall:
        """A `with` block around one paid call. It raises `CapReached` instead of starting when there is no room."""
        return ModelCall(self, model, provider, Cap(tokens=reserve_tokens, usd=reserve_usd).amounts)

    def tool_call(self, name: str, *, usd: Dollars | None = None) -> ToolCall:
        """A `with` block around one tool call. It raises `ToolRefused` or `CapReached` instead of starting."""
        return ToolCall(self, name, usd)

    def check_tool(self, name: str) -> None:
        """Raise `ToolRefused` if the tool is off the allowlist, which only a worker has."""

    @property
    def span(self) -> trace.Span:
        return self._started().span

    @property
    def has_ended(self) -> bool:
        return self._active is not None and self._active.has_ended

    def open(self, name: str, tags: Tags, under: Context, at_ns: int | None = None) -> None:
        span = self.shared.tracer.start_span(
            name, under, attributes={"fanout.run.id": self.shared.run_id, **tags}, start_time=at_ns
        )
        self._under = under
        self._active = ActiveSpan(span, context.set_value(SCOPE, self, under))

    def close(self, tags: Tags, error: BaseException | None) -> None:
        if error:
            self.stop("the work that asked for this has failed or timed out")
        self._started().end(tags, error)

    def inner_context(self) -> Context:
        """Where a new span belongs: under the current one, unless the caller is on a thread that lost the context."""
        present = context.get_current()
        return present if present.get(SCOPE) is self else self.own_context()

    def own_context(self) -> Context:
        """Directly under this scope's span. Keeping it would be a cycle, which holds the span until a collection."""
        return trace.set_span_in_context(self.span, context.set_value(SCOPE, self, self._under))

    def stop(self, reason: str) -> None:
        """Refuse further spending here and below. A thread cannot be killed, but it can be kept from paying."""
        self._stop_reason = self._stop_reason or reason

    def draw(self, take: Amounts, hold: Amounts, needs: Collection[str]) -> int:
        try:
            scope: Scope | None = self
            while scope:
                if scope._stop_reason:
                    raise Stopped(f"Not started, because {scope._stop_reason}.")
                scope = scope._parent
            return self.counter.draw(self.own_spend, take, hold, needs)
        except FanoutError as refusal:
            self.note_refusal(refusal)
            raise

    def settle(self, used: Amounts, release: Amounts) -> int:
        return self.counter.settle(self.own_spend, used, release)

    def note_refusal(self, refusal: FanoutError) -> None:
        """What was refused did not run, so it is an event and not a span."""
        if self.span.is_recording():
            self.span.add_event("fanout.refused", {"type": type(refusal).__name__, "reason": str(refusal)})

    def _started(self) -> ActiveSpan:
        if self._active is None:
            raise FanoutError("The run has not started. Use it in a `with` block.")
        return self._active


def scope_in(where: Context | None = None) -> Scope | None:
    return cast("Scope | None", context.get_value(SCOPE, where))


def current() -> Scope:
    """The lead, worker or gate that this code runs in."""
    if scope := scope_in():
        return scope
    raise FanoutError("No run is open here. On a thread of your own, pass the run or the worker along instead.")
