"""A thread that works when it is woken, and outlives any error."""

import logging
import threading
import time
from collections.abc import Callable

from store.engine import StoreUnavailable

log = logging.getLogger(__name__)

_RETRY_SECONDS = 2.0
_REST_PER_SECOND = 8


class Loop:
    def __init__(self, name: str, step: Callable[[], float | None], longest_rest: float = 0) -> None:
        """`step` returns the seconds until it is next needed, if it is.

        After a step it rests for a few times as long, up to `longest_rest`: under load, work gathers and costs less.
        """
        self._step, self._longest_rest = step, longest_rest
        self._woken, self._stopped = threading.Event(), threading.Event()
        # A daemon, since a receiver that hangs must not keep the server from stopping.
        self._thread = threading.Thread(target=self._run, name=name, daemon=True)

    @property
    def is_stopping(self) -> bool:
        return self._stopped.is_set()

    def start(self) -> None:
        self._thread.start()

    def wake(self) -> None:
        self._woken.set()

    def stop(self) -> None:
        self._stopped.set()
        self._woken.set()

    def join(self, deadline: float) -> bool:
        """Whether it ended before that `time.monotonic()`."""
        if self._thread.is_alive():
            self._thread.join(deadline - time.monotonic())
        return not self._thread.is_alive()

    def _run(self) -> None:
        was_failing = False
        while not self.is_stopping:
            self._woken.clear()
            began = time.monotonic()
            try:
                seconds, was_failing = self._step(), False
            except Exception as error:
                if not (was_failing or self.is_stopping):
                    is_bug = not isinstance(error, StoreUnavailable)
                    log.error("%s will try again: %s", self._thread.name, error, exc_info=is_bug)
                was_failing = True
                self._stopped.wait(_RETRY_SECONDS)
                continue
            rest = min(_REST_PER_SECOND * (time.monotonic() - began), self._longest_rest)
            if not self._stopped.wait(rest):
                self._woken.wait(None if seconds is None else max(seconds - rest, 0))
