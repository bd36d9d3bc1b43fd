"""Why a whole request is refused, and the status that each transport gives for it."""

from typing import ClassVar

from google.rpc import code_pb2


class RefusedError(Exception):
    """Nothing of the request was stored. The message names the cause."""

    outcome: ClassVar[str]
    http_status: ClassVar[int]
    grpc_code: ClassVar[int]
    retry_after_seconds: ClassVar[int | None] = None


class MalformedError(RefusedError):
    outcome, http_status, grpc_code = "malformed", 400, code_pb2.INVALID_ARGUMENT


class TooLargeError(RefusedError):
    outcome, http_status, grpc_code = "too_large", 413, code_pb2.RESOURCE_EXHAUSTED


class WrongMethodError(RefusedError):
    outcome, http_status, grpc_code = "unsupported", 405, code_pb2.UNIMPLEMENTED


class WrongTypeError(RefusedError):
    outcome, http_status, grpc_code = "unsupported", 415, code_pb2.INVALID_ARGUMENT


class WrongPathError(RefusedError):
    outcome, http_status, grpc_code = "unsupported", 404, code_pb2.UNIMPLEMENTED


class WrongSignalError(RefusedError):
    outcome, http_status, grpc_code = "unsupported", 404, code_pb2.UNIMPLEMENTED

    def __init__(self, signal: str) -> None:
        super().__init__(
            f"fanwatch takes traces only, not {signal}: set OTEL_{signal.upper()}_EXPORTER=none, or send them elsewhere"
        )


class BusyError(RefusedError):
    outcome, http_status, grpc_code = "busy", 503, code_pb2.UNAVAILABLE
    retry_after_seconds = 1


class UnfinishedError(RefusedError):
    outcome, http_status, grpc_code = "unfinished", 503, code_pb2.UNAVAILABLE
    retry_after_seconds = 1


class StoreFailedError(BusyError):
    outcome = "store_failed"
