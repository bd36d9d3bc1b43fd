"""Trace files into a store, as history: audited like any other spans, but never alerted on."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import BinaryIO

import polars as pl

from dashboard.context import Imported
from fanwatch.operations.intake import AwaitAudit, BeginImport, StoreHistory
from fanwatch.session import LocalSession, Session
from fanwatch.terminal import Progress
from fanwatch.workspace import Workspace
from ingest.files import FileBatch, read_stream
from ingest.settings import MIB, IngestSettings
from store.frames import gathered

_COMMIT_BYTES = 8 * MIB  # a folder of small files must not cost a commit each

Reader = Callable[[IngestSettings], Iterable[FileBatch]]


@dataclass
class Tally:
    spans: int = 0  # distinct
    bytes_read: int = 0
    problems: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)


def import_files(session: Session, own: IngestSettings, read: Reader, size: int | None, progress: Progress) -> Tally:
    """Returns once every span is stored and audited."""
    holder = session.run(BeginImport(), progress)
    strictest = own.model_copy(
        update={
            "mask_credentials": own.mask_credentials or holder.mask_credentials,
            "keep_content": own.keep_content and holder.keep_content,
        }
    )
    tally = Tally()
    keys = pl.Series(dtype=pl.UInt64)

    def counted() -> Iterator[pl.DataFrame]:
        for batch in read(strictest):
            keys.extend(batch.spans.select("trace_id", "span_id").hash_rows())
            tally.bytes_read += batch.bytes_read
            tally.problems += map(str, batch.problems)
            tally.skipped += batch.skipped
            progress("Reading", tally.bytes_read, size)
            yield batch.spans

    with ThreadPoolExecutor(1) as writer:  # one commit goes on while the next is read
        commit: Future[None] | None = None
        for spans in gathered(counted(), _COMMIT_BYTES):
            if commit:
                commit.result()
            commit = writer.submit(session.run, StoreHistory(spans=spans), progress)
        if commit:
            commit.result()
    session.run(AwaitAudit(), progress)
    tally.spans = keys.n_unique()
    return tally


def import_upload(workspace: Workspace, name: str, content: BinaryIO) -> Imported:
    tally = import_files(
        LocalSession(workspace),
        workspace.settings.ingest,
        lambda settings: read_stream(content, name, settings),
        size=None,
        progress=lambda *_: None,
    )
    return Imported(tally.spans, tally.problems)
