"""A thread that works when it is woken, and outlives any error."""

import logging
import threading
import time
from collections.abc import Callable

from store.engine import StoreUnavailable

log = logging.getLogger(__name__)

_RETRY_SECONDS = 2.0


class Loop:
    def __init__(self, name: str, step: Callable[[], float | None], rest: float = 0) -> None:
        """`step` returns the seconds until it is next needed, if it is. `rest` lets work gather between steps."""
        self._step, self._rest = step, rest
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
            try:
                seconds, was_failing = self._step(), False
            except Exception as error:
                if not (was_failing or self.is_stopping):
                    is_bug = not isinstance(error, StoreUnavailable)
                    log.error("%s will try again: %s", self._thread.name, error, exc_info=is_bug)
                was_failing = True
                self._stopped.wait(_RETRY_SECONDS)
                continue
            if not self._stopped.wait(self._rest):
                self._woken.wait(None if seconds is None else max(seconds - self._rest, 0))
