"""OTLP requests as Jaeger's Thrift batches: ids, times and attributes, but not status."""

import json
import struct

from opentelemetry.proto.common.v1.common_pb2 import AnyValue
from opentelemetry.proto.trace.v1.trace_pb2 import Span

from benchmarks.load import Request, spans_in

_BOOL, _DOUBLE, _I32, _I64, _STRING, _STRUCT, _LIST = 2, 4, 8, 10, 11, 12, 15


def batch(body: bytes, service: str) -> bytes:
    process = _field(_STRUCT, 1, _text(1, service) + b"\0")
    return process + _structs(2, [_span(span) for span in spans_in(Request.FromString(body))]) + b"\0"


def _span(span: Span) -> bytes:
    ids = span.trace_id[8:], span.trace_id[:8], span.span_id, span.parent_span_id or bytes(8)
    start, end = span.start_time_unix_nano // 1000, span.end_time_unix_nano // 1000
    fields = [
        *(_field(_I64, number, value) for number, value in enumerate(ids, 1)),
        _text(5, span.name),
        _field(_I32, 7, struct.pack(">i", 1)),
        _field(_I64, 8, struct.pack(">q", start)),
        _field(_I64, 9, struct.pack(">q", end - start)),
        _structs(10, [_tag(pair.key, pair.value) for pair in span.attributes]),
    ]
    return b"".join(fields)


def _tag(key: str, value: AnyValue) -> bytes:
    match value.WhichOneof("value"):
        case "double_value":
            kind, data = 1, _field(_DOUBLE, 4, struct.pack(">d", value.double_value))
        case "bool_value":
            kind, data = 2, _field(_BOOL, 5, bytes([value.bool_value]))
        case "int_value":
            kind, data = 3, _field(_I64, 6, struct.pack(">q", value.int_value))
        case "array_value":
            items = [getattr(item, item.WhichOneof("value")) for item in value.array_value.values]
            kind, data = 0, _text(3, json.dumps(items))
        case _:
            kind, data = 0, _text(3, value.string_value)
    return _text(1, key) + _field(_I32, 2, struct.pack(">i", kind)) + data


def _field(kind: int, number: int, value: bytes) -> bytes:
    return struct.pack(">bh", kind, number) + value


def _text(number: int, text: str) -> bytes:
    return _field(_STRING, number, struct.pack(">i", len(encoded := text.encode())) + encoded)


def _structs(number: int, items: list[bytes]) -> bytes:
    return _field(_LIST, number, struct.pack(">bi", _STRUCT, len(items)) + b"".join(item + b"\0" for item in items))
