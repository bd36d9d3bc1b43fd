"""Tell a file's format by its bytes, and turn its records into spans."""

import io
from collections.abc import Callable, Iterable, Iterator
from typing import IO, Any

import msgspec
import polars as pl

from ingest import compression, otlp_json
from ingest.decoded import Decoded
from ingest.errors import MalformedError
from ingest.fields import BadSpanError
from ingest.files import binary, console, jaeger
from ingest.files.json_stream import json_records
from ingest.files.records import BATCH_BYTES, Flaw, Record
from ingest.otlp_json import Row

_HEAD_BYTES = 64 * 1024
_MAX_LAYERS = 2
_ROW_BYTES = 100
# A JSON record is read by the first of these keys that it has.
_READERS: dict[str, Callable[[bytes], Iterator[Row]]] = {
    **dict.fromkeys(("resourceSpans", "resource_spans", "batches", "trace", "result"), otlp_json.rows),
    **dict.fromkeys(("data", "spans"), jaeger.rows),
    "context": console.rows,
}
_OTHER_SIGNALS = {"resourceLogs", "resourceMetrics", "resource_logs", "resource_metrics"}
_NO_TRACE = "not a trace: expected OTLP, a Tempo or Jaeger download, or the Python SDK's console output"
_members = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


class Source(io.RawIOBase):
    """A stream that can be looked into, that counts what is read, and that ends at an error instead of raising it."""

    def __init__(self, stream: IO[bytes] | io.BufferedIOBase) -> None:
        self._read = getattr(stream, "read1", stream.read)
        self.bytes_read = 0
        self.error: Exception | None = None
        self.head = b""
        while len(self.head) < _HEAD_BYTES and (chunk := self._next(_HEAD_BYTES)):
            self.head += chunk
        self._unread = io.BytesIO(self.head)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        chunk = self._unread.read(len(buffer)) or self._next(len(buffer))
        buffer[: len(chunk)] = chunk
        return len(chunk)

    def _next(self, size: int) -> bytes:
        try:
            chunk: bytes = b"" if self.error else self._read(size)
        except (OSError, *compression.CORRUPT) as error:
            self.error, chunk = error, b""
        self.bytes_read += len(chunk)
        return chunk


def read(source: Source) -> Iterator[pl.DataFrame | Flaw]:
    batch = _Batch()
    for record in _records(source, _MAX_LAYERS):
        if isinstance(record, Flaw):
            yield record
        elif record.is_json:
            yield from _add_json(batch, record)
        else:
            yield from batch.add_message(record)
    yield from batch.flush()


class _Batch:
    """What waits to become one frame."""

    def __init__(self) -> None:
        self._messages: list[Record] = []
        self._rows: list[Row] = []
        self._row_places: list[str] = []
        self._size = 0

    def add_message(self, record: Record) -> Iterable[pl.DataFrame | Flaw]:
        self._messages.append(record)
        return self._grow(len(record.data))

    def add_row(self, row: Row, place: str) -> Iterable[pl.DataFrame | Flaw]:
        if self._row_places[-1:] != [place]:
            self._row_places.append(place)
        self._rows.append((len(self._row_places) - 1, *row))
        return self._grow(_ROW_BYTES + otlp_json.origin_size(row) + otlp_json.content_size(row))

    def _grow(self, size: int) -> Iterable[pl.DataFrame | Flaw]:
        self._size += size
        return self.flush() if self._size >= BATCH_BYTES else ()

    def flush(self) -> Iterator[pl.DataFrame | Flaw]:
        messages, rows, row_places = self._messages, self._rows, self._row_places
        self._messages, self._rows, self._row_places, self._size = [], [], [], 0
        if messages:
            from ingest import protobuf  # loading Arrow would slow the check of a small JSON file

            yield from _results(protobuf.decode([each.data for each in messages]), [each.place for each in messages])
        if rows:
            yield from _results(otlp_json.to_decoded(rows, {}), row_places)


def _add_json(batch: _Batch, record: Record) -> Iterator[pl.DataFrame | Flaw]:
    try:
        for row in _json_rows(record.data):
            yield from batch.add_row(row, record.place)
    except _ForeignError as error:
        yield Flaw(record.place, str(error), foreign=True)
    except (MalformedError, BadSpanError, msgspec.DecodeError, RecursionError) as error:
        yield Flaw(record.place, str(error))


class _ForeignError(Exception):
    pass


def _json_rows(text: bytes) -> Iterator[Row]:
    members = _members(text)
    for key, reader in _READERS.items():
        if key in members and bytes(memoryview(members[key])[:1]) in b"[{":
            return reader(text)
    if members and not _OTHER_SIGNALS & members.keys():  # one Collector file may hold every signal
        raise _ForeignError(_NO_TRACE)
    return iter(())


def _results(decoded: Decoded, places: list[str]) -> Iterator[pl.DataFrame | Flaw]:
    yield from (Flaw(places[position], str(error)) for position, error in decoded.malformed.items())
    yield from (Flaw(places[rejection.request], str(rejection)) for rejection in decoded.rejections)
    if decoded.spans.height:
        yield decoded.spans


def _records(source: Source, layers: int) -> Iterator[Record | Flaw]:
    stream, head = io.BufferedReader(source, _HEAD_BYTES), source.head
    if (encoding := compression.sniff(head)) and layers:
        yield from _records(Source(compression.reader(stream, encoding)), layers - 1)
    elif head.startswith(b"PK\x03\x04") or head[257:262] == b"ustar":
        yield Flaw(None, "this is an archive: unpack it, and give the folder")
    elif binary.is_framed(head):
        yield from binary.framed_records(stream)
    elif binary.is_protobuf(head):
        yield from binary.protobuf_records(stream)
    else:
        yield from json_records(stream, head)
    if source.error:
        yield Flaw(f"offset {source.bytes_read}", f"cannot be read further: {source.error}")
