"""OTLP over gRPC."""

import asyncio
import errno
from collections.abc import AsyncIterator, Callable, Mapping
from dataclasses import dataclass
from functools import partial

import grpc

from ingest import protobuf, replies
from ingest.errors import MalformedError, RefusedError, WrongSignalError
from ingest.receiver import UPLOAD_SECONDS, Receiver

Authorise = Callable[[Mapping[str, str]], str | None]  # from a call's metadata, why it is refused, if it is

_SERVICES = {"traces": "trace.v1.TraceService", "logs": "logs.v1.LogsService", "metrics": "metrics.v1.MetricsService"}
_STATUS_CODES = {code.value[0]: code for code in grpc.StatusCode}
_DRAIN_SECONDS = 10


@dataclass(frozen=True)
class GrpcServer:
    port: int
    _server: grpc.aio.Server

    async def stop(self) -> None:
        """Take no new calls, and let those under way finish."""
        await self._server.stop(_DRAIN_SECONDS)


async def start_grpc(receiver: Receiver, host: str, port: int, authorise: Authorise = lambda _: None) -> GrpcServer:
    options = [
        ("grpc.max_receive_message_length", receiver.settings.max_request_bytes),
        ("grpc.so_reuseport", 0),  # or a second server would silently take half of the spans
    ]
    # Declared as a stream, which is the same on the wire, so that a call can be refused before its message is read.
    handlers = [
        grpc.method_handlers_generic_handler(
            f"opentelemetry.proto.collector.{service}",
            {"Export": grpc.stream_unary_rpc_method_handler(partial(_export, receiver, authorise, signal))},
        )
        for signal, service in _SERVICES.items()
    ]
    server = grpc.aio.server(handlers=handlers, options=options)
    address = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
    try:
        bound_port = server.add_insecure_port(address)
    except RuntimeError:
        message = f"cannot listen for gRPC on {address}: stop the program that uses it, or choose another --grpc-port"
        raise OSError(errno.EADDRINUSE, message) from None
    await server.start()
    return GrpcServer(bound_port, server)


async def _export(
    receiver: Receiver,
    authorise: Authorise,
    signal: str,
    messages: AsyncIterator[bytes],
    context: grpc.aio.ServicerContext[bytes, bytes],
) -> bytes:
    metadata = {key: value for key, value in context.invocation_metadata() or () if isinstance(value, str)}
    if reason := authorise(metadata):
        await context.abort(grpc.StatusCode.UNAUTHENTICATED, reason)
    try:
        if signal != "traces":
            raise WrongSignalError(signal)
        with receiver.admit(protobuf.decode) as admitted:
            async with asyncio.timeout(UPLOAD_SECONDS):
                message = await anext(messages, None)
            if message is None:  # gRPC has answered already
                raise MalformedError("a gRPC message could not be read: it was cut short, or over the size limit")
            receiver.feed(admitted, message)
        return replies.success(await asyncio.wrap_future(admitted.answer)).SerializeToString()
    except RefusedError as error:
        receiver.note_refusal(error)
        status = replies.failure(error)
        retry_info = [("google.rpc.retryinfo-bin", detail.value) for detail in status.details]  # for Python's exporter
        trailers = (("grpc-status-details-bin", status.SerializeToString()), *retry_info)
        await context.abort(_STATUS_CODES[error.grpc_code], str(error), trailers)
