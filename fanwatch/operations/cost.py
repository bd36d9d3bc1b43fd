"""The cost audit of a store."""

from fanwatch.cost_report import By, CostReport
from fanwatch.operations.base import Operation, Workspace
from fanwatch.terminal import Progress


class AuditCost(Operation[CostReport]):
    by: By
    since_ns: int | None = None
    until_ns: int | None = None
    service: str | None = None
    environment: str | None = None
    task: str | None = None
    limit: int | None = None

    def run(self, workspace: Workspace, progress: Progress) -> CostReport:
        from store.scope import Scope  # not at the top: a command that goes through a server loads no database

        scope = Scope(self.since_ns, self.until_ns, self.service, self.environment, self.task)
        return CostReport.of(workspace.store.costs, scope, self.by, workspace.settings.review_hourly_rate, self.limit)


class AuditCostAsCsv(Operation[str]):
    """Written where the store is, since amounts that cross as JSON numbers are no longer exact."""

    audit: AuditCost

    def run(self, workspace: Workspace, progress: Progress) -> str:
        return self.audit.run(workspace, progress).as_csv().decode()
