"""Records of binary files: plain protobuf, and the length-prefixed messages of the Collector's file exporter."""

import io
from collections.abc import Iterator
from typing import IO

from ingest import compression
from ingest.errors import RefusedError
from ingest.files.records import BATCH_BYTES, CUT_SHORT, MAX_RECORD_BYTES, TOO_LONG, Flaw, Record
from ingest.json_text import mend

_FIELD_1, _FIELD_2 = b"\x0a", b"\x12"  # resource_spans; scope_spans in them, and spans in those


def is_protobuf(head: bytes) -> bool:
    """The first byte is also a line break, but text never holds the tag of a span."""
    return head.startswith(_FIELD_1) and _FIELD_2 in head


def is_framed(head: bytes) -> bool:
    payload = head[4:]
    return head[:1] < b"\x08" and (payload[:1] in (_FIELD_1, b"{") or compression.sniff(payload) is not None)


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
    while tag := stream.read(1):
        place, (length, width) = f"offset {offset}", _read_length(stream)
        if tag != _FIELD_1 or length > MAX_RECORD_BYTES:
            yield Flaw(place, "not OTLP protobuf from here on")
            return
        data = _read(stream, length)
        is_whole = width > 0 and len(data) == length
        for piece in _pieces(data, is_whole):
            yield Record(place, _field(_FIELD_1, piece), False)
        if not is_whole:
            yield Flaw(place, CUT_SHORT)
            return
        offset += 1 + width + length


def _pieces(message: bytes, is_whole: bool, levels: int = 2) -> Iterator[bytes]:
    """A large or unfinished `ResourceSpans` (or, a level down, `ScopeSpans`) as small ones that share its other fields."""
    if not levels or (is_whole and len(message) <= BATCH_BYTES):
        yield from [message] if is_whole else []
        return
    shared = b"".join(_field(tag, data) for tag, data, whole in _fields(message) if tag != _FIELD_2 and whole)
    piece = bytearray()
    for tag, data, whole in _fields(message):
        if tag == _FIELD_2:
            for child in _pieces(data, whole, levels - 1):
                piece += _field(tag, child)
                if len(piece) >= BATCH_BYTES:
                    yield shared + piece
                    piece.clear()
        if is_whole and not whole:
            piece += b"\xff"  # the record was complete, so this is corruption: let the decoder name it
    yield shared + piece


def _fields(message: bytes) -> Iterator[tuple[bytes, bytes, bool]]:
    """Tag, content and wholeness of each field. At these levels every field has a length."""
    stream = io.BytesIO(message)
    while tag := stream.read(1):
        length, width = _read_length(stream)
        data = stream.read(length)
        yield tag, data, width > 0 and len(data) == length


def _field(tag: bytes, payload: bytes) -> bytes:
    header, length = bytearray(tag), len(payload)
    while length >= 0x80:
        header.append(length & 0x7F | 0x80)
        length >>= 7
    return b"".join((header, length.to_bytes(), payload))


def _read_length(stream: IO[bytes]) -> tuple[int, int]:
    """A varint and its width in bytes, which is 0 if it does not end."""
    length = 0
    for width in range(5):
        if not (byte := stream.read(1)):
            break
        length |= (byte[0] & 0x7F) << 7 * width
        if byte[0] < 0x80:
            return length, width + 1
    return 0, 0


def _read(stream: IO[bytes], length: int) -> bytes:
    """Reads in steps, since a stated length may be far beyond the end of the file."""
    data = io.BytesIO()
    while chunk := stream.read(min(length - data.tell(), BATCH_BYTES)):
        data.write(chunk)
    return data.getvalue()
