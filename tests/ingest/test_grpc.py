import asyncio

import grpc
import pytest
from google.rpc.error_details_pb2 import RetryInfo
from google.rpc.status_pb2 import Status
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from ingest.grpc import start_grpc
from ingest.settings import MIB
from tests.ingest.samples import as_protobuf, numbered, request, span

BODY = as_protobuf(numbered(1))


def export(endpoint, body, service="trace.v1.TraceService", **options):
    with grpc.insecure_channel(f"127.0.0.1:{endpoint.grpc_port}", [("grpc.enable_http_proxy", 0)]) as channel:
        method = channel.unary_unary(f"/opentelemetry.proto.collector.{service}/Export")
        return ExportTraceServiceResponse.FromString(method(body, timeout=60, **options))


def refusal(*arguments, **options):
    with pytest.raises(grpc.RpcError) as caught:
        export(*arguments, **options)
    return caught.value


def test_success_and_partial_success(endpoint):
    assert not export(endpoint, BODY).HasField("partial_success")
    assert not export(endpoint, b"").HasField("partial_success")
    reply = export(endpoint, as_protobuf(numbered(0, 2)), compression=grpc.Compression.Gzip)
    assert reply.partial_success.rejected_spans == 1
    assert endpoint.spans["span_id"].to_list() == [1, 2]


def test_a_request_above_the_usual_4_mib_is_taken(start_endpoint):
    endpoint = start_endpoint()
    export(endpoint, as_protobuf(request(span(1, {"text": "x" * 5 * MIB}))))
    assert endpoint.spans.height == 1


def test_bad_data_is_an_invalid_argument(endpoint):
    assert refusal(endpoint, b"\xff\xff\xff").code() == grpc.StatusCode.INVALID_ARGUMENT


@pytest.mark.parametrize("compression", [grpc.Compression.NoCompression, grpc.Compression.Gzip])
def test_too_large_is_final(endpoint, compression):
    error = refusal(endpoint, bytes(2 * MIB), compression=compression)
    assert error.code() == grpc.StatusCode.RESOURCE_EXHAUSTED
    assert "google.rpc.retryinfo-bin" not in dict(error.trailing_metadata())


def test_a_failing_store_is_unavailable_with_retry_info(endpoint):
    endpoint.failure = OSError("No space left on device")
    error, retry = refusal(endpoint, BODY), RetryInfo()
    assert error.code() == grpc.StatusCode.UNAVAILABLE
    assert Status.FromString(dict(error.trailing_metadata())["grpc-status-details-bin"]).details[0].Unpack(retry)
    assert retry.retry_delay.seconds == 1


@pytest.mark.parametrize("service", ["logs.v1.LogsService", "metrics.v1.MetricsService"])
def test_other_signals_get_a_clear_final_answer(endpoint, service):
    error = refusal(endpoint, BODY, service)
    assert (error.code(), "traces only" in error.details()) == (grpc.StatusCode.UNIMPLEMENTED, True)


def test_an_unauthorised_call_stores_nothing(endpoint):
    endpoint.refusal = "a token is needed"
    error = refusal(endpoint, BODY)
    assert (error.code(), error.details(), endpoint.frames) == (grpc.StatusCode.UNAUTHENTICATED, endpoint.refusal, [])


def test_a_busy_port_names_the_fix(endpoint):
    second = start_grpc(endpoint.receiver, "127.0.0.1", endpoint.grpc_port)
    with pytest.raises(OSError, match="--grpc-port"):
        asyncio.run(second)
