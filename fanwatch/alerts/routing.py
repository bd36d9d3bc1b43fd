"""Who hears of an alert: routes choose, and mutes hold back."""

from collections.abc import Collection, Iterable

from fanwatch.alerts.message import Message
from fanwatch.alerts.rules import DEFAULT_RULES
from fanwatch.alerts.settings import Route
from store.alerts import Alert, Delivery, Mute


class Routing:
    def __init__(self, routes: Collection[Route], destinations: Iterable[str]) -> None:
        unrouted = [name for name in destinations if not any(name in route.to for route in routes)]
        self._routes = [*routes, *([Route(to=unrouted)] if unrouted else [])]

    def wanted(self, service: str, environment: str, task: str) -> frozenset[str]:
        """The rules that alert for runs of this kind. The default ones are recorded even if they go nowhere."""
        return DEFAULT_RULES.union(*(route.rules_for(service, environment, task) for route in self._routes))

    def wanted_anywhere(self) -> frozenset[str]:
        return DEFAULT_RULES.union(*(route.rules for route in self._routes))

    def destinations(self, alert: Alert) -> dict[str, list[str]]:
        """Each destination that the alert goes to, with those of its rules that take it there."""
        chosen: dict[str, set[str]] = {}
        for route in self._routes:
            if rules := route.rules_for(alert.service, alert.environment, alert.task).intersection(alert.rules):
                for name in route.to:
                    chosen.setdefault(name, set()).update(rules)
        return {name: sorted(rules) for name, rules in chosen.items()}


def is_muted(delivery: Delivery, message: Message, mutes: Iterable[Mute]) -> bool:
    """Whether every rule for which it was routed has been muted at some time since it was queued."""
    muted = {
        mute.rule
        for mute in mutes
        if mute.until_ns > delivery.queued_ns
        and mute.service in (None, message.service)
        and mute.environment in (None, message.environment)
        and mute.task in (None, message.task)
    }
    return None in muted or muted.issuperset(delivery.rules)
