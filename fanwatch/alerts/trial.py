"""Sends a test alert straight to each destination, past routes, mutes and the outbox."""

import time
import uuid
from concurrent.futures import ThreadPoolExecutor

from fanout.report import Severity
from fanwatch.alerts.destinations import open_destinations
from fanwatch.alerts.message import Message
from fanwatch.alerts.transport import Destination, Undelivered
from fanwatch.settings import Settings
from store.alerts import Alert, Status


def try_all(settings: Settings) -> dict[str, str | None]:
    """Each destination's error, or None where it took the alert."""
    alert = Alert(
        id=uuid.uuid4().hex,
        run_id=None,
        service="fanwatch",
        environment="",
        task="",
        topic="test",
        rules=["test"],
        severity=Severity.WARNING,
        summary="This is a test from fanwatch test-alert. No run is at fault.",
        fired_ns=time.time_ns(),
    )
    message = Message.of(alert, None, settings.public_url or f"http://localhost:{settings.port}")
    destinations = open_destinations(settings)
    with ThreadPoolExecutor() as pool:
        return dict(zip(destinations, pool.map(lambda to: _try(to, message), destinations.values()), strict=True))


def _try(destination: Destination, message: Message) -> str | None:
    try:
        destination.send([message])
        if destination.opens_incidents:
            destination.send([message.model_copy(update={"status": Status.RESOLVED})])
    except Exception as error:
        return str(Undelivered.of(error))
    return None
