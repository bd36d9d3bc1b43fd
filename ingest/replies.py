"""The messages that OTLP senders expect back."""

from google.protobuf import duration_pb2
from google.rpc import error_details_pb2, status_pb2
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from ingest.decoded import Rejection
from ingest.errors import RefusedError

_MAX_REASONS = 5


def success(rejections: list[Rejection]) -> ExportTraceServiceResponse:
    reply = ExportTraceServiceResponse()
    if rejections:
        reply.partial_success.rejected_spans = sum(rejection.count for rejection in rejections)
        reply.partial_success.error_message = "; ".join(map(str, rejections[:_MAX_REASONS]))
    return reply


def failure(error: RefusedError) -> status_pb2.Status:
    status = status_pb2.Status(code=error.grpc_code, message=str(error))
    if error.retry_after_seconds:
        delay = duration_pb2.Duration(seconds=error.retry_after_seconds)
        status.details.add().Pack(error_details_pb2.RetryInfo(retry_delay=delay))
    return status
