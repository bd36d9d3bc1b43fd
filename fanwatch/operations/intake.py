"""The steps of an import. `fanwatch.importing` puts them together."""

import base64
from typing import Annotated

import polars as pl
from pydantic import PlainSerializer, PlainValidator

from fanwatch.operations.base import Operation, Workspace
from fanwatch.terminal import Progress
from ingest.settings import IngestSettings


def _pack(frame: pl.DataFrame) -> str:
    return base64.b64encode(frame.write_ipc(None, compression="lz4").getbuffer()).decode()


def _unpack(frame: pl.DataFrame | str) -> pl.DataFrame:
    return frame if isinstance(frame, pl.DataFrame) else pl.read_ipc(base64.b64decode(frame))


class BeginImport(Operation[IngestSettings]):
    """Gives the holder's rules for what must not be stored, and has spans audited while the rest are read."""

    def run(self, workspace: Workspace, progress: Progress) -> IngestSettings:
        if not workspace.store.peers.possible:  # there, the auditors are at work already
            workspace.start_auditor()
        return workspace.settings.ingest


class StoreHistory(Operation[None]):
    spans: Annotated[pl.DataFrame, PlainValidator(_unpack), PlainSerializer(_pack)]

    def run(self, workspace: Workspace, progress: Progress) -> None:
        workspace.store.spans.append(self.spans, live=False)


class AwaitAudit(Operation[None]):
    def run(self, workspace: Workspace, progress: Progress) -> None:
        workspace.auditor.catch_up(lambda done, total: progress("Auditing", done, total))
