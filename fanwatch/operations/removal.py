from datetime import timedelta

from fanwatch.errors import UserError
from fanwatch.operations.base import Operation, Workspace
from fanwatch.retention import Age, Pruned, RetentionSettings, prune
from fanwatch.terminal import Progress


class DeleteRun(Operation[None]):
    run_id: str

    def run(self, workspace: Workspace, progress: Progress) -> None:
        if not workspace.store.upkeep.delete_run(self.run_id):
            raise UserError(f"There is no run {self.run_id}.")


class Prune(Operation[Pruned]):
    own_policy: RetentionSettings | None  # the command's, where its settings have one
    older_than: Age | None
    dry_run: bool

    def run(self, workspace: Workspace, progress: Progress) -> Pruned:
        policy = self.own_policy or workspace.reread().retention
        if self.older_than is not None:
            summaries = policy.summaries
            if isinstance(summaries, timedelta):
                summaries = max(summaries, self.older_than)
            policy = RetentionSettings(runs=self.older_than, summaries=summaries, other_traces=policy.other_traces)
        return prune(workspace.store, policy, dry_run=self.dry_run, progress=progress)
