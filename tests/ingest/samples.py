"""Small requests and files for the ingest tests."""

import base64
import gzip
import json

from google.protobuf import json_format
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, ArrayValue, KeyValue, KeyValueList
from opentelemetry.proto.trace.v1.trace_pb2 import Span

from ingest.compression import zstd

TRACE_ID = "0af7651916cd43dd8448eb211c80319c"
START_NS = 1_800_000_000_123_456_789


def any_value(value):
    if isinstance(value, list):
        return AnyValue(array_value=ArrayValue(values=map(any_value, value)))
    if isinstance(value, dict):
        return AnyValue(kvlist_value=KeyValueList(values=pairs(value)))
    field = {str: "string_value", bool: "bool_value", int: "int_value", float: "double_value", bytes: "bytes_value"}
    return AnyValue() if value is None else AnyValue(**{field[type(value)]: value})


def pairs(attributes):
    items = attributes.items() if isinstance(attributes, dict) else attributes
    return [KeyValue(key=key, value=any_value(value)) for key, value in items]


def span(number=1, attributes=(), **fields):
    defaults = {
        "trace_id": bytes.fromhex(TRACE_ID),
        "span_id": number.to_bytes(8),
        "name": f"span {number}",
        "start_time_unix_nano": START_NS,
        "end_time_unix_nano": START_NS + 1000,
    }
    return Span(attributes=pairs(attributes), **defaults | fields)


def request(*spans, service="shop"):
    resource = {"attributes": pairs({"service.name": service})}
    return ExportTraceServiceRequest(resource_spans=[{"resource": resource, "scope_spans": [{"spans": spans}]}])


def numbered(*numbers):
    return request(*map(span, numbers))


def full_request():
    """A span with every field that OTLP has."""
    message = request(
        span(
            2**64 - 1,
            {"text": 'a "b"\n', "count": -(2**63), "ratio": 1.0, "on": False, "raw": b"\xff", "deep": [{"a": None}]},
            parent_span_id=(7).to_bytes(8),
            trace_state="k=v",
            flags=257,
            kind=3,
            status={"code": 2, "message": "boom"},
            events=[{"name": "e", "time_unix_nano": 5, "attributes": pairs({"n": 1}), "dropped_attributes_count": 6}],
            links=[{"trace_id": b"\1" * 16, "span_id": b"\2" * 8, "trace_state": "x=y", "flags": 1}],
            dropped_attributes_count=1,
            dropped_events_count=2,
            dropped_links_count=3,
        )
    )
    group = message.resource_spans[0]
    group.schema_url, group.resource.dropped_attributes_count = "resource-schema", 4
    group.scope_spans[0].schema_url = "scope-schema"
    scope = group.scope_spans[0].scope
    scope.name, scope.version, scope.dropped_attributes_count = "library", "1.2", 5
    scope.attributes.extend(pairs({"s": True}))
    return message


def as_protobuf(message):
    return message.SerializeToString()


def as_dict(message):
    def with_hex_ids(item):
        return item | {key: base64.b64decode(item[key]).hex() for key in item.keys() & ids}

    ids = {"traceId", "spanId", "parentSpanId"}
    return json.loads(json_format.MessageToJson(message, use_integers_for_enums=True), object_hook=with_hex_ids)


def as_json(message, **options):
    return json.dumps(as_dict(message), **options).encode()


def framed(*messages):
    return b"".join(len(message).to_bytes(4) + message for message in messages)


def jaeger_trace(*numbers):
    spans = [{"traceID": TRACE_ID, "spanID": f"{number:x}", "processID": "p1", "tags": []} for number in numbers]
    return {"traceID": TRACE_ID, "spans": spans, "processes": {"p1": {"serviceName": "shop", "tags": None}}}


def console_span(number):
    context = {"trace_id": f"0x{TRACE_ID}", "span_id": f"0x{number:016x}", "trace_state": "[]"}
    return {
        "name": "step",
        "context": context,
        "start_time": "2027-01-15T08:00:00.123456Z",
        "attributes": {"tags": ["a"]},
        "events": [{"name": "e", "timestamp": "2027-01-15T08:00:00Z", "attributes": {}}],
        "links": [{"context": context, "attributes": {}}],
        "resource": {"attributes": {"service.name": "shop"}, "schema_url": ""},
    }


def files():
    """Spans 1, 2 and 3 of the service `shop`, in every format and layout."""
    parts = [numbered(1, 2), numbered(3)]
    messages, lines = [as_protobuf(part) for part in parts], [as_json(part) + b"\n" for part in parts]
    whole = ExportTraceServiceRequest.FromString(b"".join(messages))
    groups, pretty = as_dict(whole)["resourceSpans"], as_json(whole, indent=2)
    tempo = json_format.MessageToDict(whole)["resourceSpans"]
    old_tempo = json.dumps({"batches": tempo}).replace("scopeSpans", "instrumentationLibrarySpans")
    return {
        "protobuf": b"".join(messages),
        "json": as_json(whole),
        "pretty": b"\n" + pretty,
        "unindented": as_json(whole, indent=0),
        "windows": pretty.decode().replace("\n", "\r\n").encode("utf-8-sig"),
        "powershell": pretty.decode().encode("utf-16"),
        "other-keys-first": json.dumps({"note": "x", "resourceSpans": groups}).encode(),
        "lines": b"\n".join(lines),
        "lines-with-other-signals": b'{"resourceLogs":[{}]}\n' + b"".join(lines) + b'{"resourceMetrics":[]}\n{}',
        "array": json.dumps([as_dict(part) for part in parts], indent=1).encode(),
        "gzip-members": b"".join(map(gzip.compress, lines)),
        "zstd-frames": b"".join(map(zstd.compress, messages)),
        "collector-proto": framed(*messages),
        "collector-zstd-proto": framed(*map(zstd.compress, messages)),
        "collector-zstd-json": framed(*map(zstd.compress, lines)),
        "collector-native-zstd": zstd.compress(framed(*messages)),
        "snake-case": json_format.MessageToJson(whole, preserving_proto_field_name=True).encode(),
        "tempo": old_tempo.encode(),
        "tempo-v2": json.dumps({"trace": {"resourceSpans": tempo}, "metrics": {"inspectedBytes": "1"}}).encode(),
        "jaeger": json.dumps({"data": [jaeger_trace(1, 2), jaeger_trace(3)], "total": 0, "errors": None}).encode(),
        "jaeger-trace": json.dumps(jaeger_trace(1, 2, 3)).encode(),
        "jaeger-v3": json.dumps({"result": {"resourceSpans": groups}}).encode(),
        "console": "".join(json.dumps(console_span(number), indent=4) + "\n" for number in (1, 2, 3)).encode(),
    }
