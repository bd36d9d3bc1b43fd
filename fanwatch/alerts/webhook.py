"""POSTs each alert as JSON, signed by the Standard Webhooks scheme."""

import logging
from collections.abc import Sequence
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

import httpx
from standardwebhooks.webhooks import Webhook as Signer

from fanwatch.alerts.message import Message
from fanwatch.alerts.transport import Undelivered
from store.alerts import Status

TIMEOUT_SECONDS = 15


class Webhook:
    is_read_by_people = False
    opens_incidents = False

    def __init__(self, url: httpx.URL, signer: Signer | None) -> None:
        self._url, self._signer = url, signer
        self._tls = httpx.create_ssl_context()
        logging.getLogger("httpx").setLevel(logging.WARNING)  # below that it logs every URL

    def send(self, messages: Sequence[Message]) -> None:
        for message in messages:
            self._post(message)

    def _post(self, message: Message) -> None:
        body = message.model_dump_json().encode()
        # Receivers drop repeats of this id, so a resolution needs one of its own.
        event_id = message.id if message.status is Status.FIRING else f"{message.id}-resolved"
        now = datetime.now(UTC)
        headers = {
            "content-type": "application/json",
            "user-agent": "fanwatch",
            "webhook-id": event_id,
            "webhook-timestamp": str(int(now.timestamp())),
        }
        if self._signer:
            headers["webhook-signature"] = self._signer.sign(event_id, now, body)
        # Streamed, so that the reply's body is never read, however long it is.
        with httpx.stream(
            "POST", self._url, content=body, headers=headers, timeout=TIMEOUT_SECONDS, verify=self._tls
        ) as reply:
            if not reply.is_success:
                raise Undelivered.from_status(reply.status_code, _seconds(reply.headers.get("retry-after", "")))


def _seconds(retry_after: str) -> float | None:
    """The header holds seconds or a date."""
    try:
        if retry_after.replace(".", "", 1).isdecimal():
            return float(retry_after)
        moment = parsedate_to_datetime(retry_after)
        return (moment.replace(tzinfo=moment.tzinfo or UTC) - datetime.now(UTC)).total_seconds()
    except (ValueError, OverflowError):
        return None
