"""Backups and exports. The files are written by whoever holds the store, so paths are absolute."""

import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Literal

import polars as pl

from fanwatch.errors import UserError
from fanwatch.operations.base import Operation, Workspace
from fanwatch.terminal import Progress
from ingest.export import to_otlp_json
from store.export import Kind, write_csv, write_parquet
from store.location import local_path
from store.runs import RunFilter

_SPANS_A_LINE = 1000


class Backup(Operation[int]):
    """Gives the copy's size in bytes."""

    target: Path

    def run(self, workspace: Workspace, progress: Progress) -> int:
        progress("Copying", 0, None)
        workspace.store.engine.backup(self.target)
        return self.target.stat().st_size


class ExportTable(Operation[int]):
    """Gives the number of rows."""

    table: Kind
    format: Literal["parquet", "csv"]
    target: Path
    since_ns: int | None
    until_ns: int | None
    service: str | None

    def run(self, workspace: Workspace, progress: Progress) -> int:
        only = RunFilter(since_ns=self.since_ns, until_ns=self.until_ns, service=self.service)

        def counted(frames: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
            rows = 0
            for frame in frames:
                rows += frame.height
                progress(f"Writing {self.table}", rows, None)
                yield frame

        write = write_csv if self.format == "csv" else write_parquet
        with _whole_file(self.target, workspace) as file:
            return write(counted(workspace.store.export.frames(self.table, only)), file)


class ExportRun(Operation[int]):
    """Writes OTLP JSON Lines, and gives the number of spans."""

    run_id: str
    target: Path

    def run(self, workspace: Workspace, progress: Progress) -> int:
        if (run := workspace.store.runs.get(self.run_id)) is None:
            raise UserError(f"There is no run {self.run_id}.")
        if (spans := workspace.store.spans.of_run(run)).is_empty():
            raise UserError(f"Only the summary of {self.run_id} is left: retention has removed its spans.")
        with _whole_file(self.target, workspace) as file:
            file.writelines(map(to_otlp_json, spans.iter_slices(_SPANS_A_LINE)))
        return spans.height


@contextmanager
def _whole_file(target: Path, workspace: Workspace) -> Iterator[IO[bytes]]:
    """Readable by its owner alone, and under its name only once it is complete."""
    if target.resolve() == local_path(workspace.settings.db):
        raise UserError(f"{target} is the store itself. Choose another file.")
    target.parent.mkdir(parents=True, exist_ok=True)
    descriptor, draft = tempfile.mkstemp(dir=target.parent, prefix=f".{target.name}.")
    try:
        with os.fdopen(descriptor, "wb") as file:
            yield file
        Path(draft).replace(target)
    finally:
        Path(draft).unlink(missing_ok=True)
