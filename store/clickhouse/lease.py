"""A lock among processes that outlives none of them by more than a few seconds.

Each contender writes its claim and then reads the others'. Of two that claim at once, at least one sees the other and
steps back. Expiry goes by ClickHouse's clock alone.
"""

import itertools
import random
import threading
import time
import uuid
from contextlib import suppress

from store.clickhouse.client import Database
from store.engine import StoreError, StoreUnavailable

LEASE_SECONDS = 12.0
_WAITING_SECONDS = 2.0  # for which a contender that died keeps its place in the queue
NOW = "toUnixTimestamp64Nano(now64(9))"


class Lease:
    """For one thread at a time."""

    def __init__(self, db: Database, name: str) -> None:
        self._db, self._key = db, {"name": name, "holder": uuid.uuid4().hex}
        self._versions = itertools.count(1)
        self._held_until = 0.0
        self._released = threading.Event()
        self._renewing = threading.Lock()

    @property
    def is_held(self) -> bool:
        return time.monotonic() < self._held_until

    def acquire(self, patience: float) -> None:
        """Contenders are served in order of asking."""
        since_ns, deadline, queued_at = time.time_ns(), time.monotonic() + patience, 0.0
        is_next = True
        while not (is_next and self._claim(since_ns)):
            if time.monotonic() > deadline:
                raise StoreUnavailable("Another fanwatch process is keeping the store busy. Try again shortly.")
            if is_next or time.monotonic() - queued_at > _WAITING_SECONDS / 2:
                queued_at = time.monotonic()
                self._publish(since_ns, _WAITING_SECONDS)
            time.sleep(random.uniform(0.01, 0.05))
            is_next = not self._rivals(since_ns)

    def try_acquire(self) -> None:
        if not self._rivals(0) and not self._claim(0):
            self.release()

    def release(self) -> None:
        with self._renewing:
            self._released.set()
            self._held_until = 0
        with suppress(StoreError):  # then it expires
            self._publish(0, 0)

    def _publish(self, since_ns: int, seconds: float, *, claims: bool = False) -> None:
        row = {"claims": claims, "since": since_ns, "ns": int(seconds * 1e9), "version": next(self._versions)}
        self._db.command(
            f"""INSERT INTO leases (name, holder, claims, since_ns, until_ns, _version)
                SELECT $name, $holder, $claims, $since, {NOW} + $ns, $version""",
            self._key | row,
        )

    def everyone(self) -> list[tuple[str, bool, int]]:
        """Holder, claims and since_ns of each row that has not expired."""
        sql = f"SELECT holder, claims, since_ns FROM leases WHERE name = $name AND until_ns > {NOW}"
        return self._db.query(sql, self._key).rows()

    def _rivals(self, since_ns: int) -> bool:
        others = (row for row in self.everyone() if row[0] != self._key["holder"])
        return any(claims or theirs < since_ns for _, claims, theirs in others)

    def _claim(self, since_ns: int) -> bool:
        until = _safe_until()
        self._publish(since_ns, LEASE_SECONDS, claims=True)
        if self._rivals(since_ns):
            return False
        with self._renewing:
            self._released.set()  # ends the renewal of a claim that lapsed
            self._held_until, self._released = until, threading.Event()
        threading.Thread(target=self._renew, args=(since_ns, self._released), name="lease", daemon=True).start()
        return True

    def _renew(self, since_ns: int, released: threading.Event) -> None:
        while not released.wait(LEASE_SECONDS / 6):
            with self._renewing, suppress(StoreError):
                if released.is_set() or not self.is_held:
                    return
                until = _safe_until()
                self._publish(since_ns, LEASE_SECONDS, claims=True)
                if self.is_held:  # else another may have come between
                    self._held_until = until


def _safe_until() -> float:
    """The holder stops trusting its claim well before the others do."""
    return time.monotonic() + LEASE_SECONDS * 2 / 3
