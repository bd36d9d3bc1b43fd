import gzip
import socket
import zlib

import pytest
from google.rpc.status_pb2 import Status
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from ingest.compression import zstd
from ingest.settings import MIB
from tests.ingest.samples import as_json, as_protobuf, numbered, request, span
from tests.ingest.test_receiver import hold_up, submit
from tests.servers import wait_for

PROTOBUF, JSON = "application/x-protobuf", "application/json"
BODY = as_protobuf(numbered(1, 2))
UNFINISHED_REQUEST = (
    f"POST /v1/traces HTTP/1.1\r\nContent-Type: {JSON}\r\nContent-Length: 99\r\nHost: x\r\n\r\n{{".encode()
)
COMPRESSORS = {"gzip": gzip.compress, "deflate": zlib.compress, "zstd": zstd.compress}


def cause(reply):
    return (
        reply.json()["message"] if reply.headers["content-type"] == JSON else Status.FromString(reply.content).message
    )


def test_success_is_empty_and_in_the_type_of_the_request(endpoint):
    sent = [(BODY, PROTOBUF), (b"", PROTOBUF), (as_json(numbered(3)), "Application/JSON; charset=utf-8"), (b"{}", JSON)]
    replies = [endpoint.post(*each) for each in sent]
    expected = [(200, PROTOBUF, b"")] * 2 + [(200, JSON, b"{}")] * 2
    assert [(reply.status_code, reply.headers["content-type"], reply.content) for reply in replies] == expected
    assert endpoint.spans["span_id"].to_list() == [1, 2, 3]


def test_partial_success_counts_and_names_the_cause(endpoint):
    reason = "1 span rejected: the span id is all zeros"
    partial = ExportTraceServiceResponse.FromString(endpoint.post(as_protobuf(numbered(0, 1))).content).partial_success
    assert (partial.rejected_spans, partial.error_message) == (1, reason)
    reply = endpoint.post(as_json(numbered(0, 2)), JSON).json()
    assert reply == {"partialSuccess": {"rejectedSpans": "1", "errorMessage": reason}}
    assert endpoint.spans["span_id"].to_list() == [1, 2]
    assert [(rejection.service, rejection.count) for rejection in endpoint.rejections] == [("shop", 1)] * 2


@pytest.mark.parametrize("content_type", [PROTOBUF, JSON])
def test_a_malformed_body_is_400_with_a_status(endpoint, content_type):
    reply = endpoint.post(b"\xff\xff\xff", content_type)
    assert (reply.status_code, reply.headers["content-type"]) == (400, content_type)
    assert "not an OTLP" in cause(reply) == endpoint.rejections[0].reason
    assert endpoint.receiver.stats().requests == {"malformed": 1}


@pytest.mark.parametrize("encoding", COMPRESSORS)
def test_compression(endpoint, encoding):
    compress = COMPRESSORS[encoding]
    assert endpoint.post(compress(BODY), encoding=encoding).status_code == 200
    assert endpoint.post(compress(BODY)[:-3], encoding=encoding).status_code == 400
    assert endpoint.post(BODY, encoding=encoding).status_code == 400
    bomb = endpoint.post(compress(bytes(20 * MIB)), encoding=encoding)
    assert (bomb.status_code, "larger than 1 MiB" in cause(bomb)) == (413, True)
    assert endpoint.spans.height == 2


@pytest.mark.parametrize("encoding", ["gzip", "zstd"])
def test_several_members_in_a_chunked_body(endpoint, encoding):
    members = map(COMPRESSORS[encoding], (BODY[:20], BODY[20:]))
    assert endpoint.post(members, encoding=encoding).status_code == 200
    assert endpoint.spans.height == 2


@pytest.mark.parametrize("as_sent", [bytes, lambda body: iter([body])], ids=["sized", "chunked"])
def test_a_large_body_is_413(endpoint, as_sent):
    assert endpoint.post(as_sent(bytes(3 * MIB))).status_code == 413
    assert endpoint.post(BODY).status_code == 200
    assert endpoint.receiver.stats().queued_bytes == 0


def test_mistakes_get_a_clear_final_answer(endpoint):
    mistakes = [
        (endpoint.post(BODY, "text/plain"), 415, PROTOBUF),
        (endpoint.post(BODY, encoding="br"), 400, "use gzip, deflate, zstd"),
        (endpoint.client.get("/v1/traces"), 405, "POST"),
        (endpoint.post(BODY, path="/"), 404, "must end in one /v1/traces"),
        (endpoint.post(BODY, path="/v1/logs"), 404, "OTEL_LOGS_EXPORTER=none"),
        (endpoint.post(b"{}", JSON, path="/v1/metrics"), 404, "OTEL_METRICS_EXPORTER=none"),
    ]
    for reply, status, advice in mistakes:
        assert (reply.status_code, advice in cause(reply)) == (status, True)
    assert endpoint.frames == endpoint.busy_answers == []


def test_a_full_queue_is_503_and_loses_nothing(endpoint):
    large = as_protobuf(request(span(1, {"text": "x" * (MIB * 2 // 3)})))
    hold_up(endpoint)
    queued = submit(endpoint, large)
    reply = endpoint.post(large)
    assert (reply.status_code, reply.headers["retry-after"], endpoint.busy_answers) == (503, "1", [1])
    endpoint.sink_open.set()
    assert queued.result() == []
    assert endpoint.post(large).status_code == 200
    assert endpoint.spans.height == 3


def test_a_failing_store_is_503_and_recovers(endpoint):
    endpoint.failure = OSError("No space left on device")
    reply = endpoint.post(BODY)
    stats = endpoint.receiver.stats()
    assert (reply.status_code, reply.headers["retry-after"]) == (503, "1")
    assert (stats.healthy, stats.last_error, stats.spans_accepted) == (False, "No space left on device", 0)
    endpoint.failure = None
    assert endpoint.post(BODY).status_code == 200
    assert endpoint.receiver.stats().healthy


def test_a_sender_that_hangs_up_gives_its_room_back(endpoint):
    with socket.create_connection(("127.0.0.1", endpoint.client.base_url.port)) as sender:
        sender.sendall(UNFINISHED_REQUEST)
        wait_for(lambda: endpoint.receiver.stats().queued_bytes)
    wait_for(lambda: endpoint.receiver.stats().requests == {"unfinished": 1})
    assert (endpoint.receiver.stats().queued_bytes, endpoint.frames, endpoint.busy_answers) == (0, [], [])


def test_a_stalled_upload_is_given_up(endpoint, monkeypatch):
    monkeypatch.setattr("ingest.http.UPLOAD_SECONDS", 0)
    with socket.create_connection(("127.0.0.1", endpoint.client.base_url.port)) as sender:
        sender.sendall(UNFINISHED_REQUEST)
        assert sender.recv(100).startswith(b"HTTP/1.1 503")
    assert endpoint.receiver.stats().queued_bytes == 0
