"""OTLP protobuf to spans. Compiled code reads the spans; Python sees each distinct attribute, name and event once."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import msgspec
import polars as pl
import ptars
import pyarrow as pa
from google.protobuf.message import DecodeError

from ingest import fields, wire
from ingest.decoded import UNCHECKED_SCHEMA, Decoded, check
from ingest.errors import MalformedError, RefusedError
from ingest.fields import BadSpanError

_CORRUPT = "an attribute, event or link is not valid protobuf"
_SPAN_LISTS = ptars.HandlerPool([wire.SpanList.DESCRIPTOR.file]).get_for_message(wire.SpanList.DESCRIPTOR)
_ORIGIN_SCHEMA = {name: UNCHECKED_SCHEMA[name] for name in ("request", "fault", "resource", "scope", "extra")}
_OWN_EXTRA = ("trace_state", "dropped_attributes", "dropped_events", "dropped_links")


def decode(bodies: Sequence[bytes]) -> Decoded:
    """Decode many `ExportTraceServiceRequest`s at once. One that is malformed fails alone."""
    malformed: dict[int, RefusedError] = {}
    origins, span_lists = [], []
    known_origins: dict[tuple[bytes, ...], tuple[str | None, ...]] = {}
    for position, body in enumerate(bodies):
        try:
            request = wire.Request.FromString(body)
        except DecodeError:
            malformed[position] = MalformedError("not an OTLP trace request: the protobuf is corrupt or cut short")
            continue
        request.DiscardUnknownFields()  # ptars is given only what a strict parser has written
        for resource_spans, scope_spans in _scopes(request):
            resource, scope = resource_spans.resource.SerializeToString(), scope_spans.scope.SerializeToString()
            key = (resource, resource_spans.schema_url, scope, scope_spans.schema_url)
            if key not in known_origins:
                known_origins[key] = _origin(resource_spans, scope_spans)
            origins.append((position, *known_origins[key]))
            span_lists.append(scope_spans.SerializeToString())
    if not span_lists:
        return check(UNCHECKED_SCHEMA.to_frame(), malformed)
    lists = _SPAN_LISTS.list_to_record_batch(span_lists).column("spans")
    origin_of_span = pl.Series(lists.value_parent_indices())
    return check(_columns(lists.values, pl.DataFrame(origins, _ORIGIN_SCHEMA, orient="row")[origin_of_span]), malformed)


def _scopes(request: Any) -> Iterator[tuple[Any, Any]]:
    for resource_spans in request.resource_spans:
        for scope_spans in resource_spans.scope_spans:
            if scope_spans.spans:
                yield resource_spans, scope_spans


def _origin(resource_spans: Any, scope_spans: Any) -> tuple[str | None, ...]:
    resource, scope = resource_spans.resource, scope_spans.scope
    extra = fields.origin_extra(
        _text(resource_spans.schema_url), resource.dropped, _text(scope_spans.schema_url), scope.dropped
    )
    try:
        scope_json = fields.scope(_text(scope.name), _text(scope.version), _attributes(scope.attributes))
        return None, fields.dumps(_attributes(resource.attributes)), scope_json, fields.dumps(extra)
    except (BadSpanError, DecodeError) as error:
        return f"in its resource or scope, {_reason(error)}", "{}", "{}", "{}"


def _columns(spans: pa.StructArray, origins: pl.DataFrame) -> pl.DataFrame:
    frame = origins.hstack(pl.Series(spans).struct.unnest().get_columns())
    attributes, attribute_faults = _joined(spans.field("attributes"), _member, keyed=True)
    events, event_faults = _joined(spans.field("events"), _event)
    links, link_faults = _joined(spans.field("links"), _link)
    status = pl.col("status").struct
    return frame.with_columns(
        pl.col("trace_id", "span_id", "parent_id").bin.encode("hex"),
        fault=pl.coalesce("fault", attribute_faults, event_faults, link_faults),
        name=_texts(frame["name"]),
        status=status.field("code").fill_null(0),
        status_message=_texts(frame["status"].struct.field("message")),
        attributes=pl.concat_str(pl.lit("{"), attributes.fill_null(""), pl.lit("}")),
        events=pl.concat_str(pl.lit("["), events, pl.lit("]")),
        links=pl.concat_str(pl.lit("["), links, pl.lit("]")),
        extra=_extras(frame),
    )


def _texts(column: pl.Series) -> pl.Series:
    return pl.Series([_text(raw) if raw else "" for raw in column.to_list()], dtype=pl.String)


def _extras(frame: pl.DataFrame) -> pl.Expr:
    def extra(origin: str, trace_state: bytes, *dropped: int) -> str | None:
        return fields.extra(msgspec.json.decode(origin), _text(trace_state), *dropped)

    rows = list(zip(*(frame[name].to_list() for name in ("extra", *_OWN_EXTRA)), strict=True))
    known = {row: extra(*row) for row in set(rows)}
    return pl.lit(pl.Series(list(map(known.__getitem__, rows)), dtype=pl.String))


def _joined(lists: pa.ListArray, convert: Callable[[bytes], str], keyed: bool = False) -> tuple[pl.Expr, pl.Expr]:
    """For each span: its items as JSON joined by commas (null if it has none), and why one could not be read."""
    nothing = pl.lit(None, pl.String)
    if not len(lists.values):
        return nothing, nothing
    items = lists.values.dictionary_encode()
    texts, faults = [], {}
    for position, raw in enumerate(items.dictionary.to_pylist()):
        try:
            texts.append(convert(raw))
        except (BadSpanError, DecodeError) as error:
            texts.append('"":0')
            faults[position] = _reason(error)

    def per_span(distinct: list[Any]) -> pl.Series:
        values = pl.Series(distinct, dtype=pl.String).to_arrow().take(items.indices)
        return pl.Series(pa.ListArray.from_arrays(lists.offsets, values))

    parts = per_span(texts)
    joined, counts = parts.list.join(","), pl.lit(parts.list.len())
    if keyed:
        joined = _without_repeated_keys(joined, texts, items.indices, lists.value_parent_indices())
    fault = pl.lit(per_span(list(map(faults.get, range(len(texts)))))).list.max() if faults else nothing
    too_many = pl.when(counts > fields.MAX_ATTRIBUTES).then(pl.lit(fields.TOO_MANY))
    return pl.when(counts > 0).then(joined), too_many.otherwise(fault)


def _without_repeated_keys(joined: pl.Series, members: list[str], picks: pa.Array, spans: pa.Array) -> pl.Series:
    key_hashes = pl.Series(members).str.extract(r'^"(?:[^"\\]|\\.)*"', 0).hash()
    pairs = pl.DataFrame({"span": pl.Series(spans), "key": key_hashes.gather(pl.Series(picks))})
    pair = pl.col("key") ^ pl.col("span").cast(pl.UInt64)
    if pairs.select(pair.n_unique()).item() == len(pairs):
        return joined
    repeating = pairs.filter(pair.is_duplicated())["span"].unique()
    objects = (msgspec.json.decode(f"{{{text}}}") for text in joined[repeating])
    return joined.scatter(repeating, [fields.dumps(last_wins)[1:-1] for last_wins in objects])


def _member(raw: bytes) -> str:
    pair = wire.KeyValue.FromString(raw)
    return fields.dumps({_text(pair.key): _value(pair.value, 0)})[1:-1]


def _reason(error: Exception) -> str:
    return str(error) if isinstance(error, BadSpanError) else _CORRUPT


def _text(raw: bytes) -> str:
    return raw.decode(errors="replace")


def _attributes(pairs: Sequence[bytes], depth: int = 0) -> fields.Attributes:
    fields.check_count(len(pairs))
    return {_text(pair.key): _value(pair.value, depth) for pair in map(wire.KeyValue.FromString, pairs)}


def _value(value: Any, depth: int) -> object:
    match value.WhichOneof("kind"):
        case "text":
            return _text(value.text)
        case "integer":
            return value.integer
        case "flag":
            return value.flag
        case "double":
            return fields.double(value.double)
        case "array":
            depth, items = fields.deeper(depth), wire.Values.FromString(value.array).values
            return [_value(wire.AnyValue.FromString(item), depth) for item in items]
        case "map":
            return _attributes(wire.Values.FromString(value.map).values, fields.deeper(depth))
        case "binary":
            return fields.binary(value.binary)
    return None


def _event(raw: bytes) -> str:
    event = wire.Event.FromString(raw)
    return fields.dumps(fields.event(_text(event.name), event.time_ns, _attributes(event.attributes), event.dropped))


def _link(raw: bytes) -> str:
    link = wire.Link.FromString(raw)
    ids = link.trace_id.hex(), link.span_id.hex()
    return fields.dumps(
        fields.link(*ids, _attributes(link.attributes), _text(link.trace_state), link.flags, link.dropped)
    )
