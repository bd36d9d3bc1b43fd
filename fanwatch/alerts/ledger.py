"""Turns decisions into records: the alerts, and a queued message for each destination that should hear."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from dashboard.text import clip
from fanout.report import Run
from fanwatch.alerts.decide import Decision, Ending, Situation
from fanwatch.alerts.message import Message, alert_id
from fanwatch.alerts.routing import Routing
from fanwatch.alerts.rules import gravest, topic_of
from fanwatch.alerts.transport import Destination
from store import Store
from store.alerts import Alert, Delivery, DeliveryState, Status

MAX_SUMMARY = 900


@dataclass(frozen=True)
class Event:
    """An alert as it is after firing, being revised or ending."""

    alert: Alert
    run: Run | None = None
    is_superseded: bool = False


def events_of(situation: Situation, decision: Decision, now_ns: int) -> list[Event]:
    run = situation.run
    events = [Event(alert, run) for alert in decision.revise]
    if decision.fire:
        topic = topic_of(decision.fire[0])
        alert = Alert(
            id=alert_id(run.run_id, topic, situation.earlier),
            run_id=run.run_id,
            service=run.service,
            environment=run.environment,
            task=run.task,
            topic=topic,
            rules=decision.fire,
            severity=gravest(decision.fire),
            summary=clip(" ".join(dict.fromkeys(situation.facts[rule] for rule in decision.fire)), MAX_SUMMARY),
            fired_ns=now_ns,
        )
        events.append(Event(alert, run))
    return events + [ended(ending, run, now_ns) for ending in decision.end]


def ended(ending: Ending, run: Run | None, now_ns: int) -> Event:
    alert = replace(ending.alert, state=ending.state, ended_ns=now_ns, resolution=clip(ending.reason, MAX_SUMMARY))
    return Event(alert, run, ending.is_superseded)


class Ledger:
    def __init__(self, store: Store, routing: Routing, destinations: Mapping[str, Destination], public_url: str):
        self._store, self._routing, self._destinations, self._public_url = store, routing, destinations, public_url

    def record(self, events: Sequence[Event], now_ns: int) -> set[str]:
        """Returns the destinations that now have a new message."""
        if not events:
            return set()
        earlier = self._store.alerts.deliveries([event.alert.id for event in events])
        deliveries = [
            delivery
            for position, event in enumerate(events)  # a nanosecond apart, so that the queue keeps their order
            for delivery in self._deliveries(event, earlier.get(event.alert.id, []), now_ns + position)
        ]
        self._store.outbox.record([event.alert for event in events], deliveries)
        return {delivery.destination for delivery in deliveries}

    def _deliveries(self, event: Event, earlier: list[Delivery], now_ns: int) -> list[Delivery]:
        alert = event.alert
        if alert.ended_ns is None:
            status, routed = Status.FIRING, self._routing.destinations(alert)
        else:
            status = Status.RESOLVED
            routed = {told.destination: told.rules for told in earlier if self._hears_end(told, event)}
        for delivery in earlier:
            if delivery.status is status:
                routed.pop(delivery.destination, None)
        if not routed:
            return []
        message = Message.of(alert, event.run, self._public_url).model_dump_json()
        return [
            Delivery(
                alert_id=alert.id,
                destination=name,
                status=status,
                run_id=alert.run_id,
                rules=rules,
                message=message,
                queued_ns=now_ns,
            )
            for name, rules in routed.items()
        ]

    def _hears_end(self, told: Delivery, event: Event) -> bool:
        destination = self._destinations.get(told.destination)
        is_noise = event.is_superseded and destination is not None and destination.is_read_by_people
        return told.state is not DeliveryState.MUTED and not is_noise
