"""What is worth telling about a run as it stands."""

from decimal import Decimal

from dashboard.text import cap_amount, dollars, listed
from fanout.report import Cap, CapKind, Outcome, Run, Severity, Verdict
from fanwatch.alerts.rules import CAP, Signal, topic_of
from fanwatch.terminal import count

# A run that starts all the workers it may, or uses its one retry, is going to plan: only spend creeps up on a cap.
_SPEND_UNITS = {CapKind.USD: "", CapKind.TOKENS: " tokens", CapKind.TURNS: " turns", CapKind.TOOL_CALLS: " tool calls"}


def facts_of(run: Run, warn_at: Decimal) -> dict[str, str]:
    """A sentence for each rule that holds. None of them quotes a prompt, a completion or a tool."""
    if run.verdict is Verdict.AUDIT_ERROR:
        return {Signal.AUDIT_ERROR: "The audit of this run failed, so a gap or a broken cap in it would go unseen."}
    facts: dict[str, str] = {}
    for finding in run.findings:
        # Until the run has ended, a span that is yet to come may explain anything but spend.
        if has_ended(run) or topic_of(finding.rule) == CAP:
            facts.setdefault(finding.rule, run.summary if finding.severity is Severity.CRITICAL else finding.message)
    if run.verdict is Verdict.INCOMPLETE and not run.awaits_approval:
        facts[Signal.INCOMPLETE] = run.summary
    if not any(topic_of(rule) == CAP for rule in facts):
        facts |= _near_cap(run, warn_at) | _unchecked_cap(run)
    return facts


def has_ended(run: Run) -> bool:
    return run.verdict not in (Verdict.RUNNING, Verdict.INCOMPLETE, Verdict.AUDIT_ERROR)


def is_spending(run: Run) -> bool:
    return run.verdict is Verdict.RUNNING and run.outcome is not Outcome.PAUSED


def fullest_cap(run: Run) -> Cap | None:
    """Of the caps on spend, the one with the highest share used."""
    caps = [cap for cap in run.caps if cap.kind in _SPEND_UNITS and cap.limit]
    return max(caps, key=lambda cap: cap.used / cap.limit, default=None)


def _near_cap(run: Run, warn_at: Decimal) -> dict[str, str]:
    cap = fullest_cap(run)
    if not (cap and is_spending(run) and cap.used >= warn_at * cap.limit):
        return {}
    used = f"{cap_amount(cap.kind, cap.used)} of {cap_amount(cap.kind, cap.limit)}{_SPEND_UNITS[cap.kind]}"
    return {Signal.CAP_WARNING: f"Still running, and has used {int(cap.used / cap.limit * 100)}% of its cap: {used}."}


def _unchecked_cap(run: Run) -> dict[str, str]:
    cap = next((cap for cap in run.caps if cap.kind is CapKind.USD), None)
    if not (cap and run.spend.unpriced_calls):
        return {}
    models = f" ({listed(run.unpriced_models)})" if run.unpriced_models else ""
    return {
        Signal.CAP_UNCHECKED: f"Its cap of {dollars(cap.limit)} cannot be checked: "
        f"{count(run.spend.unpriced_calls, 'call')}{models} could not be priced."
    }
