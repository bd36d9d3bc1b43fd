"""Threads for the user's blocking functions.

The standard pool has a fixed size and is joined at exit, so one call that hangs would delay others, and the exit too.
"""

import asyncio
import contextvars
import os
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any

_IDLE_SECONDS = 2


class _Pool:
    """Unbounded daemon threads. One that has just finished is reused, which is far cheaper than starting another."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._jobs: SimpleQueue[Callable[[], object]] = SimpleQueue()
        self._idle: deque[None] = deque()  # an entry for each free thread: a semaphore that takes no lock

    def submit(self, job: Callable[[], object]) -> None:
        if not self._claim_idle_thread():
            threading.Thread(target=self._serve, name="fanwatch", daemon=True).start()
        self._jobs.put(job)

    def _serve(self) -> None:
        while True:
            try:
                self._jobs.get(timeout=_IDLE_SECONDS)()
            except Empty:
                if self._claim_idle_thread():  # else a job that counts on this thread is on its way
                    return
            else:
                self._idle.append(None)

    def _claim_idle_thread(self) -> bool:
        try:
            self._idle.pop()
        except IndexError:
            return False
        return True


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


class LoopInbox:
    """Brings outcomes from threads to the running loop. Waking it costs a thread switch, so one waking serves many."""

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._arrived: deque[tuple[asyncio.Future[Outcome], Outcome]] = deque()
        self._is_waking = False

    def run(self, function: Callable[[], Any]) -> asyncio.Future[Outcome]:
        future: asyncio.Future[Outcome] = self._loop.create_future()
        on_thread(function, partial(self._deliver, future))
        return future

    def _deliver(self, future: asyncio.Future[Outcome], outcome: Outcome) -> None:
        self._arrived.append((future, outcome))
        if not self._is_waking:
            self._is_waking = True
            with suppress(RuntimeError):  # the loop has closed, so nobody is waiting
                self._loop.call_soon_threadsafe(self._hand_out)

    def _hand_out(self) -> None:
        self._is_waking = False  # first, so that what arrives from here on is either seen below or wakes the loop again
        while self._arrived:
            future, outcome = self._arrived.popleft()
            if not future.cancelled():
                future.set_result(outcome)
