"""The receiver, whatever the transport: a bounded queue, and one thread that decodes and commits it in bulk."""

import logging
import threading
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass, field

import polars as pl

from ingest.compression import decompress, too_large
from ingest.decoded import Decoded, Rejection
from ingest.errors import BusyError, MalformedError, RefusedError, StoreFailedError, UnfinishedError
from ingest.scrub import scrub
from ingest.settings import MIB, IngestSettings

log = logging.getLogger(__name__)

Decoder = Callable[[Sequence[bytes]], Decoded]

UPLOAD_SECONDS = 60
_BATCH_BYTES = 8 * MIB
_GATHER_SECONDS = 0.01
_REQUEST_OVERHEAD_BYTES = 4096  # so that the number of tiny requests is bounded too


@dataclass(frozen=True)
class ReceiverStats:
    spans_accepted: int
    spans_rejected: int
    requests: dict[str, int]  # by outcome: "accepted", "partial", or a RefusedError's
    queued_requests: int
    queued_bytes: int
    healthy: bool  # running, and the last commit succeeded
    last_error: str | None


@dataclass
class Request:
    """One request, from its first byte to its answer."""

    decoder: Decoder
    encoding: str | None = None
    chunks: list[bytes] = field(default_factory=list)
    size: int = 0
    body: bytes = b""  # uncompressed, while it is being decoded
    answer: Future[list[Rejection]] = field(default_factory=Future)


class Receiver:
    """`sink` makes spans durable, or raises. A request is answered only once it has returned.

    `on_busy` hears that a sender was told to retry through no fault of its own. Both callbacks must be quick.
    """

    def __init__(
        self,
        settings: IngestSettings,
        sink: Callable[[pl.DataFrame], object],
        on_rejection: Callable[[Rejection], object] = lambda _: None,
        on_busy: Callable[[], object] = lambda: None,
    ) -> None:
        self.settings = settings
        self._sink = sink
        self._on_rejection = on_rejection
        self._on_busy = on_busy
        self._changed = threading.Condition()
        self._queue: deque[Request] = deque()
        self._held_bytes = self._spans_accepted = self._spans_rejected = 0
        self._outcomes: Counter[str] = Counter()
        self._last_error: str | None = None
        self._closing = False
        self._thread = threading.Thread(target=self._work, name="ingest", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def close(self) -> None:
        """Refuse new requests, and commit those that are queued."""
        with self._changed:
            self._closing = True
            self._changed.notify()
        if self._thread.is_alive():
            self._thread.join()

    def stats(self) -> ReceiverStats:
        with self._changed:
            return ReceiverStats(
                self._spans_accepted,
                self._spans_rejected,
                dict(self._outcomes),
                len(self._queue),
                self._held_bytes,
                self._thread.is_alive() and self._last_error is None,
                self._last_error,
            )

    @contextmanager
    def admit(self, decoder: Decoder, encoding: str | None = None) -> Iterator[Request]:
        """Open a request to `feed`. It is queued when the block ends, and its `answer` gives what was rejected."""
        request = Request(decoder, encoding)
        self._hold(request, _REQUEST_OVERHEAD_BYTES)
        try:
            yield request
            with self._changed:
                if self._closing:
                    raise BusyError("fanwatch is shutting down")
                request.answer.set_running_or_notify_cancel()  # a sender that hangs up cancels nothing
                self._queue.append(request)
                self._changed.notify()
        except BaseException as error:
            self._release(request)
            if isinstance(error, TimeoutError):
                raise UnfinishedError(f"the request did not arrive whole within {UPLOAD_SECONDS} seconds") from None
            raise

    def feed(self, request: Request, chunk: bytes) -> None:
        """Bytes count against the queue as they arrive, so that many large uploads at once are bounded too."""
        if request.size - _REQUEST_OVERHEAD_BYTES + len(chunk) > self.settings.max_request_bytes:
            raise too_large(self.settings.max_request_bytes)
        self._hold(request, len(chunk))
        request.chunks.append(chunk)

    def note_refusal(self, error: RefusedError) -> None:
        """Count a request that a transport answered with this error."""
        with self._changed:
            self._outcomes[error.outcome] += 1
        if isinstance(error, BusyError):
            self._on_busy()
        elif error.retry_after_seconds is None:
            self._report(Rejection(None, str(error), 0))

    def _hold(self, request: Request, size: int) -> None:
        with self._changed:
            is_alone = self._held_bytes == request.size
            if not is_alone and self._held_bytes + size > self.settings.max_queue_mib * MIB:
                raise BusyError("the ingest queue is full: send this again shortly")
            self._held_bytes += size
            request.size += size

    def _release(self, request: Request) -> None:
        request.chunks, request.body = [], b""
        with self._changed:
            self._held_bytes -= request.size

    def _work(self) -> None:
        senders = 0
        while self._wait_for(senders):
            taken: list[Request] = []
            try:
                self._commit(self._take_batch(taken))
            except Exception:  # out of memory, say: nobody may be left waiting
                log.exception("A batch of requests failed")
                for request in taken:
                    if not request.answer.done():
                        self._refuse(request, StoreFailedError("the request could not be handled: send it again"))
            senders = len(taken) + len(self._queue)

    def _wait_for(self, senders: int) -> bool:
        """Senders that were just answered are usually about to send again, and one commit for all costs far less."""
        with self._changed:
            self._changed.wait_for(
                lambda: len(self._queue) >= senders or self._held_bytes >= _BATCH_BYTES or self._closing,
                _GATHER_SECONDS,
            )
            self._changed.wait_for(lambda: self._queue or self._closing)
            return bool(self._queue)

    def _take_batch(self, taken: list[Request]) -> dict[Decoder, list[Request]]:
        batch: dict[Decoder, list[Request]] = {}
        size = 0
        for _ in range(len(self._queue)):
            taken.append(request := self._queue.popleft())
            try:
                request.body = decompress(b"".join(request.chunks), request.encoding, self.settings.max_request_bytes)
            except RefusedError as error:
                self._refuse(request, error)
                break  # a bomb took its time: commit what came before it
            batch.setdefault(request.decoder, []).append(request)
            size += len(request.body)
            if size >= _BATCH_BYTES:
                break
        return batch

    def _commit(self, batch: dict[Decoder, list[Request]]) -> None:
        frames: list[pl.DataFrame] = []
        accepted: list[tuple[Request, list[Rejection]]] = []
        for requests in batch.values():
            for group, decoded in self._decode(requests):
                frames.append(decoded.spans)
                rejections: list[list[Rejection]] = [[] for _ in group]
                for rejection in decoded.rejections:
                    rejections[rejection.request].append(rejection)
                for position, request in enumerate(group):
                    if position in decoded.malformed:
                        self._refuse(request, decoded.malformed[position])
                    else:
                        accepted.append((request, rejections[position]))
        failure = self._store(pl.concat(frames)) if frames else None
        for request, rejected in accepted:
            if failure:
                self._refuse(request, StoreFailedError(failure))
            else:
                self._accept(request, rejected)

    def _decode(self, requests: list[Request]) -> Iterator[tuple[list[Request], Decoded]]:
        try:
            decoded = requests[0].decoder([request.body for request in requests])
            spans = scrub(decoded.spans, self.settings)
        except BaseException as error:  # a panic in compiled code is no Exception, and must not end this thread
            if len(requests) == 1:
                log.exception("A request could not be decoded")
                self._refuse(requests[0], MalformedError(f"the request could not be decoded: {type(error).__name__}"))
            else:
                for request in requests:
                    yield from self._decode([request])
        else:
            yield requests, Decoded(spans, decoded.rejections, decoded.malformed)

    def _store(self, spans: pl.DataFrame) -> str | None:
        """Why the spans were not stored, if they were not."""
        if spans.is_empty():
            return None
        try:
            self._sink(spans)
        except BaseException as error:
            if self._last_error is None:
                log.error("Spans cannot be stored, and senders are told to retry: %s", error)
            self._last_error = str(error) or type(error).__name__
            return "the spans could not be stored (see the server's log): send them again"
        if self._last_error:
            log.info("Spans are being stored again")
        self._last_error = None
        self._spans_accepted += spans.height
        return None

    def _accept(self, request: Request, rejections: list[Rejection]) -> None:
        self._release(request)
        with self._changed:
            self._outcomes["partial" if rejections else "accepted"] += 1
            self._spans_rejected += sum(rejection.count for rejection in rejections)
        for rejection in rejections:
            self._report(rejection)
        request.answer.set_result(rejections)

    def _refuse(self, request: Request, error: RefusedError) -> None:
        self._release(request)
        request.answer.set_exception(error.with_traceback(None))

    def _report(self, rejection: Rejection) -> None:
        try:
            self._on_rejection(rejection)
        except Exception:
            log.exception("A rejection could not be recorded")
