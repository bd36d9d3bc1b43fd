"""What an alert can be about: the audit's rules, and the signals that only a watcher of live runs has."""

from collections.abc import Iterable
from enum import StrEnum

from fanout.report import Rule, Severity


class Signal(StrEnum):
    CAP_WARNING = "cap_warning"
    CAP_UNCHECKED = "cap_unchecked"
    INCOMPLETE = "incomplete"
    AUDIT_ERROR = "audit_error"
    SERVICE_SILENT = "service_silent"


SEVERITY: dict[str, Severity] = {rule.value: rule.severity for rule in Rule} | {
    Signal.INCOMPLETE.value: Severity.ERROR,
    Signal.SERVICE_SILENT.value: Severity.ERROR,
    Signal.CAP_WARNING.value: Severity.WARNING,
    Signal.CAP_UNCHECKED.value: Severity.WARNING,
    Signal.AUDIT_ERROR.value: Severity.WARNING,
}

GAP = "hidden_gap"
CAP = "broken_cap"
_TOPICS: dict[str, str] = {rule: GAP for rule in Rule if rule.severity is Severity.CRITICAL} | {
    Rule.CAP_EXCEEDED: CAP,
    Rule.WORK_AFTER_CAP: CAP,
}

DEFAULT_RULES = frozenset([*_TOPICS, *Signal])  # the audit's other rules alert only where a route asks for them


def topic_of(rule: str) -> str:
    """Rules of one topic are one piece of news: a run that moves between them is not announced again."""
    return _TOPICS.get(rule, rule)


def rank(severity: Severity) -> int:
    """0 for the gravest."""
    return list(Severity).index(severity)


def gravest(rules: Iterable[str]) -> Severity:
    return min((SEVERITY[rule] for rule in rules), key=rank)


def rules_from(severity: Severity) -> frozenset[str]:
    """Every rule of this severity or a graver one."""
    return frozenset(rule for rule, own in SEVERITY.items() if rank(own) <= rank(severity))
