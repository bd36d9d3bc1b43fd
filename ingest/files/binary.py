"""Records of binary files: plain protobuf, and the length-prefixed messages of the Collector's file exporter."""

import io
from collections.abc import Iterator
from typing import IO

from google.protobuf.message import DecodeError

from ingest import compression, wire
from ingest.errors import RefusedError
from ingest.files.records import BATCH_BYTES, CUT_SHORT, MAX_RECORD_BYTES, TOO_LONG, Flaw, Record
from ingest.json_text import mend

_RESOURCE_SPANS, _, _SPAN = (tag.to_bytes() for tag in wire.PATH_TO_SPANS)


def is_protobuf(head: bytes) -> bool:
    """The first byte is also a line break, but text never holds the tag of a span."""
    return head.startswith(_RESOURCE_SPANS) and _SPAN in head


def is_framed(head: bytes) -> bool:
    payload = head[4:]
    return head[:1] < b"\x08" and (payload[:1] in (_RESOURCE_SPANS, b"{") or compression.sniff(payload) is not None)


def framed_records(stream: IO[bytes]) -> Iterator[Record | Flaw]:
    offset = 0
    while prefix := stream.read(4):
        place, length = f"offset {offset}", int.from_bytes(prefix)
        if length > MAX_RECORD_BYTES:
            yield Flaw(place, TOO_LONG)
            return
        data = _read(stream, length)
        if len(prefix) < 4 or len(data) < length:
            yield Flaw(place, CUT_SHORT)
            return
        offset += 4 + length
        try:
            data = compression.decompress(data, compression.sniff(data), MAX_RECORD_BYTES // 4)
        except RefusedError as error:
            yield Flaw(place, str(error))
        else:
            yield Record(place, mend(data), True) if data.startswith(b"{") else Record(place, data, False)


def protobuf_records(stream: IO[bytes]) -> Iterator[Record | Flaw]:
    """Requests written one after another are one request, so each `resource_spans` is a record."""
    offset = 0
    while header := stream.read(2):
        place = f"offset {offset}"
        while header[-1] >= 0x80 and len(header) < 6 and (byte := stream.read(1)):
            header += byte
        try:
            length = wire.varint(header, 1)[0]
        except DecodeError:
            length = MAX_RECORD_BYTES + 1
        if not header.startswith(_RESOURCE_SPANS) or length > MAX_RECORD_BYTES:
            yield Flaw(place, "not OTLP protobuf from here on")
            return
        data = _read(stream, length)
        if len(data) < length:
            yield Flaw(place, CUT_SHORT)
            return
        try:
            yield from (Record(place, piece, False) for piece in _pieces(memoryview(data), wire.PATH_TO_SPANS))
        except DecodeError as error:
            yield Flaw(place, f"the protobuf is corrupt: {error}")
        offset += len(header) + length


def _pieces(content: memoryview, path: tuple[int, ...]) -> Iterator[bytes]:
    """One field on the path to the spans as several of bounded size, each with the resource or scope repeated."""
    tag, rest = path[0], path[1:]
    if len(content) <= BATCH_BYTES or not rest:
        yield wire.with_header(tag, bytes(content))
        return
    shared = b"".join(whole for child, whole, _ in wire.walk(content) if child != rest[0])
    piece = bytearray()
    for child, _, child_content in wire.walk(content):
        for part in _pieces(child_content, rest) if child == rest[0] else ():
            piece += part
            if len(piece) >= BATCH_BYTES:
                yield wire.with_header(tag, shared + piece)
                piece.clear()
    yield wire.with_header(tag, shared + piece)


def _read(stream: IO[bytes], length: int) -> bytes:
    """Reads in steps, since a stated length may be far beyond the end of the file."""
    data = io.BytesIO()
    while chunk := stream.read(min(length - data.tell(), BATCH_BYTES)):
        data.write(chunk)
    return data.getvalue()
