"""The lead of a fan-out, from its start to what it reports."""

import secrets
from collections.abc import Iterable, Sequence
from dataclasses import asdict, replace
from typing import Literal, Self, get_args

from opentelemetry import context, trace

from fanwatch_sdk.agent import Agent
from fanwatch_sdk.cap import Cap, Counter, Dollars, Spend
from fanwatch_sdk.contract import Contract
from fanwatch_sdk.errors import FanoutError, FreshCounter, UndisclosedGap
from fanwatch_sdk.fit import Fit
from fanwatch_sdk.limits import Limits
from fanwatch_sdk.scope import OnError, Shared, scope_in
from fanwatch_sdk.slices import Slice
from fanwatch_sdk.spans import TRACER_NAME, tags_of

Outcome = Literal["success", "partial", "failure"]


class Run(Agent):
    """A `with` block around one fan-out, in sync and async code alike."""

    def __init__(
        self,
        task: str,
        *,
        fit: Fit,
        cap: Cap | None = None,
        reserve_tokens: int | None = None,
        reserve_usd: Dollars | None = None,
        limits: Limits | None = None,
        on_error: OnError = "collect",
        plan: Iterable[Contract] = (),
        id: str | None = None,
        tracer_provider: trace.TracerProvider | None = None,
    ) -> None:
        _check_choice("on_error", on_error, get_args(OnError))
        self.id = id or secrets.token_hex(16)
        counter = Counter(f"cap-{secrets.token_hex(8)}", cap or Cap())
        tracer = trace.get_tracer(TRACER_NAME, tracer_provider=tracer_provider)
        reserve = Cap(tokens=reserve_tokens, usd=reserve_usd).amounts
        shared = Shared(self.id, counter, limits or Limits(), on_error, tracer, reserve)
        super().__init__(shared, None, 0, () if fit.objections else plan)
        self.task = task
        self.outcome: Outcome | None = None  # set when the block ends
        self._fit = fit
        self._reported: Outcome | None = None
        self._despite_gaps = False
        self._plan_is_announced = False
        self._tags = {
            **tags_of("fanout.", {"task": task, "on_error": on_error, "cap.id": counter.id}),
            **tags_of("fanout.fit.", asdict(fit)),
            **tags_of("fanout.cap.", counter.cap.amounts),
            **tags_of("fanout.limit.", asdict(shared.limits)),
        }

    @property
    def spend(self) -> Spend:
        """Of the lead, its gates and all workers, so far."""
        return replace(self.counter.spend)

    def report(self, outcome: Outcome, *, despite_gaps: bool = False) -> None:
        """State the outcome in place of the SDK. Success over an undisclosed gap takes `despite_gaps` as well."""
        _check_choice("outcome", outcome, get_args(Outcome))
        self._check_open()
        self._reported, self._despite_gaps = outcome, despite_gaps

    def take(self, contracts: Sequence[Contract], phase: str | None) -> list[Slice]:
        self._fit.check()
        slices = super().take(contracts, phase)
        if not self._plan_is_announced:
            self._announce()
        return slices

    def __enter__(self) -> Self:
        if self._active:
            raise FanoutError("A run can be entered only once.")
        outer = scope_in()
        # A task that a lead left behind still has that lead's context, and may start a run of its own.
        if outer and not (isinstance(outer, Run) and outer.has_ended):
            refusal = FreshCounter(
                f"Run {self.task!r} would open a fresh counter inside run {outer.shared.run_id}. "
                "Dispatch with that run's or worker's `map`, which spends from the shared cap."
            )
            outer.note_refusal(refusal)
            raise refusal
        self.open(self.task, {"fanout.role": "lead", "fanout.depth": 0, **self._tags}, context.get_current())
        self._announce()
        return self

    def __exit__(self, _type: object, error: BaseException | None, _traceback: object) -> None:
        refusal = None if error else self._refuse_false_success()
        if error or refusal:
            self.outcome = "failure"
        else:
            self.outcome = self._reported or ("partial" if self.gaps or self.disclosed else "success")
        tags = {"fanout.outcome": self.outcome, "fanout.workers.count": self.counter.spend.workers}
        self.close(tags_of("", tags), error or refusal)
        if refusal:
            raise refusal

    def _announce(self) -> None:
        """The lead's span is exported only at its end. This lets a server watch the run meanwhile."""
        plan = self.slices.plan()
        self._plan_is_announced = bool(plan)
        self._emit("start", {**tags_of("fanout.", {"marker": "start", "plan": plan or None}), **self._tags})

    def _refuse_false_success(self) -> UndisclosedGap | None:
        hidden = [gap for gap in self.gaps if not gap.disclosed]
        if not hidden or self._despite_gaps or self._reported in ("partial", "failure"):
            return None
        lines = [f"  {gap} {gap.reason or ''}".rstrip() for gap in hidden[:20]]
        if len(hidden) > len(lines):
            lines.append(f"  and {len(hidden) - len(lines)} more")
        advice = "Merge what passed, then retry the rest or put `run.disclose()` in the answer."
        refusal = UndisclosedGap("\n".join([f"Run {self.task!r} cannot report success without:", *lines, advice]))
        refusal.gaps = hidden
        return refusal


def _check_choice(name: str, given: str, choices: Sequence[str]) -> None:
    if given not in choices:
        raise ValueError(f"{name} is one of {', '.join(choices)}, not {given!r}.")
