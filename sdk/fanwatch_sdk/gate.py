"""The gate: judges that hold a return against a separate read."""

import inspect
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

from fanwatch_sdk.contract import Contract
from fanwatch_sdk.errors import describe
from fanwatch_sdk.returns import field_of
from fanwatch_sdk.runtime import Runtime
from fanwatch_sdk.scope import Scope
from fanwatch_sdk.spans import Tags, tags_of


@dataclass(frozen=True)
class Decision:
    passed: bool
    reason: str | None = None
    confidence: float | None = None  # 0 to 1

    def __post_init__(self) -> None:
        if not isinstance(self.passed, bool):
            raise TypeError(f"A judge answers True, False or a Decision, not {self.passed!r:.80}.")
        if self.confidence is not None and not 0 <= self.confidence <= 1:
            raise ValueError(f"Confidence runs from 0 to 1, not {self.confidence!r}.")

    def __bool__(self) -> bool:
        return self.passed

    def tags(self) -> Tags:
        tags = {"fanout.gate.answer": "pass" if self.passed else "refuse"}
        if self.reason is None and self.confidence is None:
            return tags
        return tags | tags_of("fanout.gate.", {"reason": self.reason, "confidence": self.confidence})


Judge = Callable[..., bool | Decision | Awaitable[bool | Decision]]


class Case(NamedTuple):
    """What is put before a gate: a worker's whole return, or with a subject, one item of it."""

    parent: Scope
    worker_id: str
    contract: Contract
    result: object
    subject: str | None = None


class Gate:
    """One judge, or several voters of whom a strict majority must pass.

    A judge takes whichever of `contract`, `result` and `read` it names. `read` is a function of `contract` that
    looks at the source again. With no judge, it returns fields that the result must equal.
    """

    def __init__(
        self,
        judge: Judge | Sequence[Judge] | Mapping[str, Judge] = (),
        *,
        read: Callable[[Contract], object] | None = None,
        timeout: float | None = None,
    ) -> None:
        voters = _by_name(judge)
        if not voters and read is None:
            raise TypeError("A gate needs a judge, a `read`, or both.")
        offered = ("contract", "result", "read") if read else ("contract", "result")
        self._voters = [_Voter.of(name, each, offered) for name, each in (voters or {"read": _agrees}).items()]
        self._read = read
        self._timeout = timeout

    def check(self, runtime: Runtime) -> None:
        for function in filter(None, [self._read, *(voter.judge for voter in self._voters)]):
            runtime.check(function)

    async def decide(self, runtime: Runtime, case: Case) -> Decision:
        fields = {"contract": case.contract, "result": case.result}
        if self._read:
            scope = _open_gate(case, "gate read", None)
            try:
                fields["read"] = await runtime.call(self._read, self._timeout, case.contract)
            except BaseException as error:
                return _refuse(scope, "The separate read", error)
            scope.close({}, None)
        if len(self._voters) == 1:
            return await self._vote(runtime, case, fields, self._voters[0])
        votes = await runtime.each(partial(self._vote, runtime, case, fields), self._voters, len(self._voters))
        return _majority(votes)

    async def _vote(self, runtime: Runtime, case: Case, fields: Mapping[str, object], voter: "_Voter") -> Decision:
        scope = _open_gate(case, f"gate {voter.name}", voter.name)
        try:
            answer = await runtime.call(voter.judge, self._timeout, **{name: fields[name] for name in voter.takes})
            decision = answer if isinstance(answer, Decision) else Decision(answer)
        except BaseException as error:
            return _refuse(scope, "The judge", error)
        scope.close(decision.tags(), None)
        return decision


@dataclass(frozen=True)
class _Voter:
    name: str
    judge: Judge
    takes: Sequence[str]

    @classmethod
    def of(cls, name: str, judge: Judge, offered: Sequence[str]) -> "_Voter":
        signature = inspect.signature(judge)
        takes_all = any(each.kind is each.VAR_KEYWORD for each in signature.parameters.values())
        takes = [field for field in offered if takes_all or field in signature.parameters]
        try:
            signature.bind(**dict.fromkeys(takes))
        except TypeError as error:
            raise TypeError(f"Judge {name!r} can be given {', '.join(offered)}, by name: {error}.") from None
        return cls(name, judge, takes)


def _by_name(judge: Judge | Sequence[Judge] | Mapping[str, Judge]) -> Mapping[str, Judge]:
    """Each voter needs a name of its own, since only a voter's latest answer counts."""
    if isinstance(judge, Mapping):
        return judge
    if callable(judge):
        return {_name_of(judge): judge}
    return {f"{_name_of(each)}-{number}": each for number, each in enumerate(judge, 1)}


def _name_of(judge: Judge) -> str:
    name = getattr(judge, "__name__", "")
    return name if name.isidentifier() else "judge"


def _open_gate(case: Case, name: str, voter: str | None) -> Scope:
    scope = Scope(case.parent.shared, case.parent)
    tags = {"fanout.role": "gate", "fanout.worker.id": case.worker_id}
    if voter is not None:
        tags["fanout.gate.voter"] = voter
    if case.subject is not None:
        tags["fanout.gate.subject"] = case.subject
    scope.open(name, tags, case.parent.inner_context())
    return scope


def _refuse(scope: Scope, culprit: str, error: BaseException) -> Decision:
    """What gave no answer has not passed. A cancellation or an interrupt goes on up."""
    decision = Decision(False, f"{culprit} gave no answer ({describe(error)}).")
    scope.close(decision.tags(), error)
    if not isinstance(error, Exception):
        raise error
    return decision


def _majority(votes: Sequence[Decision]) -> Decision:
    passes = sum(vote.passed for vote in votes)
    objections = dict.fromkeys(vote.reason for vote in votes if vote.reason and not vote.passed)
    return Decision(2 * passes > len(votes), " ".join([f"{passes} of {len(votes)} voters passed it.", *objections]))


def _agrees(result: object, read: Any) -> Decision:
    if not isinstance(read, Mapping) or not read:
        raise TypeError("with no judge, `read` must return a mapping of the fields to compare")
    if differing := [name for name, value in read.items() if field_of(result, name) != value]:
        return Decision(False, f"A separate read disagrees on {', '.join(differing)}.")
    return Decision(True)
