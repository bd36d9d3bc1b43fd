"""Whether a span failed, was cancelled, or only stopped to wait, from its status and its exception."""

import re

from fanout.span import Span

OK, ERROR = 1, 2

# Raised to wait for a human or to move control, though often recorded as errors.
_PAUSE = re.compile(r"\b(?:GraphInterrupt|NodeInterrupt|ApprovalRequired|CallDeferred|InterruptException)\b")
_CONTROL_FLOW = re.compile(r"\b(?:ParentCommand|GraphBubbleUp|GeneratorExit|StopAsyncIteration)\b")
_CANCELLED = re.compile(
    r"\b(?:Cancell?ed(?:Error|Exception)?|(?:Operation|Task)Cancell?edException|AbortError)\b", re.I
)
_OPENING = 120  # of a status text: further on come quoted prompts and stack traces


def read_failure(span: Span, status: int, message: str, exception_type: str, exception_message: str) -> None:
    """`exception_type` comes from the last exception event, or from `error.type`."""
    cause = exception_type or message[:_OPENING]
    if _PAUSE.search(cause):
        span.paused, span.failed = True, False
    elif _CONTROL_FLOW.search(cause):
        span.failed = False
    elif status == ERROR or (status != OK and _CANCELLED.search(f"{exception_type} {message[:_OPENING]}")):
        span.failed = True
    if span.failed:
        span.error = message or ": ".join(filter(None, [exception_type, exception_message])) or None
