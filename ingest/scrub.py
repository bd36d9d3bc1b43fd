"""What is removed from spans before anything stores or shows them."""

import polars as pl

from ingest.content import drop_content
from ingest.credentials import mask_credentials
from ingest.settings import IngestSettings


def scrub(spans: pl.DataFrame, settings: IngestSettings) -> pl.DataFrame:
    if not settings.keep_content:
        spans = drop_content(spans)
    return mask_credentials(spans) if settings.mask_credentials else spans
