"""A model call's account with the counter, whether the user reports it or a framework's span does."""

from __future__ import annotations

from dataclasses import replace
from itertools import count
from typing import TYPE_CHECKING

from fanwatch_sdk.cap import FUEL, Amounts, Spend
from fanwatch_sdk.usage import Usage

if TYPE_CHECKING:
    from fanwatch_sdk.scope import Scope


class Turn:
    """Layers of instrumentation nest one call in another. The first inner call is the outer one again."""

    def __init__(self, scope: Scope, outer: Turn | None, reserve: Amounts) -> None:
        self._scope = scope
        self._outer = outer if outer and outer._scope is scope and not outer._ended else None
        self._is_repeat = self._outer is not None and next(self._outer._inner_numbers) == 0
        self._reserve = reserve
        self._held: Amounts = {}
        self._inner_numbers: count[int] = count()
        self._inner: list[Spend] = []
        self._terms: dict[str, str | int] = {}  # a layer nearer the wire often knows more of them
        self._ended: bool = False
        self.started_ns = 0

    def admit(self) -> None:
        """Raise unless the call may leave."""
        if self._is_repeat:
            self._held = self._reserve
            self.started_ns = self._scope.draw({}, self._held, ())
        else:
            self._held = {**self._scope.shared.reserve, **self._reserve}
            self.started_ns = self._scope.draw({"turns": 1}, self._held, FUEL)

    def count_unasked(self, started_ns: int) -> None:
        """Count a call that has already left."""
        self.started_ns = started_ns
        self._scope.settle({} if self._is_repeat else {"turns": 1}, {})

    def end(self, usage: Usage | None, failure: str | None, *, owes_usage: bool) -> int:
        """Count the usage, less what inner calls have counted already."""
        self._ended = True
        counted = Spend()
        for inner in self._inner:
            counted.add(inner.amounts())
        terms = (self._terms if len(self._inner) == 1 else {}) | (usage.terms if usage else {})
        own = replace(usage, terms=terms).spend(self.started_ns) if usage else Spend(unpriced_calls=1)
        total = own if self._is_better(own, counted) else counted
        release = dict(self._held)
        if self._outer:
            self._outer._inner.append(total)
            self._outer._terms = terms
        else:
            self._scope.last_failure = failure
            for kind, why in _unknowns(total, usage, owes_usage).items():
                if not release.pop(kind, 0):  # a reservation stays drawn, in place of the unknown amount
                    self._scope.counter.unmeasured[kind] = why
        already = counted.amounts()
        return self._scope.settle({name: used - already[name] for name, used in total.amounts().items()}, release)

    def _is_better(self, own: Spend, counted: Spend) -> bool:
        """Whether this layer knows more than those inside it. It often has the cache counts or the price."""
        if not self._inner or (own.tokens and not counted.tokens):
            return True
        return len(self._inner) == 1 and own.tokens == counted.tokens and not own.unpriced_calls


def _unknowns(total: Spend, usage: Usage | None, owes_usage: bool) -> dict[str, str]:
    """The caps that this call leaves in the dark, and why."""
    if not total.unpriced_calls:
        return {}
    if total.tokens:
        model = repr(usage.model) if usage else "a model"
        return {"usd": f"no price is known for {model}. State `usd`, install fanwatch-sdk[otlp], or cap tokens."}
    if owes_usage and not usage:
        return dict.fromkeys(["usd", "tokens"], "a model call ended without `report`.")
    return {}
