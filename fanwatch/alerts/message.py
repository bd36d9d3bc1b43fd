"""What leaves in an alert. Only the fields named here do, and none of them holds a run's content."""

import hashlib
from collections.abc import Collection
from typing import Self

from dashboard.address import run_path
from fanout.report import CapKind, Run, Severity, Spend, State, Verdict, Worker
from fanwatch.alerts.facts import fullest_cap
from fanwatch.alerts.rules import CAP, topic_of
from fanwatch.api.models import Model, Moment, SpendModel
from store.alerts import Alert, AlertState, Status

MAX_WORKERS = 20


class NamedWorker(Model):
    id: str
    name: str
    label: str
    state: State
    spend: SpendModel


class Message(Model):
    """The body of a webhook's POST, and all that other destinations are given."""

    id: str  # the alert's: its resolution has the same
    status: Status
    run_id: str | None
    verdict: Verdict | None
    rules: list[str]
    summary: str
    workers: list[NamedWorker]
    spend: SpendModel
    url: str
    severity: Severity
    service: str
    environment: str
    task: str
    fired_at: Moment
    alerts_url: str

    @classmethod
    def of(cls, alert: Alert, run: Run | None, public_url: str) -> Self:
        alerts_url = f"{public_url}/alerts"
        return cls(
            id=alert.id,
            status=Status.FIRING if alert.state is AlertState.FIRING else Status.RESOLVED,
            run_id=run.run_id if run else None,
            verdict=run.verdict if run else None,
            rules=alert.rules,
            summary=alert.resolution or alert.summary,
            workers=[NamedWorker.model_validate(worker) for worker in _concerned(run, alert.rules)] if run else [],
            spend=SpendModel.model_validate(run.spend if run else Spend()),
            url=public_url + run_path(run.run_id) if run else alerts_url,
            severity=alert.severity,
            service=alert.service,
            environment=alert.environment,
            task=alert.task,
            fired_at=alert.fired_ns,
            alerts_url=alerts_url,
        )


def alert_id(subject: str, topic: str, earlier: Collection[Alert]) -> str:
    """The same whoever decides it, and however often."""
    episode = sum(alert.topic == topic for alert in earlier)
    return hashlib.sha256(f"{topic}:{episode}:{subject}".encode()).hexdigest()[:32]


def _concerned(run: Run, rules: list[str]) -> list[Worker]:
    """The workers that its findings name; failing that, and for a cap, the top spenders."""
    findings = [finding for finding in run.findings if finding.rule in rules and topic_of(finding.rule) != CAP]
    if named := {worker_id for finding in findings for worker_id in finding.workers}:
        return [worker for worker in run.workers if worker.id in named][:MAX_WORKERS]
    cap = fullest_cap(run)
    measure = cap.kind if cap else CapKind.USD
    return sorted(run.workers, key=lambda worker: getattr(worker.spend, measure), reverse=True)[:MAX_WORKERS]
