"""What a decoder returns, and the one check of ids and times that every format goes through."""

from dataclasses import dataclass, field

import polars as pl

from fanout.frame import SPAN_SCHEMA
from ingest.errors import RefusedError

# SPAN_SCHEMA before the check: ids are hex text of any length, and numbers are as wide as the wire allows.
UNCHECKED_SCHEMA = pl.Schema(
    {
        "request": pl.UInt32(),  # which of the decoded bodies held the span
        "fault": pl.String(),  # null, or why the decoder could not read the span
        **SPAN_SCHEMA,
        "span_id": pl.String(),
        "parent_id": pl.String(),
        "kind": pl.Int32(),
        "start_ns": pl.UInt64(),
        "end_ns": pl.UInt64(),
        "status": pl.Int32(),
    }
)


@dataclass(frozen=True)
class Rejection:
    """Spans of one request that were left out for one reason. A request refused whole has no count."""

    service: str | None
    reason: str
    count: int
    request: int = 0

    def __str__(self) -> str:
        return f"{self.count:,} span{'' if self.count == 1 else 's'} rejected: {self.reason}"


@dataclass(frozen=True)
class Decoded:
    spans: pl.DataFrame = field(default_factory=SPAN_SCHEMA.to_frame)
    rejections: list[Rejection] = field(default_factory=list)
    malformed: dict[int, RefusedError] = field(default_factory=dict)  # by position among the bodies


def _is_id(column: str, digits: int) -> pl.Expr:
    return pl.col(column).str.contains(f"^[0-9a-f]{{{digits}}}$")


def _known(column: str, highest: int) -> pl.Expr:
    return pl.when(pl.col(column).is_between(0, highest)).then(column).otherwise(0).cast(pl.UInt8)


_FAULTS = {
    "the trace id is not 16 bytes (32 hex digits)": ~_is_id("trace_id", 32),
    "the trace id is all zeros": pl.col("trace_id") == "0" * 32,
    "the span id is not 8 bytes (16 hex digits)": ~_is_id("span_id", 16),
    "the span id is all zeros": pl.col("span_id") == "0" * 16,
    "the parent span id is not 8 bytes (16 hex digits)": ~_is_id("parent_id", 16) & (pl.col("parent_id") != ""),
    "a time is after the year 2262": pl.max_horizontal("start_ns", "end_ns") >= 2**63,
}
_FAULT = pl.coalesce("fault", *(pl.when(failed).then(pl.lit(reason)) for reason, failed in _FAULTS.items()))
_TYPED = [
    pl.col("span_id", "parent_id").str.to_integer(base=16, dtype=pl.UInt64, strict=False).fill_null(0),
    pl.col("start_ns", "end_ns").cast(pl.Int64, strict=False),
    _known("kind", 5),
    _known("status", 2),
]


def check(unchecked: pl.DataFrame, malformed: dict[int, RefusedError]) -> Decoded:
    """Split an UNCHECKED_SCHEMA frame into the spans to keep and the reasons for the rest."""
    spans = unchecked.with_columns(_FAULT, *_TYPED)
    rejections = []
    if spans["fault"].count():
        service = pl.col("resource").str.json_path_match("$['service.name']")
        groups = spans.drop_nulls("fault").group_by("resource", "fault", "request", maintain_order=True).len()
        rejections = [Rejection(*row) for row in groups.select(service, "fault", "len", "request").iter_rows()]
        spans = spans.filter(pl.col("fault").is_null())
    return Decoded(spans[SPAN_SCHEMA.names()], rejections, malformed)
