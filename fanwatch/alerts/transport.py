"""What every kind of destination has in common."""

import re
from collections.abc import Sequence
from http.client import responses
from typing import Protocol

from fanwatch.alerts.message import Message

# Errors from libraries quote addresses, which hold the secrets. So only fragments of a known shape are passed on.
_SAFE_FRAGMENTS = re.compile(
    r"Connection (?:refused|reset by peer|unexpectedly closed)|Name or service not known|No route to host"
    r"|Temporary failure in name resolution|nodename nor servname provided|Network is unreachable|timed out"
    r"|certificate verify failed|WRONG_VERSION_NUMBER|Server disconnected|(?:STARTTLS|AUTH) extension not supported"
)
_HTTP_STATUS = re.compile(r"\b(?:error|status|code)=(\d{3})\b")
_SMTP_STATUS = re.compile(r"\(([45]\d\d), b['\"]")
_NEVER_ACCEPTED = (400, 410, 413, 415, 422)  # a 401 or a 404 may be a receiver in mid-deployment
_RATE_LIMIT_SECONDS = 60


class Undelivered(Exception):
    """Its message is safe to log and show."""

    def __init__(self, reason: str, *, retry_after: float | None = None, is_final: bool = False) -> None:
        super().__init__(reason)
        self.retry_after, self.is_final = retry_after, is_final

    @classmethod
    def of(cls, error: Exception) -> "Undelivered":
        return error if isinstance(error, Undelivered) else cls.from_text(str(error))

    @classmethod
    def from_status(cls, status: int, retry_after: float | None = None) -> "Undelivered":
        reason = f"HTTP {status} {responses.get(status, '')}".strip()
        return cls(reason, retry_after=retry_after, is_final=status in _NEVER_ACCEPTED and retry_after is None)

    @classmethod
    def from_text(cls, text: str) -> "Undelivered":
        """From a library's own words, which may hold a secret."""
        if http := _HTTP_STATUS.search(text):
            status = int(http[1])
            return cls.from_status(status, _RATE_LIMIT_SECONDS if status == 429 else None)
        if smtp := _SMTP_STATUS.search(text):
            return cls(f"The mail server answered {smtp[1]}")
        fragment = _SAFE_FRAGMENTS.search(text)
        return cls(f"Could not be reached: {fragment[0]}" if fragment else "Did not accept the message")


class Destination(Protocol):
    is_read_by_people: bool  # if so a storm reaches it as a few messages; a machine gets each alert by itself
    opens_incidents: bool  # that stay open until they are resolved

    def send(self, messages: Sequence[Message]) -> None:
        """Any error must pass through `Undelivered.of` before it is shown."""
