"""The shared cap, and the one counter that a whole run spends from."""

import os
import threading
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, fields
from decimal import Decimal, InvalidOperation
from time import time_ns

from fanwatch_sdk.errors import CapReached, FreshCounter

Amounts = Mapping[str, int | Decimal]  # by field of `Cap` or of `Spend`
Dollars = float | Decimal

FUEL = ("usd", "tokens", "turns")  # a worker or a model call starts only while some of each is left


def dollars(amount: Dollars | str, name: str) -> Decimal:
    with suppress(InvalidOperation):
        if (exact := Decimal(str(amount))).is_finite() and exact >= 0:
            return exact
    raise ValueError(f"{name} must be an amount of 0 or more, not {amount!r}.")


def whole(number: int, name: str, least: int = 0) -> int:
    if isinstance(number, bool) or not isinstance(number, int) or number < least:
        raise ValueError(f"{name} must be a whole number of {least} or more, not {number!r}.")
    return number


@dataclass(frozen=True, kw_only=True)
class Cap:
    """The most that the lead, its gates and all their workers may use together. None is no cap."""

    usd: Dollars | None = None
    tokens: int | None = None  # input + output
    turns: int | None = None  # model calls
    tool_calls: int | None = None
    workers: int | None = None
    retries: int | None = None  # attempts after a slice's first
    amounts: Amounts = field(init=False, repr=False, compare=False)  # those that are set

    def __post_init__(self) -> None:
        given = {kind: amount for kind, amount in vars(self).items() if amount is not None}
        amounts = {kind: (dollars if kind == "usd" else whole)(amount, kind) for kind, amount in given.items()}
        object.__setattr__(self, "amounts", amounts)


@dataclass(slots=True)
class Spend:
    input_tokens: int = 0  # includes cache reads and writes
    output_tokens: int = 0  # includes reasoning
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    usd: Decimal = Decimal(0)  # "at least", where any call is unpriced
    turns: int = 0
    tool_calls: int = 0
    unpriced_calls: int = 0
    workers: int = 0
    retries: int = 0

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    def amounts(self) -> Amounts:
        return {name: getattr(self, name) for name in _SPEND_FIELDS}

    def add(self, amounts: Amounts) -> None:
        for name, amount in amounts.items():
            setattr(self, name, getattr(self, name) + amount)


_SPEND_FIELDS = [each.name for each in fields(Spend)]


class Counter:
    """Checks and counts in one step, so that no number of concurrent callers gets past a cap.

    Each step returns its time, read under the lock. Spans take these times, so the audit sees the same order.
    """

    def __init__(self, id: str, cap: Cap) -> None:
        self.id = id
        self.cap = cap
        self.spend = Spend()
        self.unmeasured: dict[str, str] = {}  # caps that can no longer be kept, and why
        self._held: dict[str, int | Decimal] = dict.fromkeys(cap.amounts, 0)
        self._lock = threading.Lock()
        self._process = os.getpid()

    def draw(self, payer: Spend, take: Amounts, hold: Amounts, needs: Collection[str]) -> int:
        """Count `take` and set `hold` aside, or raise. Of each kind in `needs`, some must be left."""
        if os.getpid() != self._process:
            raise FreshCounter("A forked process holds only a copy of the run's counter. Use `allot` and `join`.")
        with self._lock:
            for kind, limit in self.cap.amounts.items():
                wanted = take.get(kind, 0) + hold.get(kind, 0)
                left = limit - getattr(self.spend, kind) - self._held[kind]
                if (wanted or needs) and (wanted > left or kind in self.unmeasured or (kind in needs and not left)):
                    raise self._refusal(kind, wanted)
            return self._count(payer, take, hold, 1)

    def settle(self, payer: Spend, used: Amounts, release: Amounts) -> int:
        """Count what has already been used, even past the cap, and give back what was held for it."""
        with self._lock:
            return self._count(payer, used, release, -1)

    def unsettled(self) -> list[str]:
        """The kinds of which more may have been used than `spend` shows."""
        with self._lock:
            return [kind for kind, held in self._held.items() if held or kind in self.unmeasured]

    def _count(self, payer: Spend, used: Amounts, hold: Amounts, sign: int) -> int:
        self.spend.add(used)
        payer.add(used)
        for kind in hold.keys() & self._held.keys():
            self._held[kind] += sign * hold[kind]
        return time_ns()

    def _refusal(self, kind: str, wanted: int | Decimal) -> CapReached:
        cap = f"The shared cap of {self.cap.amounts[kind]} {kind}"
        if kind in self.unmeasured:
            error = CapReached(f"{cap} cannot be kept: {self.unmeasured[kind]}")
        else:
            state = {"used": getattr(self.spend, kind), "reserved": self._held[kind], "more wanted": wanted}
            detail = ", ".join(f"{amount} {name}" for name, amount in state.items() if amount or name == "used")
            error = CapReached(f"{cap} is reached: {detail}.")
        error.kind = kind
        return error
