"""Small pieces of the sentences that findings and verdicts are written in."""

from collections.abc import Sequence
from decimal import Decimal

from fanout.report import CapKind, State
from fanout.units import Attempts

_FATES = {
    State.REFUSED: "was refused",
    State.FAILED: "failed",
    State.UNREAD: "was never read",
    State.DROPPED: "passed the gate but was left out",
}
_LONGEST_ITEM = 80


def short(text: str, length: int = _LONGEST_ITEM) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


def listing(items: Sequence[str], most: int = 5) -> str:
    shown = ", ".join(short(item, 2 * _LONGEST_ITEM) for item in items[:most])
    return shown if len(items) <= most else f"{shown} and {len(items) - most:,} more"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def fate(attempts: Attempts) -> str:
    """Of a missing slice."""
    return f"{short(attempts.label)} {_FATES[attempts.workers[-1].state] if attempts.workers else 'never ran'}"


def amount(kind: CapKind, value: Decimal) -> str:
    if kind is CapKind.USD:
        return f"${value:,.2f}" if value >= 1 or value == round(value, 2) else f"${value:.4f}"
    if kind is CapKind.RETRIES:
        return "1 retry" if value == 1 else f"{value:,} retries"
    return counted(int(value), kind.replace("_", " ").removesuffix("s"))
