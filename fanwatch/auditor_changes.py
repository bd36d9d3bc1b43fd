"""What a `reaudit` changed."""

from dataclasses import dataclass, field
from decimal import Decimal
from typing import TYPE_CHECKING, Any

from fanout.money import ZERO

if TYPE_CHECKING:
    from store.succession import Succession

_EXAMPLES = 20
_COMPARED = ("run_id", "verdict", "rules", "usd", "tokens")


@dataclass(frozen=True)
class RunChange:
    """A verdict of None means that there was, or is, no such run."""

    run_id: str
    verdict_before: str | None
    verdict_after: str | None
    usd_before: Decimal
    usd_after: Decimal


@dataclass
class ReauditResult:
    runs: int = 0
    changed: int = 0  # in id, verdict, rules, dollars or tokens
    verdicts: list[tuple[str | None, str | None, int]] = field(default_factory=list)  # before, after, runs
    usd_before: Decimal = ZERO
    usd_after: Decimal = ZERO
    tokens_before: int = 0
    tokens_after: int = 0
    examples: list[RunChange] = field(default_factory=list)

    def add(self, succession: "Succession") -> None:
        after = {row["run_id"]: row for row in succession.derived.runs.select(_COMPARED).to_dicts()}
        self.runs += len(after)
        for old in succession.replaced.select(_COMPARED).to_dicts():
            self._compare(old, after.pop(succession.moves.get(old["run_id"], old["run_id"]), {}))
        for new in after.values():
            self._compare({}, new)

    def _compare(self, old: dict[str, Any], new: dict[str, Any]) -> None:
        self.usd_before += old.get("usd", ZERO)
        self.usd_after += new.get("usd", ZERO)
        self.tokens_before += old.get("tokens", 0)
        self.tokens_after += new.get("tokens", 0)
        if old == new:
            return
        self.changed += 1
        turn = old.get("verdict"), new.get("verdict")
        if turn[0] != turn[1]:
            counts = {(before, after): runs for before, after, runs in self.verdicts}
            counts[turn] = counts.get(turn, 0) + 1
            self.verdicts = sorted(((*turn, runs) for turn, runs in counts.items()), key=lambda row: -row[2])
        if len(self.examples) < _EXAMPLES:
            self.examples.append(RunChange((new or old)["run_id"], *turn, old.get("usd", ZERO), new.get("usd", ZERO)))
