"""Decompression that stops at a limit, so that a bomb costs no more than a large request."""

import gzip
import io
import sys
import zlib
from collections.abc import Callable
from typing import IO, cast

from ingest.errors import MalformedError, TooLargeError
from ingest.settings import MIB

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

CORRUPT = (EOFError, gzip.BadGzipFile, zlib.error, zstd.ZstdError)
_MAGIC = {b"\x1f\x8b": "gzip", b"\x28\xb5\x2f\xfd": "zstd"}
_READERS: dict[str, Callable[[IO[bytes]], object]] = {"gzip": gzip.open, "x-gzip": gzip.open, "zstd": zstd.open}


def sniff(head: bytes) -> str | None:
    return next((encoding for magic, encoding in _MAGIC.items() if head.startswith(magic)), None)


def reader(stream: IO[bytes], encoding: str) -> io.BufferedIOBase:
    return cast(io.BufferedIOBase, _READERS[encoding](stream))


def too_large(limit: int) -> TooLargeError:
    return TooLargeError(
        f"the request is larger than {limit // MIB} MiB uncompressed: "
        "send smaller batches (OTEL_BSP_MAX_EXPORT_BATCH_SIZE), or raise ingest.max_request_mib"
    )


def decompress(body: bytes, encoding: str | None, limit: int) -> bytes:
    """The body as `Content-Encoding` describes it, of at most `limit` bytes."""
    try:
        if encoding in (None, "", "identity") or not body:
            plain = body
        elif encoding in ("deflate", "zlib"):
            plain = _inflate(body, limit)
        elif encoding in _READERS:
            plain = _read(reader(io.BytesIO(body), encoding), limit)
        else:
            raise MalformedError(f"unsupported Content-Encoding {encoding[:40]!r}: use gzip, deflate, zstd or none")
    except CORRUPT as error:
        raise MalformedError(f"the body is not valid {encoding}: {error}") from None
    if len(plain) > limit:
        raise too_large(limit)
    return plain


def _inflate(body: bytes, limit: int) -> bytes:
    inflater = zlib.decompressobj()
    plain = inflater.decompress(body, limit + 1)
    if len(plain) <= limit and (not inflater.eof or inflater.unused_data):
        raise EOFError("the stream and the body do not end together")
    return plain


def _read(stream: io.BufferedIOBase, limit: int) -> bytes:
    plain = io.BytesIO()
    while plain.tell() <= limit and (chunk := stream.read(MIB)):
        plain.write(chunk)
    return plain.getvalue()
