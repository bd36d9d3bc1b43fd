"""Trace files as batches of spans. What is wrong with a file is reported, and the rest of it is kept."""

import os
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

import polars as pl

from fanout.frame import SPAN_SCHEMA
from ingest.files import formats
from ingest.files.records import Flaw
from ingest.scrub import scrub
from ingest.settings import IngestSettings

STANDARD_INPUT = "-"
MAX_PROBLEMS_PER_FILE = 100
_TRACE_SUFFIXES = {".json", ".jsonl", ".ndjson", ".pb", ".binpb", ".proto", ".otlp", ".gz", ".zst"}


@dataclass(frozen=True)
class Problem:
    file: str
    place: str | None  # "line 3" or "offset 120", in the uncompressed content
    cause: str

    def __str__(self) -> str:
        return ": ".join(filter(None, (self.file, self.place, self.cause)))


@dataclass(frozen=True)
class FileBatch:
    """The next spans, scrubbed. A trace may straddle batches, and a batch may have no spans."""

    spans: pl.DataFrame = field(default_factory=SPAN_SCHEMA.to_frame)
    problems: list[Problem] = field(default_factory=list)
    bytes_read: int = 0  # since the previous batch
    skipped: list[str] = field(default_factory=list)  # files in a folder that are something other than traces


def read_all(paths: Iterable[str | Path], settings: IngestSettings | None = None) -> FileBatch:
    batches = [FileBatch(), *read_paths(paths, settings)]
    return FileBatch(
        pl.concat(batch.spans for batch in batches),
        [problem for batch in batches for problem in batch.problems],
        sum(batch.bytes_read for batch in batches),
        [name for batch in batches for name in batch.skipped],
    )


def read_paths(paths: Iterable[str | Path], settings: IngestSettings | None = None) -> Iterator[FileBatch]:
    """Read files, folders (with their subfolders) and `-`, which is standard input."""
    for path in paths:
        if str(path) == STANDARD_INPUT:
            yield from read_stream(sys.stdin.buffer, "standard input", settings)
        elif os.path.isdir(path):  # noqa: PTH112 - Path.is_dir raises on a path that cannot be looked at
            yield from _read_folder(Path(path), settings)
        else:
            yield from _read_file(Path(path), settings, in_folder=False)


def read_stream(stream: IO[bytes], name: str, settings: IngestSettings | None = None) -> Iterator[FileBatch]:
    return _read(stream, name, settings, in_folder=False)


def total_bytes(paths: Iterable[str | Path]) -> int | None:
    """What `bytes_read` will add up to, if that can be known."""
    try:
        files = [file for path in map(Path, paths) for file in (_walk(path, []) if path.is_dir() else [path])]
        return sum(file.stat().st_size for file in files) if all(file.is_file() for file in files) else None
    except OSError:
        return None


def _walk(folder: Path, errors: list[OSError]) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder, onerror=errors.append):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        paths = (Path(parent, name) for name in sorted(names) if not name.startswith("."))
        yield from filter(os.path.isfile, paths)


def _read_folder(folder: Path, settings: IngestSettings | None) -> Iterator[FileBatch]:
    errors: list[OSError] = []
    found = False
    for path in _walk(folder, errors):
        for batch in _read_file(path, settings, in_folder=True):
            found = found or bool(batch.spans.height or batch.problems)
            yield batch
    if errors:
        yield FileBatch(problems=[Problem(error.filename, None, str(error.strerror)) for error in errors])
    elif not found:
        yield FileBatch(problems=[Problem(str(folder), None, "the folder holds no trace files")])


def _read_file(path: Path, settings: IngestSettings | None, in_folder: bool) -> Iterator[FileBatch]:
    try:
        stream = path.open("rb")
    except OSError as error:
        yield FileBatch(problems=[Problem(str(path), None, str(error.strerror))])
        return
    with stream:
        yield from _read(stream, str(path), settings, in_folder)


def _read(stream: IO[bytes], name: str, settings: IngestSettings | None, in_folder: bool) -> Iterator[FileBatch]:
    source = formats.Source(stream)
    flaws: list[Flaw] = []
    unlisted = reported_bytes = 0
    has_spans = False
    for item in formats.read(source):
        if isinstance(item, pl.DataFrame):
            yield FileBatch(scrub(item, settings or IngestSettings()), bytes_read=source.bytes_read - reported_bytes)
            has_spans, reported_bytes = True, source.bytes_read
        elif len(flaws) < MAX_PROBLEMS_PER_FILE:
            flaws.append(item)
        else:
            unlisted += 1
    rest = source.bytes_read - reported_bytes
    is_other = all(flaw.foreign for flaw in flaws) or Path(name).suffix.lower() not in _TRACE_SUFFIXES
    if in_folder and is_other and not has_spans:
        yield FileBatch(bytes_read=rest, skipped=[name])
        return
    if unlisted:
        flaws.append(Flaw(None, f"and {unlisted:,} more problems"))
    if not has_spans and not flaws:
        flaws.append(Flaw(None, "it holds no spans" if source.head else "it is empty"))
    if flaws or rest:
        yield FileBatch(problems=[Problem(name, flaw.place, flaw.cause) for flaw in flaws], bytes_read=rest)
