"""What a server says while it runs an operation: any number of steps, then how it ended."""

from msgspec import Struct

ROUTE = "/admin/operations"


class Step(Struct, tag=True):
    name: str
    done: int
    total: int | None


class Done(Struct, tag=True):
    result: bytes  # JSON; as base64 it holds nothing that could be read as the end of a line


class Failed(Struct, tag=True):
    message: str


Message = Step | Done | Failed
