"""`test-alert`, with the destinations of the server that holds the store."""

from fanwatch.alerts.trial import try_all
from fanwatch.operations.base import Operation
from fanwatch.terminal import Progress
from fanwatch.workspace import Workspace


class TryDestinations(Operation[dict[str, str | None]]):
    def run(self, workspace: Workspace, progress: Progress) -> dict[str, str | None]:
        return try_all(workspace.settings)
