"""From paths to audited runs."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from fanout.report import Run
from fanwatch.check.audits import audit_all
from fanwatch.check.heap import SpanHeap
from fanwatch.judge import Judge
from fanwatch.settings import Settings
from fanwatch.terminal import Progress, count
from ingest.files import read_paths, total_bytes


class Files:
    def __init__(self, paths: list[str], settings: Settings) -> None:
        self._paths, self._settings = paths, settings
        self.problems: list[str] = []
        self.skipped: list[str] = []  # in a folder, and no trace files

    def runs(self, progress: Progress) -> Iterator[Run]:
        with TemporaryDirectory(prefix="fanwatch-check-") as scratch:
            heap = self._read(SpanHeap(Path(scratch)), progress)
            is_empty = True
            for run in audit_all(heap, Judge(self._settings), Path(scratch), progress):
                is_empty = False
                yield run
        if is_empty and (heap.sizes or not self.problems):
            self.problems.append(
                f"The input holds no run: among its {count(heap.sizes.total(), 'span')} "
                "is no agent, model call or fanout.* tag."
            )

    def _read(self, heap: SpanHeap, progress: Progress) -> SpanHeap:
        done, total = 0, total_bytes(self._paths)
        for batch in read_paths(self._paths, self._settings.ingest):
            heap.add(batch.spans)
            self.problems += map(str, batch.problems)
            self.skipped += batch.skipped
            progress("Reading", done := done + batch.bytes_read, total)
        return heap
