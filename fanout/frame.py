"""The record: spans as they were sent, one row each. Decoders make this frame and the store keeps it.

Attribute objects are plain JSON with their types kept: a double always has a fraction or an exponent, and what JSON
cannot hold is `{"$bytes": BASE64}` or `{"$double": "NaN" | "Infinity" | "-Infinity"}`. All text is valid UTF-8.
"""

import polars as pl

SPAN_SCHEMA = pl.Schema(
    {
        "trace_id": pl.String(),  # 32 lower-case hex digits
        "span_id": pl.UInt64(),  # the 8 bytes, big-endian
        "parent_id": pl.UInt64(),  # 0 for a root
        "name": pl.String(),
        "kind": pl.UInt8(),
        "start_ns": pl.Int64(),
        "end_ns": pl.Int64(),
        "status": pl.UInt8(),  # 0 unset, 1 OK, 2 ERROR
        "status_message": pl.String(),
        "flags": pl.UInt32(),
        "attributes": pl.String(),  # {key: value}
        "events": pl.String(),  # null, or [{name, time_ns, attributes, ...}]
        "links": pl.String(),  # null, or [{trace_id, span_id, attributes, ...}] with hex ids
        "resource": pl.String(),  # {key: value}
        "scope": pl.String(),  # {name, version, attributes}, empty ones left out
        "extra": pl.String(),  # null, or an object: trace state, schema URLs, dropped counts
    }
)


def latest_copies(spans: pl.DataFrame) -> pl.DataFrame:
    """One row per span. Of several contents under one id the later end wins, then a fixed tie-break."""
    repeated = pl.struct("trace_id", "span_id").is_duplicated()
    is_repeated = spans.select(repeated).to_series()
    if not is_repeated.any():
        return spans
    content = [name for name in SPAN_SCHEMA if name in spans.columns]
    copies = spans.filter(is_repeated).sort("end_ns", pl.col("attributes").str.len_bytes(), *content)
    return pl.concat([spans.filter(~is_repeated), copies.unique(["trace_id", "span_id"], keep="last")])
