"""Streams of frames."""

from collections.abc import Iterable, Iterator

import polars as pl


def gathered(frames: Iterable[pl.DataFrame], least_bytes: int) -> Iterator[pl.DataFrame]:
    """The same rows in fewer frames, each but the last of at least this size."""
    held, size = [], 0.0
    for frame in frames:
        held.append(frame)
        if (size := size + frame.estimated_size()) >= least_bytes:
            yield pl.concat(held, rechunk=True)
            held, size = [], 0
    if held:
        yield pl.concat(held, rechunk=True)
