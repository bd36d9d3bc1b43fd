"""OTLP JSON to spans, with Tempo's spellings of it: `batches`, base64 ids, enum names."""

import base64
import codecs
import re
from collections.abc import Iterator, Sequence
from typing import Annotated, Any

import msgspec
import polars as pl

from ingest import bulk, fields
from ingest.decoded import UNCHECKED_SCHEMA, Decoded, check
from ingest.errors import MalformedError, RefusedError
from ingest.fields import BadSpanError
from ingest.json_text import mend

KINDS = {"INTERNAL": 1, "SERVER": 2, "CLIENT": 3, "PRODUCER": 4, "CONSUMER": 5}
STATUSES = {"OK": 1, "ERROR": 2}

Row = tuple[Any, ...]  # in UNCHECKED_SCHEMA's order, without `request`
_Count = Annotated[int, msgspec.Meta(ge=0, lt=2**32)] | None
_Time = Annotated[int, msgspec.Meta(ge=0)] | None
_Enum = Annotated[int, msgspec.Meta(ge=-(2**31), lt=2**31)] | str | None
_SNAKE_CASE_KEY = re.compile(rb'"[a-z]+(?:_[a-z]+)+"(?=\s*:)')


class _Message(msgspec.Struct, rename="camel", gc=False):
    """Any field may be absent or null."""


class _Array(_Message):
    values: "list[_Value | None] | None" = None


class _Map(_Message):
    values: "list[_Pair] | None" = None


class _Value(_Message):
    string_value: str | None = None
    int_value: int | float | None = None
    bool_value: bool | None = None
    double_value: float | None = None
    array_value: _Array | None = None
    kvlist_value: _Map | None = None
    bytes_value: str | None = None


class _Pair(_Message):
    key: str | None = None
    value: _Value | None = None


class _Attributed(_Message):
    attributes: list[_Pair] | None = None
    dropped_attributes_count: _Count = None


class _Event(_Attributed):
    name: str | None = None
    time_unix_nano: _Time = None


class _Link(_Attributed):
    trace_id: str | None = None
    span_id: str | None = None
    trace_state: str | None = None
    flags: _Count = None


class _Status(_Message):
    code: _Enum = None
    message: str | None = None


class _Span(_Link):
    parent_span_id: str | None = None
    name: str | None = None
    kind: _Enum = None
    start_time_unix_nano: _Time = None
    end_time_unix_nano: _Time = None
    events: list[_Event] | None = None
    dropped_events_count: _Count = None
    links: list[_Link] | None = None
    dropped_links_count: _Count = None
    status: _Status | None = None


class _Scope(_Attributed):
    name: str | None = None
    version: str | None = None


class _ScopeSpans(_Message):
    scope: _Scope | None = None
    instrumentation_library: _Scope | None = None
    spans: list[msgspec.Raw] | None = None  # parsed one by one, so that a bad span fails alone
    schema_url: str | None = None


class _ResourceSpans(_Message):
    resource: _Attributed | None = None
    scope_spans: list[_ScopeSpans] | None = None
    instrumentation_library_spans: list[_ScopeSpans] | None = None
    schema_url: str | None = None


class _Request(_Message):
    resource_spans: list[_ResourceSpans] | None = None
    batches: list[_ResourceSpans] | None = None
    trace: "_Request | None" = None  # Tempo's second API
    result: "_Request | None" = None  # Jaeger's third
    in_snake_case: list[msgspec.Raw] | None = msgspec.field(name="resource_spans", default=None)


# Not strict: 64-bit integers, and "NaN", come as strings.
_parse_request = msgspec.json.Decoder(_Request, strict=False).decode
_parse_span = msgspec.json.Decoder(_Span, strict=False).decode


def decode(bodies: Sequence[bytes]) -> Decoded:
    """Decode many JSON requests at once. One that is malformed fails alone."""
    malformed: dict[int, RefusedError] = {}
    numbered: list[Row] = []
    for position, body in enumerate(bodies):
        try:
            numbered += [(position, *row) for row in _limited_rows(body)]
        except RefusedError as error:
            malformed[position] = error
    return to_decoded(numbered, malformed)


def _limited_rows(body: bytes) -> Iterator[Row]:
    bulk.check_json(body)
    scopes = _scopes(mend(body.removeprefix(codecs.BOM_UTF8)) or b"{}")
    bulk.check_spans(sum(len(scope_spans.spans or ()) for _, scope_spans in scopes))
    repeated_bytes = 0
    for scope in scopes:
        for row in _scope_rows(*scope):
            repeated_bytes += origin_size(row)
            bulk.check_repeated(repeated_bytes)
            yield row


def content_size(row: Row) -> int:
    attributes, events, links = row[-6:-3]
    return len(attributes) + len(events or "") + len(links or "")


def origin_size(row: Row) -> int:
    resource, scope, extra = row[-3:]
    return len(resource) + len(scope) + len(extra or "")


def to_decoded(numbered: list[Row], malformed: dict[int, RefusedError]) -> Decoded:
    if not numbered:
        return Decoded(malformed=malformed)
    return check(pl.DataFrame(list(zip(*numbered, strict=True)), UNCHECKED_SCHEMA, orient="col"), malformed)


def rows(text: bytes) -> Iterator[Row]:
    """The spans of one request, however many."""
    for scope in _scopes(text):
        yield from _scope_rows(*scope)


def _scopes(text: bytes) -> list[tuple[_ResourceSpans, _ScopeSpans]]:
    try:
        request = _parse_request(text)
        if request.in_snake_case:  # against the specification, but the Collector takes it
            request = _parse_request(_SNAKE_CASE_KEY.sub(_camel_case, text))
    except msgspec.DecodeError as error:
        raise MalformedError(f"not an OTLP JSON trace request: {error}") from None
    except RecursionError:
        raise MalformedError("not an OTLP JSON trace request: it is nested too deeply") from None
    request = request.trace or request.result or request
    return [
        (group, scope_spans)
        for group in request.resource_spans or request.batches or ()
        for scope_spans in group.scope_spans or group.instrumentation_library_spans or ()
        if scope_spans.spans
    ]


def _camel_case(key: re.Match[bytes]) -> bytes:
    first, *others = key[0].split(b"_")
    return first + b"".join(word.capitalize() for word in others)


def faulty_row(reason: str, resource: str = "{}") -> Row:
    return (reason, "", "", "", "", 0, 0, 0, 0, "", 0, "{}", None, None, resource, "{}", None)


def _scope_rows(group: _ResourceSpans, scope_spans: _ScopeSpans) -> Iterator[Row]:
    resource = group.resource or _Attributed()
    scope = scope_spans.scope or scope_spans.instrumentation_library or _Scope()
    try:
        resource_json = fields.dumps(_attributes(resource.attributes))
        scope_json = fields.scope(scope.name, scope.version, _attributes(scope.attributes))
    except BadSpanError as error:
        yield from [faulty_row(f"in its resource or scope, {error}")] * len(scope_spans.spans or ())
        return
    extra = fields.origin_extra(
        group.schema_url, resource.dropped_attributes_count, scope_spans.schema_url, scope.dropped_attributes_count
    )
    for raw in scope_spans.spans or ():
        try:
            yield _row(_parse_span(raw), resource_json, scope_json, extra)
        except (BadSpanError, msgspec.DecodeError) as error:
            yield faulty_row(str(error), resource_json)
        except RecursionError:
            yield faulty_row(fields.TOO_DEEP, resource_json)


def _row(span: _Span, resource: str, scope: str, origin_extra: dict[str, object]) -> Row:
    status = span.status or _Status()
    dropped = span.dropped_attributes_count, span.dropped_events_count, span.dropped_links_count
    return (
        None,
        _hex(span.trace_id),
        _hex(span.span_id),
        _hex(span.parent_span_id),
        span.name or "",
        _enum(span.kind, KINDS),
        fields.time(span.start_time_unix_nano),
        fields.time(span.end_time_unix_nano),
        _enum(status.code, STATUSES),
        status.message or "",
        span.flags or 0,
        fields.dumps(_attributes(span.attributes)),
        fields.array([*map(_event, span.events)]) if span.events else None,
        fields.array([*map(_link, span.links)]) if span.links else None,
        resource,
        scope,
        fields.extra(origin_extra, span.trace_state, *dropped),
    )


def _event(event: _Event) -> object:
    time_ns = fields.time(event.time_unix_nano)
    return fields.event(event.name or "", time_ns, _attributes(event.attributes), event.dropped_attributes_count)


def _link(link: _Link) -> object:
    ids = _hex(link.trace_id), _hex(link.span_id)
    return fields.link(*ids, _attributes(link.attributes), link.trace_state, link.flags, link.dropped_attributes_count)


def _hex(identifier: str | None) -> str:
    if not identifier:
        return ""
    return _bytes(identifier).hex() if identifier[-1] == "=" else identifier.lower()


def _bytes(text: str) -> bytes:
    try:
        return base64.urlsafe_b64decode(text + "==")
    except ValueError:
        raise BadSpanError("an id or a bytes value is not valid base64") from None


def _enum(value: int | str | None, names: dict[str, int]) -> int:
    if isinstance(value, str):
        return int(value) if value in tuple("012345") else names.get(value.upper().rpartition("_")[2], 0)
    return value or 0


def _attributes(pairs: Sequence[_Pair] | None, depth: int = 0) -> fields.Attributes:
    if not pairs:
        return {}
    fields.check_count(len(pairs))
    return {pair.key or "": _value(pair.value, depth) for pair in pairs}


def _value(value: _Value | None, depth: int) -> object:
    if value is None:
        return None
    if value.string_value is not None:
        return value.string_value
    if value.int_value is not None:
        return fields.integer(value.int_value)
    if value.bool_value is not None:
        return value.bool_value
    if value.double_value is not None:
        return fields.double(value.double_value)
    if value.array_value is not None:
        depth = fields.deeper(depth)
        return [_value(item, depth) for item in value.array_value.values or ()]
    if value.kvlist_value is not None:
        return _attributes(value.kvlist_value.values, fields.deeper(depth))
    return None if value.bytes_value is None else fields.binary(_bytes(value.bytes_value))
