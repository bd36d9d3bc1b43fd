"""What fails a check."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from decimal import Decimal

from dashboard.text import count, dollars
from fanout.cost import Cost, review_dollars
from fanout.money import ZERO
from fanout.report import Finding, Rule, Run, Severity, Spend, Verdict
from fanwatch.alerts.rules import rules_from
from fanwatch.errors import UserError

NOTHING = "none"
FINE, FAILED, UNUSABLE = 0, 1, 2


class FailOn:
    def __init__(self, options: Iterable[str]) -> None:
        """Each option names verdicts, rules or severities, with commas between."""
        self._verdicts: set[str] = set()
        self._rules: set[str] = set()
        for name in (part.strip().lower().replace("-", "_") for option in options for part in option.split(",")):
            if name in list(Verdict):
                self._verdicts.add(name)
            elif name in list(Rule):
                self._rules.add(name)
            elif name in list(Severity):
                self._rules |= rules_from(Severity(name))
            elif name != NOTHING:
                raise UserError(
                    f"--fail-on does not know {name!r}. Verdicts: {', '.join(Verdict)}. "
                    f"Severities: {', '.join(Severity)}. Rules: {', '.join(Rule)}. Or: {NOTHING}."
                )

    def causes(self, run: Run) -> list[str]:
        """The verdict and rules for which a run fails."""
        verdicts = [run.verdict] if run.verdict in self._verdicts else []
        return [*verdicts, *dict.fromkeys(finding.rule for finding in run.findings if finding.rule in self._rules)]


@dataclass(frozen=True)
class Checked:
    """As much of a run as the reports need."""

    run_id: str
    verdict: Verdict
    summary: str
    service: str
    task: str
    duration_ns: int
    spend: Spend
    findings: list[Finding]
    causes: list[str]  # none if it passes


@dataclass
class Result:
    fail_on: FailOn
    max_cost: Decimal | None
    review_hourly_rate: Decimal
    runs: list[Checked] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)  # with the input
    spend: Spend = field(default_factory=Spend)
    _fanout_spend: Spend = field(default_factory=Spend)
    _review_minutes: Decimal = ZERO
    verdicts: Counter[Verdict] = field(default_factory=Counter)

    def add(self, run: Run) -> None:
        causes = self.fail_on.causes(run)
        duration_ns = max(run.end_ns - run.start_ns, 0)
        self.runs.append(
            Checked(
                run.run_id,
                run.verdict,
                run.summary,
                run.service,
                run.task,
                duration_ns,
                run.spend,
                run.findings,
                causes,
            )
        )
        self.verdicts[run.verdict] += 1
        self.spend.add(run.spend)
        if run.workers or run.slices:
            self._review_minutes += run.review_minutes
            self._fanout_spend.add(run.spend)

    @property
    def cost(self) -> Cost:
        return Cost(
            fanout_usd=self._fanout_spend.usd,
            fanout_unpriced_calls=self._fanout_spend.unpriced_calls,
            review_usd=review_dollars(self._review_minutes, self.review_hourly_rate),
            verified_runs=self.verdicts[Verdict.VERIFIED],
        )

    @property
    def cost_failure(self) -> str | None:
        """A limit that cannot be checked fails, or a change that breaks every run would pass it."""
        if self.max_cost is None:
            return None
        cost, limit = self.cost, dollars(self.max_cost)
        if (each := cost.usd_per_verified_outcome) is None:
            return f"No run is verified, so the limit of {limit} per verified outcome is not met."
        if each > self.max_cost:
            return f"A verified outcome cost {dollars(each, cost.fanout_unpriced_calls)}, above the limit of {limit}."
        if cost.fanout_unpriced_calls:
            unpriced = count(cost.fanout_unpriced_calls, "call")
            return f"The limit of {limit} per verified outcome cannot be checked: {unpriced} could not be priced."
        return None

    @property
    def failures(self) -> int:
        return sum(bool(run.causes) for run in self.runs)

    @property
    def exit_status(self) -> int:
        if self.problems or self.verdicts[Verdict.AUDIT_ERROR]:
            return UNUSABLE
        return FAILED if self.failures or self.cost_failure else FINE
