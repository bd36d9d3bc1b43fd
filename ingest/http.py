"""OTLP over HTTP."""

import asyncio
from functools import partial

from fastapi import APIRouter, Request, Response
from google.protobuf import json_format
from google.protobuf.message import Message
from google.rpc import code_pb2, status_pb2
from starlette.requests import ClientDisconnect

from ingest import otlp_json, protobuf, replies
from ingest.compression import too_large
from ingest.decoded import Rejection
from ingest.errors import (
    RefusedError,
    UnfinishedError,
    WrongMethodError,
    WrongPathError,
    WrongSignalError,
    WrongTypeError,
)
from ingest.receiver import UPLOAD_SECONDS, Decoder, Receiver

PROTOBUF, JSON = "application/x-protobuf", "application/json"
_MISTAKEN_PATHS = ("/", "/v1/traces/", "/v1/traces/v1/traces")  # some exporters add the path and some do not
_DECODERS: dict[str, Decoder] = {PROTOBUF: protobuf.decode, JSON: otlp_json.decode}
_METHODS = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"]
_GRPC_CODES = {401: code_pb2.UNAUTHENTICATED, 403: code_pb2.PERMISSION_DENIED}


def otlp_router(receiver: Receiver) -> APIRouter:
    async def export(signal: str | None, request: Request) -> Response:
        content_type = request.headers.get("content-type")
        try:
            return _reply(content_type, replies.success(await _receive(receiver, signal, request)))
        except RefusedError as error:
            receiver.note_refusal(error)
            response = _reply(content_type, replies.failure(error), error.http_status)
            if error.retry_after_seconds:
                response.headers["Retry-After"] = str(error.retry_after_seconds)
            if isinstance(error, WrongMethodError):
                response.headers["Allow"] = "POST"
            return response

    router = APIRouter()
    for signal in ("traces", "logs", "metrics"):
        router.add_route(f"/v1/{signal}", partial(export, signal), _METHODS, include_in_schema=False)
    for path in _MISTAKEN_PATHS:
        router.add_route(path, partial(export, None), ["POST"], include_in_schema=False)
    return router


def refusal_response(content_type: str | None, http_status: int, message: str) -> Response:
    """An error that an OTLP sender can read, for a request turned away before it reached the receiver."""
    code = _GRPC_CODES.get(http_status, code_pb2.INVALID_ARGUMENT)
    return _reply(content_type, status_pb2.Status(code=code, message=message), http_status)


async def _receive(receiver: Receiver, signal: str | None, request: Request) -> list[Rejection]:
    headers = request.headers
    if signal is None:
        raise WrongPathError(f"traces were sent to {request.url.path}: the exporter's URL must end in one /v1/traces")
    if signal != "traces":
        raise WrongSignalError(signal)
    if request.method != "POST":
        raise WrongMethodError("send traces with POST")
    if (media_type := _media_type(headers.get("content-type"))) not in _DECODERS:
        raise WrongTypeError(f"Content-Type is {media_type[:60]!r}: it must be {PROTOBUF} or {JSON}")
    if int(headers.get("content-length", 0)) > receiver.settings.max_request_bytes:
        raise too_large(receiver.settings.max_request_bytes)
    try:
        with receiver.admit(_DECODERS[media_type], headers.get("content-encoding", "").strip().lower()) as admitted:
            async with asyncio.timeout(UPLOAD_SECONDS):
                async for chunk in request.stream():
                    receiver.feed(admitted, chunk)
    except ClientDisconnect:
        raise UnfinishedError("the sender hung up before the end of the request") from None
    return await asyncio.wrap_future(admitted.answer)


def _media_type(content_type: str | None) -> str:
    return (content_type or "").partition(";")[0].strip().lower()


def _reply(content_type: str | None, message: Message, http_status: int = 200) -> Response:
    if _media_type(content_type) == PROTOBUF:
        return Response(message.SerializeToString(), http_status, media_type=PROTOBUF)
    return Response(json_format.MessageToJson(message, indent=None), http_status, media_type=JSON)
