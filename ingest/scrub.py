"""What is removed from spans before they are stored."""

import polars as pl

from ingest.settings import IngestSettings


def scrub(spans: pl.DataFrame, settings: IngestSettings) -> pl.DataFrame:
    return spans
