"""Bounds on a fan-out's shape."""

import threading
from collections import deque
from concurrent.futures import Future
from dataclasses import asdict, dataclass

from fanwatch_sdk.cap import whole
from fanwatch_sdk.runtime import Runtime


@dataclass(frozen=True, kw_only=True)
class Limits:
    concurrency: int | None = None  # most workers at once at each depth. None is 16 for each dispatch
    width: int | None = None  # most slices under one parent in one phase
    depth: int | None = None  # deepest worker; the lead's own are at 1
    result_bytes: int | None = None  # largest return, as JSON

    def __post_init__(self) -> None:
        for name, limit in asdict(self).items():
            if limit is not None:
                whole(limit, name, least=1)

    @property
    def lanes(self) -> int:
        return self.concurrency or 16


class Slots:
    """A semaphore that threads and event loops can share. None is no limit."""

    def __init__(self, count: int | None) -> None:
        self._free = float("inf") if count is None else count
        self._waiting: deque[Future[None]] = deque()
        self._lock = threading.Lock()

    async def acquire(self, runtime: Runtime) -> None:
        with self._lock:
            if self._free:
                self._free -= 1
                return
            turn: Future[None] = Future()
            self._waiting.append(turn)
        try:
            await runtime.wait(turn)
        except BaseException:
            if not turn.cancel():  # the slot came in the same instant
                self.release()
            raise

    def release(self) -> None:
        with self._lock:
            while self._waiting:
                turn = self._waiting.popleft()
                if turn.set_running_or_notify_cancel():
                    turn.set_result(None)
                    return
            self._free += 1
