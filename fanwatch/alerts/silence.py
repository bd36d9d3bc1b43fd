"""Notices a service that has stopped sending, where its settings ask for that."""

from collections.abc import Mapping

from dashboard.text import SECOND_NS, duration
from fanwatch.alerts.decide import Ending
from fanwatch.alerts.ledger import Event, ended
from fanwatch.alerts.message import alert_id
from fanwatch.alerts.rules import SEVERITY, Signal
from store.alerts import Alert
from store.outbox import Outbox

_COMMIT_DELAY_NS = 5 * SECOND_NS  # a span can be seen only some time after the arrival that it is stamped with


class Silence:
    def __init__(self, outbox: Outbox, limits: Mapping[str, float], started_ns: int) -> None:
        """`limits` holds the seconds for which each watched service may be silent."""
        self._outbox, self._limits = outbox, limits
        self._looked_ns = started_ns
        self._heard_ns: dict[str, int] = {}

    def events(self, now_ns: int, healthy_since_ns: int) -> list[Event]:
        if self._limits:
            self._heard_ns |= self._outbox.last_arrivals(self._looked_ns - _COMMIT_DELAY_NS)
            self._looked_ns = now_ns
        alerts = self._outbox.service_alerts()
        firing = [alert for alert in alerts if alert.ended_ns is None]
        events = [ended(ending, None, now_ns) for alert in firing if (ending := self._ending(alert))]
        for service in self._limits.keys() - {alert.service for alert in firing}:
            if now_ns - max(self._heard_ns.get(service, 0), healthy_since_ns) >= self._limits[service] * SECOND_NS:
                earlier = [alert for alert in alerts if alert.service == service]
                events.append(Event(self._alert(service, earlier, now_ns)))
        return events

    def _ending(self, alert: Alert) -> Ending | None:
        if alert.service not in self._limits:
            return Ending(alert, f"{alert.service} is no longer watched for silence.")
        if self._heard_ns.get(alert.service, 0) > alert.fired_ns - self._limits[alert.service] * SECOND_NS:
            return Ending(alert, f"{alert.service} is sending spans again.")
        return None

    def _alert(self, service: str, earlier: list[Alert], now_ns: int) -> Alert:
        rule, silent = Signal.SERVICE_SILENT, duration(self._limits[service] * SECOND_NS)
        return Alert(
            id=alert_id(service, rule, earlier),
            run_id=None,
            service=service,
            environment="",
            task="",
            topic=rule,
            rules=[rule],
            severity=SEVERITY[rule],
            summary=f"{service} has sent no span for {silent}, so its runs go unwatched.",
            fired_ns=now_ns,
        )
