"""Who may do what: the tokens, and the session that a browser gets for one."""

import secrets
from collections.abc import Mapping
from enum import Enum
from hashlib import sha256

from itsdangerous import TimestampSigner
from pydantic import SecretStr

from fanwatch.settings import Settings

SESSION_SECONDS = 14 * 86400


class Right(Enum):
    INGEST = "Sending needs the header Authorization: Bearer TOKEN, with the server's FANWATCH_INGEST_TOKEN."
    VIEW = "Reading needs the header Authorization: Bearer TOKEN, with the server's FANWATCH_VIEWER_TOKEN."
    DELETE = "Neither token may delete. Run `fanwatch delete` on the server's machine."
    ADMIN = "Only fanwatch's own commands, on the server's machine, may use this route."

    @property
    def demand(self) -> str:
        """What to tell someone who lacks it."""
        return self.value


class Credentials:
    def __init__(self, settings: Settings) -> None:
        self.admin_token = secrets.token_urlsafe(32)  # dies with the process, so a copy left behind opens nothing
        ingest, viewer = _text(settings.ingest_token), _text(settings.viewer_token)
        self._tokens = {
            Right.INGEST: ingest,
            Right.VIEW: viewer,
            Right.DELETE: self.admin_token if ingest or viewer else None,
            Right.ADMIN: self.admin_token,
        }
        # Signed with the token, a session outlives a restart and ends when the token changes.
        self._sessions = TimestampSigner(viewer or self.admin_token, salt="fanwatch session", digest_method=sha256)

    def guards(self, right: Right) -> bool:
        return self._tokens[right] is not None

    def allows(self, right: Right, token: str) -> bool:
        wanted = self._tokens[right]
        return wanted is None or _same(token, wanted) or _same(token, self.admin_token)

    def knows(self, token: str) -> bool:
        return any(_same(token, known) for known in self._tokens.values() if known)

    def objection_to_sender(self, metadata: Mapping[str, str]) -> str | None:
        """The check on a gRPC call."""
        return None if self.allows(Right.INGEST, bearer_token(metadata.get("authorization"))) else Right.INGEST.demand

    def new_session(self) -> str:
        return self._sessions.sign("viewer").decode()

    def is_session(self, cookie: str) -> bool:
        return self._sessions.validate(cookie, max_age=SESSION_SECONDS)


def bearer_token(authorization: str | None) -> str:
    scheme, _, token = (authorization or "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""


def _text(token: SecretStr | None) -> str | None:
    return token.get_secret_value() if token else None


def _same(given: str, wanted: str) -> bool:
    return given.isascii() and secrets.compare_digest(given, wanted)
