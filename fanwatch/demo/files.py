"""The sample trace files, moved to recent times."""

from collections.abc import Iterator
from pathlib import Path

import msgspec
import polars as pl

from fanwatch.demo.history import HOUR_NS
from ingest.files import read_all

_PACKAGE = Path(__file__).parent.parent
# A wheel carries the folder inside the package; a checkout has it at the top.
_FOLDERS = (_PACKAGE / "sample_traces", _PACKAGE.parent / "sample_traces")


def sample_files() -> list[Path]:
    folder = next(folder for folder in _FOLDERS if folder.is_dir())
    return sorted(file for file in folder.iterdir() if file.is_file() and file.suffix != ".md")


def recent_sample_spans(now_ns: int) -> Iterator[pl.DataFrame]:
    """The files end five hours apart."""
    for position, file in enumerate(sample_files(), start=1):
        spans = read_all([file]).spans
        if not spans.is_empty():
            yield _shifted(spans, now_ns - position * 5 * HOUR_NS - spans.select(pl.max("end_ns")).item())


def _shifted(spans: pl.DataFrame, by_ns: int) -> pl.DataFrame:
    def shift_events(text: str) -> str:
        events = [event | {"time_ns": event["time_ns"] + by_ns} for event in msgspec.json.decode(text)]
        return msgspec.json.encode(events).decode()

    events = pl.Series([text and shift_events(text) for text in spans["events"]], dtype=pl.String)
    return spans.with_columns(pl.col("start_ns", "end_ns") + by_ns, events=events)
