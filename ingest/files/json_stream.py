"""Records of JSON text, however it is laid out: one document, an array, a value a line, or values end to end."""

import io
import json
import re
from collections.abc import Iterator
from typing import IO

import msgspec

from ingest.files.records import CUT_SHORT, MAX_RECORD_BYTES, TOO_LONG, Flaw, Record
from ingest.json_text import mend

_CHUNK = 256 * 1024
_LOOKAHEAD = 1024
# A document that opens like this is read item by item, so that a large one streams and a damaged one keeps the rest.
_ENVELOPE = re.compile(rb'\{\s*("(?:trace|result)"\s*:\s*\{\s*)?("(?:resourceSpans|batches|data)")\s*:\s*\[')
_BLANK = re.compile(rb"(?:[\s,\x1e]|\xef\xbb\xbf)*+")
_NOT_FINITE = re.compile(rb"(?<=[\s:,\[])(?:NaN|-?Infinity)")
_ERROR_POSITION = re.compile(r"(?:JSON is malformed: )?(.*) \(byte (\d+)\)")
_skim = msgspec.json.Decoder(msgspec.Raw).decode


class _BrokenError(Exception):
    def __init__(self, cause: str, distance: int = 0) -> None:
        self.cause, self.distance = cause, distance


class _Text:
    """The unread text, of which `ahead` holds the start."""

    def __init__(self, stream: IO[bytes], head: bytes) -> None:
        self._source = io.TextIOWrapper(stream, json.detect_encoding(head), errors="replace")
        self.ahead = bytearray()
        self.line = 1

    def fill(self, size: int = _CHUNK) -> bool:
        chunk = self._source.read(size)
        while "\\" in chunk[-12:] and len(chunk) < 2 * size and (more := self._source.read(_LOOKAHEAD)):
            chunk += more  # never cut a pair of surrogates in two
        self.ahead += mend(chunk.encode())
        return bool(chunk)

    def advance(self, distance: int) -> None:
        self.line += self.ahead.count(b"\n", 0, distance)
        del self.ahead[:distance]

    def next_byte(self) -> bytes:
        while True:
            blank = _BLANK.match(self.ahead)
            self.advance(blank.end() if blank else 0)
            if len(self.ahead) >= _LOOKAHEAD or not self.fill():
                return bytes(self.ahead[:1])

    def take_object(self, before: bytes = b"", after: bytes = b"") -> Record:
        length = self._measure()
        with memoryview(self.ahead) as view:
            record = Record(f"line {self.line}", b"".join((before, view[:length], after)), True)
        self.advance(length)
        return record

    def _measure(self) -> int:
        """The parser has no call for "read one value", but its errors say where the value ended."""
        while True:
            try:
                return len(_skim(self.ahead))
            except RecursionError:
                raise _BrokenError("the JSON is nested too deeply") from None
            except msgspec.DecodeError as error:
                found = _ERROR_POSITION.fullmatch(str(error))
            cause, position = (found[1], int(found[2])) if found else (None, len(self.ahead))
            if cause == "trailing characters":
                return position - 1
            number = _NOT_FINITE.search(self.ahead, max(position - 1, 0), position + 9)
            if number and cause == "invalid character":  # Python writes these bare
                self.ahead[number.start() : number.end()] = b'"%s"' % number[0]
                continue
            if len(self.ahead) > MAX_RECORD_BYTES:
                raise _BrokenError(TOO_LONG)
            if position + 16 < len(self.ahead) or not self.fill(max(_CHUNK, len(self.ahead) // 2)):
                raise _BrokenError(f"not valid JSON: {cause}" if cause else CUT_SHORT, position)

    def recover(self, distance: int) -> int:
        """Move to the next line that opens an object. Returns the line at fault, given how far ahead the parser got."""
        restart = self.ahead.find(b"\n{")
        fault = min(distance, len(self.ahead.rstrip()) if restart < 0 else restart)
        line = self.line + self.ahead.count(b"\n", 0, fault)
        while (restart := self.ahead.find(b"\n{")) < 0:
            self.advance(max(len(self.ahead) - 1, 0))
            if not self.fill():
                self.ahead.clear()
                break
        self.advance(restart + 1)
        return line


def json_records(stream: IO[bytes], head: bytes) -> Iterator[Record | Flaw]:
    text = _Text(stream, head)
    while text.next_byte():
        try:
            yield from _array(text) if text.ahead.startswith(b"[") else _document(text)
        except _BrokenError as error:
            yield Flaw(f"line {text.recover(error.distance)}", error.cause)


def _array(text: _Text) -> Iterator[Record]:
    text.advance(1)
    while text.next_byte() != b"]":
        yield from _document(text)
    text.advance(1)


def _document(text: _Text) -> Iterator[Record]:
    _expect_object(text)
    envelope = _ENVELOPE.match(text.ahead)
    if not envelope:
        yield text.take_object()
        return
    opening, is_wrapped = b"{%s:[" % envelope[2], bool(envelope[1])
    text.advance(envelope.end())
    while text.next_byte() != b"]":
        _expect_object(text)
        if _ENVELOPE.match(text.ahead):
            text.ahead[:0] = b"\n"  # so that reading resumes with this document
            text.line -= 1
            raise _BrokenError("the record is cut short")
        yield text.take_object(opening, b"]}")
    text.ahead[:1] = b'{"":{"":0' if is_wrapped else b'{"":0'  # what is left of the document, as one of its own
    text.take_object()


def _expect_object(text: _Text) -> None:
    if not text.ahead.startswith(b"{"):
        raise _BrokenError("not a trace: expected a JSON object or OTLP protobuf" if text.ahead else CUT_SHORT)
