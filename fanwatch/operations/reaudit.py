from typing import Any

from fanwatch.auditor_changes import ReauditResult
from fanwatch.operations.base import Operation, Workspace
from fanwatch.settings import Settings
from fanwatch.terminal import Progress

JUDGING_SETTINGS = {"mapping", "prices", "cap", "services"}


class Reaudit(Operation[ReauditResult]):
    since_ns: int | None
    dry_run: bool
    own_settings: dict[str, Any]  # those of JUDGING_SETTINGS that the command has; a server reads the rest afresh

    def run(self, workspace: Workspace, progress: Progress) -> ReauditResult:
        fresh, own = workspace.reread(), Settings.model_validate(self.own_settings)
        changes = {name: getattr(own if name in self.own_settings else fresh, name) for name in JUDGING_SETTINGS}
        return workspace.auditor.reaudit(
            self.since_ns,
            self.dry_run,
            lambda done, total: progress("Auditing", done, total),
            workspace.settings.model_copy(update=changes),
        )
