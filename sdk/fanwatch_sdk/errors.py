"""Every refusal that the SDK makes."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from fanwatch_sdk.slices import Attempt, Gap


class FanoutError(Exception):
    """The base of them all. Details are attributes and the message is the only argument, so each one pickles."""


class KeepOneAgent(FanoutError):
    """The fit test says that this task should not fan out."""


class ContractError(FanoutError):
    """A contract is malformed, overlaps another, or widens what it replaces or descends from."""


class ToolRefused(FanoutError):
    """A tool is off the allowlist. The message is written to be handed back to the model."""


class LimitExceeded(FanoutError):
    """A dispatch would be too wide or too deep. None of its workers started."""


class CapReached(FanoutError):
    """The shared cap has no room, so the spawn or call did not leave."""

    kind: str  # the field of `Cap` that refused


class FreshCounter(FanoutError):
    """Something inside a run tried to spend from a counter of its own."""


class Stopped(FanoutError):
    """Nobody waits for this work any more: it timed out, or its dispatch or run has ended."""


class NotPassed(FanoutError):
    """A result that did not pass was offered for a merge."""


class SliceLost(FanoutError):
    """A slice failed or was refused under `on_error="fail"`."""

    attempt: Attempt[object]


class UndisclosedGap(FanoutError):
    """The run was about to report success while something is missing."""

    gaps: list[Gap]


def describe(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}".removesuffix(": ")
