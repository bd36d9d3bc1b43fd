"""Which alerts a run needs now, given those that it has had. Pure: no store and no clock."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from fanout.report import Run, Verdict
from fanwatch.alerts.facts import has_ended, is_spending
from fanwatch.alerts.rules import CAP, GAP, SEVERITY, Signal, rank, topic_of
from store.alerts import Alert, AlertState

_CAP_WARNINGS = (Signal.CAP_WARNING, Signal.CAP_UNCHECKED)


@dataclass(frozen=True)
class Situation:
    run: Run
    facts: Mapping[str, str]  # a sentence for each rule that holds, of the rules that someone wants
    earlier: Sequence[Alert] = ()
    is_settled: bool = False  # quiet for the settle time, so no batch is likely to be still on its way
    is_overdue: bool = False  # it has been failing to settle for too long
    is_live: bool = True  # an import or a `reaudit` may resolve an alert, but never fires one
    false_alarm_ns: int | None = None


@dataclass(frozen=True)
class Ending:
    alert: Alert
    reason: str
    state: AlertState = AlertState.RESOLVED
    is_superseded: bool = False  # by graver news, beside which "resolved" would mislead a reader


@dataclass
class Decision:
    fire: list[str] = field(default_factory=list)  # the rules of one new alert, gravest first
    revise: list[Alert] = field(default_factory=list)  # news already told, which further routes may now match
    end: list[Ending] = field(default_factory=list)
    is_waiting: bool = False  # decide again once the run has settled


def decide(situation: Situation) -> Decision:
    decision = Decision()
    told = _told(situation)
    untold = [rule for rule in situation.facts if situation.is_live and topic_of(rule) not in told]
    ready = _ready(situation, untold)
    decision.fire = sorted(ready, key=lambda rule: (rank(SEVERITY[rule]), topic_of(rule) != CAP))
    decision.is_waiting = len(ready) < len(untold)

    holding = _topics(situation.facts)
    for alert in situation.earlier:
        if alert.state is not AlertState.FIRING:
            continue
        if situation.false_alarm_ns is not None and alert.fired_ns <= situation.false_alarm_ns:
            decision.end.append(Ending(alert, "A review found this to be a false alarm.", AlertState.DISMISSED))
        elif alert.topic in holding:
            if situation.is_live:
                _revise(situation, alert, decision)
        elif alert.topic in _CAP_WARNINGS and CAP in holding and CAP in told | _topics(ready):
            decision.end.append(Ending(alert, "The cap has since broken, which has its own alert.", is_superseded=True))
        elif _can_tell(situation.run, alert.topic):
            if situation.is_settled:
                decision.end.append(Ending(alert, _why_cleared(situation, alert)))
            else:
                decision.is_waiting = True
    return decision


def _told(situation: Situation) -> set[str]:
    """The topics that must not fire again. One that was resolved may come back, but a run is warned only once."""
    told = {GAP} if situation.false_alarm_ns is not None else set()
    for alert in situation.earlier:
        may_return = alert.state is AlertState.RESOLVED and alert.topic not in _CAP_WARNINGS
        told |= _topics(alert.rules) - ({alert.topic} if may_return else set())
    return told


def _ready(situation: Situation, rules: list[str]) -> list[str]:
    if situation.is_settled:
        return rules
    urgent = [rule for rule in rules if _is_urgent(situation.run, rule)]
    # A run that has ended has no spending left to stop, so its news can wait and go out as one alert.
    if has_ended(situation.run) and len(urgent) < len(rules) and not situation.is_overdue:
        return []
    return urgent


def _is_urgent(run: Run, rule: str) -> bool:
    return topic_of(rule) in (CAP, Signal.INCOMPLETE) or (rule in _CAP_WARNINGS and is_spending(run))


def _revise(situation: Situation, alert: Alert, decision: Decision) -> None:
    """A route may choose by what is known only after the alert has fired: the lead's task, or `work_after_cap`."""
    run, topics = situation.run, _topics(alert.rules)
    further = [rule for rule in situation.facts if topic_of(rule) in topics and rule not in alert.rules]
    ready = _ready(situation, further)
    decision.is_waiting |= len(ready) < len(further)
    revised = replace(alert, rules=alert.rules + ready, service=run.service, environment=run.environment, task=run.task)
    if revised != alert:
        decision.revise.append(revised)


def _can_tell(run: Run, topic: str) -> bool:
    """Whether a topic's absence means that it has cleared. A gap, for one, is unknown while the run goes on."""
    if run.verdict is Verdict.AUDIT_ERROR:
        return False
    if topic == Signal.INCOMPLETE:
        return run.outcome is not None or has_ended(run) or run.awaits_approval
    return topic in (CAP, Signal.AUDIT_ERROR, *_CAP_WARNINGS) or has_ended(run)


def _why_cleared(situation: Situation, alert: Alert) -> str:
    run = situation.run
    if alert.topic == Signal.CAP_WARNING and not is_spending(run):
        reason = "The run has stopped, and no cap was seen to break."
    elif alert.topic == Signal.INCOMPLETE:
        reason = "The rest of the run has arrived."
    else:
        reason = "Later spans cleared this." if situation.is_live else "A new audit cleared this."
    remaining = [sentence for rule, sentence in situation.facts.items() if rule in alert.rules]
    return " ".join(dict.fromkeys([reason, run.summary, *remaining]))


def _topics(rules: Collection[str]) -> set[str]:
    return {topic_of(rule) for rule in rules}
