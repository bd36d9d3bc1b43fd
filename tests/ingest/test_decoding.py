import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fanout.frame import SPAN_SCHEMA
from ingest import bulk, otlp_json, protobuf, wire
from ingest.errors import MalformedError, TooLargeError
from ingest.export import to_otlp_json
from ingest.fields import MAX_ATTRIBUTES, MAX_NESTING
from tests.ingest.samples import (
    START_NS,
    TRACE_ID,
    as_dict,
    as_json,
    as_protobuf,
    full_request,
    numbered,
    pairs,
    request,
    span,
)

ENCODINGS = {"protobuf": (protobuf, as_protobuf), "json": (otlp_json, as_json)}


@pytest.fixture(params=ENCODINGS)
def decode(request):
    module, encode = ENCODINGS[request.param]
    return lambda *items: module.decode([item if isinstance(item, bytes) else encode(item) for item in items])


def json_request(*changes):
    document = as_dict(numbered(*range(1, len(changes) + 1)))
    for item, change in zip(document["resourceSpans"][0]["scopeSpans"][0]["spans"], changes, strict=True):
        item.update(change)
    return json.dumps(document).encode()


def nested(levels):
    return [nested(levels - 1)] if levels else "core"


def test_nothing_that_a_span_carries_is_dropped(decode):
    spans = decode(full_request()).spans
    assert spans.schema == SPAN_SCHEMA
    row = spans.row(0, named=True)
    assert json.loads(row.pop("extra")) == {
        "resource_schema_url": "resource-schema",
        "resource_dropped_attributes_count": 4,
        "scope_schema_url": "scope-schema",
        "scope_dropped_attributes_count": 5,
        "trace_state": "k=v",
        "dropped_attributes_count": 1,
        "dropped_events_count": 2,
        "dropped_links_count": 3,
    }
    assert row == {
        "trace_id": TRACE_ID,
        "span_id": 2**64 - 1,
        "parent_id": 7,
        "name": f"span {2**64 - 1}",
        "kind": 3,
        "start_ns": START_NS,
        "end_ns": START_NS + 1000,
        "status": 2,
        "status_message": "boom",
        "flags": 257,
        "attributes": r'{"text":"a \"b\"\n","count":-9223372036854775808,"ratio":1.0,"on":false,'
        '"raw":{"$bytes":"/w=="},"deep":[{"a":null}]}',
        "events": '[{"name":"e","time_ns":5,"attributes":{"n":1},"dropped_attributes_count":6}]',
        "links": f'[{{"trace_id":"{"01" * 16}","span_id":"{"02" * 8}",'
        '"attributes":{},"trace_state":"x=y","flags":1}]',
        "resource": '{"service.name":"shop"}',
        "scope": '{"name":"library","version":"1.2","attributes":{"s":true}}',
    }


scalars = st.none() | st.text() | st.booleans() | st.integers(-(2**63), 2**63 - 1) | st.floats() | st.binary()
keys = st.sampled_from(["a", "b", "", "$bytes", "$double"]) | st.text()
values = st.recursive(scalars, lambda inner: st.lists(inner) | st.dictionaries(keys, inner), max_leaves=4)
attribute_lists = st.lists(st.tuples(keys, values), max_size=4)
any_spans = st.builds(
    span,
    st.integers(0, 2**64 - 1),
    attribute_lists,
    name=st.text(),
    end_time_unix_nano=st.integers(0, 2**64 - 1),
    status=st.none() | st.fixed_dictionaries({"code": st.integers(-1, 4), "message": st.text()}),
    events=st.lists(st.fixed_dictionaries({"name": st.text(), "attributes": attribute_lists.map(pairs)}), max_size=2),
)


@given(st.lists(st.lists(any_spans, max_size=3).map(lambda spans: request(*spans)), min_size=1, max_size=3))
@settings(max_examples=60, deadline=None, derandomize=True)
def test_protobuf_json_and_export_all_agree(requests):
    from_protobuf = protobuf.decode([*map(as_protobuf, requests)])
    from_json = otlp_json.decode([*map(as_json, requests)])
    assert from_protobuf.spans.rows() == from_json.spans.rows()
    assert from_protobuf.rejections == from_json.rejections
    assert otlp_json.decode([to_otlp_json(from_json.spans)]).spans.rows() == from_json.spans.rows()


def test_the_last_of_a_repeated_key_wins(decode):
    spans = decode(request(span(1, [("a", 1), ("b", 2), ("a", "last")]), span(2, {"a": 1}))).spans
    assert spans["attributes"].to_list() == ['{"a":"last","b":2}', '{"a":1}']


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"trace_id": b"\1" * 8}, "trace id is not 16 bytes"),
        ({"trace_id": bytes(16)}, "trace id is all zeros"),
        ({"span_id": b""}, "span id is not 8 bytes"),
        ({"span_id": bytes(8)}, "span id is all zeros"),
        ({"parent_span_id": b"\1"}, "parent span id"),
        ({"end_time_unix_nano": 2**64 - 1}, "after the year 2262"),
        ({"attributes": {"a": nested(MAX_NESTING + 1)}}, "nested more than 32"),
        ({"events": [{"attributes": pairs({"a": nested(MAX_NESTING + 1)})}]}, "nested more than 32"),
        ({"attributes": [("a", 1)] * (MAX_ATTRIBUTES + 1)}, "more than 20,000"),
        ({"links": [{}] * (MAX_ATTRIBUTES + 1)}, "more than 20,000"),
    ],
)
def test_a_bad_span_is_rejected_alone(decode, fields, cause):
    decoded = decode(numbered(1), request(span(2, {"a": nested(MAX_NESTING)}), span(3, **fields)))
    assert decoded.spans["span_id"].to_list() == [1, 2]
    [rejection] = decoded.rejections
    assert (rejection.request, rejection.service, rejection.count) == (1, "shop", 1)
    assert cause in rejection.reason


def test_a_malformed_request_fails_alone(decode):
    decoded = decode(numbered(1), b"\xff\xff\xff", b"", numbered(2))
    assert decoded.spans["span_id"].to_list() == [1, 2]
    assert list(decoded.malformed) == [1]
    assert isinstance(decoded.malformed[1], MalformedError)


def test_a_parent_of_zeros_is_no_parent(decode):
    assert decode(request(span(1, parent_span_id=bytes(8)), span(2))).spans["parent_id"].to_list() == [0, 0]


@pytest.mark.parametrize("module, encode", ENCODINGS.values())
def test_invalid_utf8_costs_one_character(module, encode):
    body = encode(request(span(1, {"key?": "text?", "list": ["item?"]}, name="name?"), service="shop?"))
    [row] = module.decode([body.replace(b"?", b"\xff")]).spans.select("name", "attributes", "resource").rows()
    assert row == ("name\ufffd", '{"key\ufffd":"text\ufffd","list":["item\ufffd"]}', '{"service.name":"shop\ufffd"}')


@pytest.mark.parametrize(
    ("sent", "kept"),
    [
        ("cut \ud83d", "cut \ufffd"),
        ("\ude00\ud83d😀", "\ufffd\ufffd😀"),
        ("\\ud83d", "\\ud83d"),
        ("\\\ud83d", "\\\ufffd"),
    ],
)
def test_a_lone_surrogate_costs_one_character(sent, kept):
    assert otlp_json.decode([json_request({"name": sent}, {})]).spans["name"].to_list() == [kept, "span 2"]


@pytest.mark.parametrize(
    ("value", "stored"),
    [
        ({"intValue": "9007199254740993"}, "9007199254740993"),
        ({"intValue": 9007199254740993}, "9007199254740993"),
        ({"intValue": 10**20}, "1e20"),
        ({"doubleValue": 3}, "3.0"),
        ({"doubleValue": "NaN"}, '{"$double":"NaN"}'),
        ({"doubleValue": "-Infinity"}, '{"$double":"-Infinity"}'),
        ({"doubleValue": None}, "null"),
        ({"arrayValue": {}}, "[]"),
        ({"bytesValue": "_w"}, '{"$bytes":"/w=="}'),
    ],
)
def test_json_values(value, stored):
    body = json_request({"attributes": [{"key": "a", "value": value}]})
    assert otlp_json.decode([body]).spans["attributes"].item() == f'{{"a":{stored}}}'


def test_json_spellings():
    change = {
        "traceId": TRACE_ID.upper(),
        "parentSpanId": "AAAAAAAAAAc=",
        "startTimeUnixNano": START_NS,
        "kind": "SPAN_KIND_CLIENT",
        "status": {"code": "STATUS_CODE_ERROR"},
        "events": None,
        "fieldOfTheFuture": {"a": 1},
    }
    spans = otlp_json.decode([json_request(change)]).spans
    assert spans.select("trace_id", "parent_id", "start_ns", "kind", "status").row(0) == (TRACE_ID, 7, START_NS, 3, 2)


def test_a_json_span_of_the_wrong_shape_is_rejected_alone():
    decoded = otlp_json.decode([json_request({}, {"name": 5}, {"spanId": "not hex digits!!"})])
    assert decoded.spans["span_id"].to_list() == [1]
    assert ["$.name" in rejection.reason for rejection in decoded.rejections] == [True, False]


def test_json_nested_without_end_is_refused():
    assert "nested too deeply" in str(otlp_json.decode([b'{"a":' + b"[" * 500_000]).malformed[0])


@pytest.mark.parametrize(
    ("module", "body"),
    [
        (protobuf, lambda: wire.with_header(0x0A, wire.with_header(0x12, b"\x12\0" * (bulk.MAX_SPANS + 1)))),
        (protobuf, lambda: bytes(bulk.MAX_TINY_FIELDS + 1)),
        (protobuf, lambda: as_protobuf(request(*map(span, range(1, 301)), service="x" * 2**20))),
        (otlp_json, lambda: b'{"resourceSpans":[{"scopeSpans":[{"spans":[%s0]}]}]}' % (b"0," * bulk.MAX_SPANS)),
        (otlp_json, lambda: b"," * (bulk.MAX_TINY_FIELDS + 1)),
        (otlp_json, lambda: as_json(request(*map(span, range(1, 301)), service="x" * 2**20))),
    ],
)
def test_a_request_that_would_expand_out_of_proportion_is_refused(module, body):
    assert isinstance(module.decode([body()]).malformed[0], TooLargeError)
