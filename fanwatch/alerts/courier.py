"""Delivers one destination's queue: mute, group, send, retry, record. Each has a thread of its own."""

import logging
import time
from collections import deque
from collections.abc import Collection

from msgspec.structs import replace

from dashboard.text import SECOND_NS
from fanwatch.alerts.message import Message
from fanwatch.alerts.routing import is_muted
from fanwatch.alerts.transport import Destination, Undelivered
from fanwatch.loop import Loop
from store import Store
from store.alerts import Delivery, DeliveryState, Status

log = logging.getLogger(__name__)

GIVE_UP_NS = 24 * 3600 * SECOND_NS
_MAX_BACKOFF_SECONDS = 60
_MAX_RETRY_AFTER_SECONDS = 3600
_MAX_SPACING_SECONDS = 60
_STORM_MEMORY_NS = 300 * SECOND_NS
_RECORD_SECONDS = 0.25  # a crash repeats at most what was sent in this time; a commit for each would slow a storm
_SINGLY_AT_ONCE = 200
_GROUPED_AT_ONCE = 5000

Parcel = tuple[Delivery, Message]


class Courier:
    def __init__(self, name: str, destination: Destination, store: Store) -> None:
        self._name, self._destination, self._store = name, destination, store
        self.loop = Loop(f"alert destination {name}", self.step)
        self._started_ns = time.time_ns()
        self._hold_until_ns = 0
        self._failures = 0  # of first attempts, in a row
        self._sent_ns: deque[int] = deque()
        self._unrecorded: list[Delivery] = []

    def step(self) -> float | None:
        """Sends some of what is due. Returns the seconds until more is, or None when the queue is empty."""
        self._record()  # nothing more is sent while the store cannot note it
        if (now_ns := time.time_ns()) < self._hold_until_ns:
            return (self._hold_until_ns - now_ns) / SECOND_NS
        limit = _GROUPED_AT_ONCE if self._destination.is_read_by_people else _SINGLY_AT_ONCE
        if due := self._store.outbox.due(self._name, now_ns, self._started_ns, limit):
            self._send_all(self._unmuted(due))
            self._record()
            return 0
        due_ns = self._store.outbox.next_due_ns(self._name)
        return None if due_ns is None else (due_ns - now_ns) / SECOND_NS

    def _unmuted(self, due: list[Delivery]) -> list[Parcel]:
        """A resolution is muted with its alert and never by itself, or an incident would stay open."""
        mutes = self._store.alerts.mutes(min(delivery.queued_ns for delivery in due))
        resolved = [delivery.alert_id for delivery in due if delivery.status is Status.RESOLVED]
        never_told = {
            alert_id
            for alert_id, deliveries in self._store.alerts.deliveries(resolved).items()
            if any(told.destination == self._name and told.state is DeliveryState.MUTED for told in deliveries)
        }
        parcels = []
        for delivery in due:
            message = Message.model_validate_json(delivery.message)
            is_firing = delivery.status is Status.FIRING
            if is_muted(delivery, message, mutes) if is_firing else delivery.alert_id in never_told:
                self._unrecorded.append(replace(delivery, state=DeliveryState.MUTED))
            else:
                parcels.append((delivery, message))
        return parcels

    def _send_all(self, parcels: list[Parcel]) -> None:
        if not self._destination.is_read_by_people:
            deadline = time.monotonic() + _RECORD_SECONDS
            for position, parcel in enumerate(parcels):
                if error := self._send([parcel]):
                    self._unrecorded += [
                        _given_up(later, error) for later, _ in parcels[position + 1 :] if _is_stale(later)
                    ]
                if error or self.loop.is_stopping or time.monotonic() > deadline:
                    return
        elif parcels and not self._send(parcels):
            self._space_out()

    def _send(self, parcels: list[Parcel]) -> str | None:
        """Returns the error, if there is one."""
        deliveries = [replace(delivery, attempts=delivery.attempts + 1) for delivery, _ in parcels]
        try:
            self._destination.send([message for _, message in parcels])
        except Exception as error:
            self._back_off(deliveries, failure := Undelivered.of(error))
            return str(failure)
        self._failures, now_ns = 0, time.time_ns()
        self._unrecorded += [
            replace(delivery, state=DeliveryState.SENT, tried_ns=now_ns, error=None) for delivery in deliveries
        ]
        return None

    def _back_off(self, deliveries: list[Delivery], error: Undelivered) -> None:
        """Each message has a backoff of its own, so that one which the receiver cannot take holds up no other."""
        now_ns = time.time_ns()
        if not error.is_final:
            is_first = any(delivery.attempts == 1 for delivery in deliveries)
            self._failures += is_first
            self._hold_until_ns = now_ns + _backoff_ns(self._failures if is_first else 1)
        if error.retry_after is not None:
            self._hold_until_ns = now_ns + int(min(max(error.retry_after, 1), _MAX_RETRY_AFTER_SECONDS) * SECOND_NS)
        for delivery in deliveries:
            due_ns = max(now_ns + _backoff_ns(delivery.attempts), self._hold_until_ns)
            tried = replace(delivery, tried_ns=now_ns, due_ns=due_ns, error=str(error))
            self._unrecorded.append(_given_up(tried, str(error)) if error.is_final or _is_stale(tried) else tried)
        if deliveries[0].attempts == 1:
            log.warning("An alert did not reach %s: %s", self._name, error)

    def _space_out(self) -> None:
        """The more a channel has had lately, the longer the next message gathers: 1, 3, 9, 27, then 60 seconds."""
        now_ns = time.time_ns()
        self._sent_ns.append(now_ns)
        while self._sent_ns[0] < now_ns - _STORM_MEMORY_NS:
            self._sent_ns.popleft()
        self._hold_until_ns = now_ns + min(3 ** (len(self._sent_ns) - 1), _MAX_SPACING_SECONDS) * SECOND_NS

    def _record(self) -> None:
        if self._unrecorded:
            self._store.outbox.update(self._unrecorded)
            self._unrecorded = []


def abandon_orphans(store: Store, destinations: Collection[str], now_ns: int) -> None:
    """Gives up on messages for destinations that have left the settings, unless they may yet come back in time."""
    if orphans := store.outbox.queued_for_others(destinations, now_ns - GIVE_UP_NS):
        error = "The destination is no longer in the settings"
        store.outbox.update([_given_up(delivery, error) for delivery in orphans])


def _is_stale(delivery: Delivery) -> bool:
    return time.time_ns() - delivery.queued_ns >= GIVE_UP_NS


def _given_up(delivery: Delivery, error: str) -> Delivery:
    return replace(delivery, state=DeliveryState.FAILED, error=error)


def _backoff_ns(failures: int) -> int:
    return min(1 << min(failures - 1, 10), _MAX_BACKOFF_SECONDS) * SECOND_NS
