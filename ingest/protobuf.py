"""OTLP protobuf to spans, in columns: Python sees only the distinct events, links and nested values of a batch."""

from collections.abc import Callable, Sequence
from typing import Any

import msgspec
import polars as pl
import ptars
import pyarrow as pa
from google.protobuf.message import DecodeError

from ingest import bulk, fields, wire
from ingest.decoded import UNCHECKED_SCHEMA, Decoded, check
from ingest.errors import MalformedError, RefusedError, TooLargeError
from ingest.fields import BadSpanError

_SPAN_LISTS, _PAIRS = (
    ptars.HandlerPool([message.DESCRIPTOR.file]).get_for_message(message.DESCRIPTOR)
    for message in (wire.SpanList, wire.KeyValue)
)
_ORIGIN = ("request", "fault", "resource", "scope", "extra")
_EXTRA_PARTS = ("extra", "trace_state", "dropped_attributes", "dropped_events", "dropped_links")
_NULL = pl.lit(None, pl.String)

Origin = tuple[str | None, ...]  # fault, resource, scope and extra: what the spans of one scope share
Faults = dict[int, str]  # why an item could not be read, by its position


def decode(bodies: Sequence[bytes]) -> Decoded:
    """Decode many `ExportTraceServiceRequest`s at once. One that is malformed fails alone."""
    malformed: dict[int, RefusedError] = {}
    known_origins: dict[tuple[bytes, ...], Origin] = {}
    origins, span_lists = [], []
    for position, body in enumerate(bodies):
        try:
            for origin, span_list in _span_lists(body, known_origins):
                origins.append((position, *origin))
                span_lists.append(span_list)
        except DecodeError:
            malformed[position] = MalformedError("not an OTLP trace request: the protobuf is corrupt or cut short")
        except TooLargeError as error:
            malformed[position] = error
    if not span_lists:
        return Decoded(malformed=malformed)
    lists = _SPAN_LISTS.list_to_record_batch(span_lists).column("spans")
    list_of_span = lists.value_parent_indices()
    origin_columns = [
        _take(pl.Series(values, dtype=UNCHECKED_SCHEMA[name]), list_of_span).alias(name)
        for name, values in zip(_ORIGIN, zip(*origins, strict=True), strict=True)
    ]
    return check(_columns(lists.values, origin_columns), malformed)


def _span_lists(body: bytes, known_origins: dict[tuple[bytes, ...], Origin]) -> list[tuple[Origin, bytes]]:
    bulk.check_protobuf(body)
    request = wire.Request.FromString(body)
    request.DiscardUnknownFields()  # ptars panics on bad input, so it gets only what a strict parser has written
    span_lists, repeated_bytes = [], 0
    for resource_spans in request.resource_spans:
        resource = resource_spans.resource.SerializeToString(), resource_spans.schema_url
        for scope_spans in resource_spans.scope_spans:
            if scope_spans.spans:
                key = (*resource, scope_spans.scope.SerializeToString(), scope_spans.schema_url)
                repeated_bytes += sum(map(len, key)) * len(scope_spans.spans)
                bulk.check_repeated(repeated_bytes)
                if key not in known_origins:
                    known_origins[key] = _origin(resource_spans, scope_spans)
                span_lists.append((known_origins[key], scope_spans.SerializeToString()))
    return span_lists


def _origin(resource_spans: Any, scope_spans: Any) -> Origin:
    resource, scope = resource_spans.resource, scope_spans.scope
    extra = fields.origin_extra(
        _text(resource_spans.schema_url), resource.dropped, _text(scope_spans.schema_url), scope.dropped
    )
    try:
        scope_json = fields.scope(_text(scope.name), _text(scope.version), _attributes(scope.attributes))
        return None, fields.dumps(_attributes(resource.attributes)), scope_json, fields.dumps(extra)
    except BadSpanError as error:
        return f"in its resource or scope, {error}", "{}", "{}", "{}"


def _columns(spans: pa.StructArray, origins: list[pl.Series]) -> pl.DataFrame:
    frame = pl.Series(spans).struct.unnest().hstack(origins)
    attributes, attribute_fault = _attribute_objects(spans.field("attributes"))
    events, event_fault = _arrays(spans.field("events"), _event)
    links, link_fault = _arrays(spans.field("links"), _link)
    status = frame["status"].struct.unnest()
    counts = pl.col("attributes", "events", "links").list.len()
    too_many = pl.when(pl.max_horizontal(counts) > fields.MAX_ATTRIBUTES).then(pl.lit(fields.TOO_MANY))
    return frame.with_columns(
        pl.col("trace_id", "span_id", "parent_id").bin.encode("hex"),
        fault=pl.coalesce("fault", too_many, attribute_fault, event_fault, link_fault),
        name=_texts(frame["name"]),
        status=status["code"],
        status_message=pl.lit(_texts(status["message"])).fill_null(""),
        attributes=attributes,
        events=events,
        links=links,
        extra=_extras(frame),
    )


def _take(values: pl.Series, positions: pa.Array) -> pl.Series:
    """Arrow's gather starts several times faster than Polars', which counts in small batches."""
    return pl.Series(values.to_arrow().take(positions))


def _texts(column: pl.Series) -> pl.Series:
    try:
        return column.cast(pl.String)
    except pl.exceptions.ComputeError:  # Polars has no lossy cast
        return pl.Series(column.name, [None if raw is None else _text(raw) for raw in column.to_list()], pl.String)


def _extras(frame: pl.DataFrame) -> pl.Series:
    def extra(origin: str, trace_state: bytes, *dropped: int) -> str | None:
        return fields.extra(msgspec.json.decode(origin), _text(trace_state), *dropped)

    rows = list(zip(*(frame[name].to_list() for name in _EXTRA_PARTS), strict=True))
    known = {row: extra(*row) for row in set(rows)}
    return pl.Series(list(map(known.__getitem__, rows)), dtype=pl.String)


def _arrays(lists: pa.ListArray, convert: Callable[[bytes], object]) -> tuple[pl.Expr, pl.Expr]:
    """For each span: its events or links as JSON (null if it has none), and why one could not be read."""
    if not len(lists.values):
        return _NULL, _NULL
    items = lists.values.dictionary_encode()
    texts, faults = _convert_each(items.dictionary.to_pylist(), convert)
    joined = _per_span(lists, items, texts).list.join(",")
    return pl.when(joined != "").then("[" + pl.lit(joined) + "]"), _fault_per_span(lists, items, faults)


def _attribute_objects(lists: pa.ListArray) -> tuple[pl.Expr, pl.Expr]:
    """For each span: its attributes as JSON, and why one could not be read."""
    if not len(lists.values):
        return pl.lit("{}"), _NULL
    items = lists.values.dictionary_encode()
    pairs = _PAIRS.array_to_record_batch(items.dictionary)
    keys, values = pairs.column("key").dictionary_encode(), pairs.column("value")
    key_names = pl.Series([fields.dumps(_text(key)) + ":" for key in keys.dictionary.to_pylist()])
    parts = pl.DataFrame(
        {
            "key": _take(key_names, keys.indices),
            "text": _texts(pl.Series(values.field("text"))),
            "integer": pl.Series(values.field("integer")),
        }
    )
    quoted = pl.struct("text").struct.json_encode().str.strip_prefix('{"text":').str.strip_suffix("}")
    value = pl.when(pl.col("text").is_not_null()).then(quoted).otherwise(pl.col("integer").cast(pl.String))
    members = parts.select(pl.concat_str("key", value)).to_series()

    # Text and integers are what varies from span to span. The other types are few, or need Python's recursion.
    others = members.is_null().arg_true()
    texts, faults = _convert_each(items.dictionary.take(others.to_arrow()).to_pylist(), _single_attribute)
    members.scatter(others, [text[1:-1] for text in texts.to_list()])
    joined = _per_span(lists, items, members).list.join(",")
    joined = _last_key_wins(joined, lists.value_parent_indices(), _take(parts["key"].hash(), items.indices))
    faults = {others[position]: reason for position, reason in faults.items()}
    return "{" + pl.lit(joined) + "}", _fault_per_span(lists, items, faults)


def _last_key_wins(joined: pl.Series, spans: pa.Array, key_hashes: pl.Series) -> pl.Series:
    span_of_item = pl.Series(spans)
    pairs = key_hashes + span_of_item.reinterpret(signed=False)
    if pairs.n_unique() == len(pairs):
        return joined
    repeating = span_of_item.filter(pairs.is_duplicated()).unique()
    objects = (msgspec.json.decode(f"{{{text}}}") for text in joined[repeating].to_list())
    return joined.scatter(repeating, [fields.dumps(attributes)[1:-1] for attributes in objects])


def _convert_each(items: list[bytes], convert: Callable[[bytes], object]) -> tuple[pl.Series, Faults]:
    texts, faults = [], {}
    for position, raw in enumerate(items):
        try:
            texts.append(fields.dumps(convert(raw)))
        except BadSpanError as error:
            texts.append('{"":null}')
            faults[position] = str(error)
    return pl.Series(texts, dtype=pl.String), faults


def _per_span(lists: pa.ListArray, items: pa.DictionaryArray, distinct: pl.Series) -> pl.Series:
    """`lists`, with each item replaced by what was made of it."""
    values = distinct.to_arrow().take(items.indices)
    return pl.Series(pa.ListArray.from_arrays(lists.offsets, values))


def _fault_per_span(lists: pa.ListArray, items: pa.DictionaryArray, faults: Faults) -> pl.Expr:
    if not faults:
        return _NULL
    reasons = pl.Series(list(map(faults.get, range(len(items.dictionary)))), dtype=pl.String)
    return pl.lit(_per_span(lists, items, reasons)).list.drop_nulls().list.first()


def _text(raw: bytes) -> str:
    return raw.decode(errors="replace")


def _single_attribute(raw: bytes) -> object:
    return _attributes([wire.KeyValue.FromString(raw)])


def _event(raw: bytes) -> object:
    event = wire.Event.FromString(raw)
    return fields.event(_text(event.name), event.time_ns, _attributes(event.attributes), event.dropped)


def _link(raw: bytes) -> object:
    link = wire.Link.FromString(raw)
    ids = link.trace_id.hex(), link.span_id.hex()
    return fields.link(*ids, _attributes(link.attributes), _text(link.trace_state), link.flags, link.dropped)


def _attributes(pairs: Sequence[Any], depth: int = 0) -> fields.Attributes:
    fields.check_count(len(pairs))
    try:
        return {_text(pair.key): _value(pair.value, depth) for pair in pairs}
    except DecodeError:
        raise BadSpanError("a nested attribute is not valid protobuf") from None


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
            depth = fields.deeper(depth)
            return [_value(item, depth) for item in wire.Array.FromString(value.array).values]
        case "map":
            return _attributes(wire.Map.FromString(value.map).values, fields.deeper(depth))
        case "binary":
            return fields.binary(value.binary)
    return None
