"""Runs operations on a store: in this process if the store is free, else in the server that holds it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Protocol

from fanwatch.address_file import read_address
from fanwatch.errors import UserError
from fanwatch.operations.base import Operation, Result
from fanwatch.settings import Settings
from fanwatch.terminal import Progress, progress_bars
from fanwatch.workspace import Workspace
from store import StoreInUse


class Session(Protocol):
    def run(self, operation: Operation[Result], progress: Progress) -> Result: ...


class LocalSession:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    def run(self, operation: Operation[Result], progress: Progress) -> Result:
        return operation.run(self._workspace, progress)


@contextmanager
def connect(settings: Settings, *, create: bool = False) -> Iterator[Session]:
    """The store's own lock decides, so the address of a server that was killed is never followed."""
    try:
        workspace = Workspace(settings, create=create)
    except StoreInUse:
        address = read_address(settings.db)
        if address is None:
            raise UserError(
                f"{settings.shown_db} is held by another command, or by a server that is still starting. "
                "Try again shortly."
            ) from None
    else:
        with workspace:
            yield LocalSession(workspace)
        return

    from fanwatch.remote import RemoteSession

    with RemoteSession(address) as session:
        yield session


def perform(settings: Settings, operation: Operation[Result], *, create: bool = False) -> Result:
    """One operation, with progress bars."""
    with connect(settings, create=create) as session, progress_bars() as progress:
        return session.run(operation, progress)


def require_written(file: Path) -> None:
    if not file.exists():
        raise UserError(
            f"The server wrote {file.absolute()} where only it can see it, as in a container. "
            "Choose a folder that both have under one name."
        )
