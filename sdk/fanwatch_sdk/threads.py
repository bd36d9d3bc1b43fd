"""Threads for the user's blocking functions.

The standard pool has a fixed size and is joined at exit, so one call that hangs would delay others, and the exit too.
"""

import contextvars
import os
import threading
from collections.abc import Callable
from queue import Empty, SimpleQueue
from typing import Any

_IDLE_SECONDS = 2


class _Pool:
    """Unbounded daemon threads. One that has just finished is reused, which is far cheaper than starting another."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._jobs: SimpleQueue[Callable[[], object]] = SimpleQueue()
        self._idle = threading.Semaphore(0)

    def submit(self, job: Callable[[], object]) -> None:
        if not self._idle.acquire(blocking=False):
            threading.Thread(target=self._serve, name="fanwatch", daemon=True).start()
        self._jobs.put(job)

    def _serve(self) -> None:
        while True:
            try:
                self._jobs.get(timeout=_IDLE_SECONDS)()
            except Empty:
                if self._idle.acquire(blocking=False):  # else a job that counts on this thread is on its way
                    return
            else:
                self._idle.release()


_pool = _Pool()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.reset)


def on_thread(function: Callable[[], Any], deliver: Callable[["Outcome"], object]) -> None:
    """Start the function now, in a copy of the caller's context, and deliver what comes of it."""
    context = contextvars.copy_context()
    _pool.submit(lambda: deliver(context.run(Outcome, function)))


class Outcome:
    """What a function returned or raised."""

    def __init__(self, function: Callable[[], Any]) -> None:
        self._error: BaseException | None = None
        try:
            self._value = function()
        except BaseException as error:
            self._error = error

    def unwrap(self) -> Any:
        if self._error is not None:
            raise self._error
        return self._value
