"""A fair lock."""

import threading


class Turn:
    """Handed over in order of asking. Whoever holds it for long looks at `wanted`, and makes way."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._queue: list[object] = []

    @property
    def wanted(self) -> bool:
        return len(self._queue) > 1

    def __enter__(self) -> None:
        ticket = object()
        with self._changed:
            self._queue.append(ticket)
            try:
                self._changed.wait_for(lambda: self._queue[0] is ticket)
            except BaseException:
                self._queue.remove(ticket)
                self._changed.notify_all()
                raise

    def __exit__(self, *_: object) -> None:
        with self._changed:
            del self._queue[0]
            self._changed.notify_all()
