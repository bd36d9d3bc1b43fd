"""Limits on how many pieces a request has. Parsing costs memory by the piece, and a piece can be two bytes long."""

from collections.abc import Iterator
from itertools import islice

from ingest import wire
from ingest.errors import TooLargeError
from ingest.settings import MIB

MAX_SPANS = 250_000
MAX_FIELDS = 16_000_000
MAX_TINY_FIELDS = 4_000_000  # averaging under 3 bytes; real spans average 6
MAX_REPEATED_BYTES = 256 * MIB
_ADVICE = "send smaller batches (OTEL_BSP_MAX_EXPORT_BATCH_SIZE)"
_NOT_SHORT_LENGTHS = bytes(range(0x20, 0x100))


def check_spans(count: int) -> None:
    if count > MAX_SPANS:
        raise TooLargeError(f"the request has more than {MAX_SPANS:,} spans: {_ADVICE}")


def check_repeated(size: int) -> None:
    """`size` is that of the resource and scope, counted once for each span, as they will be stored."""
    if size > MAX_REPEATED_BYTES:
        raise TooLargeError(f"the resource, repeated for each span, is over {MAX_REPEATED_BYTES // MIB} MiB: {_ADVICE}")


def check_json(body: bytes) -> None:
    if len(body) > MAX_TINY_FIELDS:
        _check_fields(body.count(b",") + body.count(b"{"), body)


def check_protobuf(body: bytes) -> None:
    if len(body) > MAX_TINY_FIELDS:
        _check_fields(len(body.translate(None, _NOT_SHORT_LENGTHS)), body)
    if len(body) > 2 * MAX_SPANS:
        check_spans(sum(1 for _ in islice(_spans_and_their_groups(memoryview(body)), MAX_SPANS + 1)))


def _check_fields(estimate: int, body: bytes) -> None:
    limit = MAX_TINY_FIELDS if len(body) < 3 * estimate else MAX_FIELDS
    if estimate > limit:
        raise TooLargeError(f"the request has more than about {limit:,} fields: {_ADVICE}")


def _spans_and_their_groups(message: memoryview, path: tuple[int, ...] = wire.PATH_TO_SPANS) -> Iterator[None]:
    for tag, _, content in wire.walk(message):
        yield
        if tag == path[0] and path[1:]:
            yield from _spans_and_their_groups(content, path[1:])
