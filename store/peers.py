"""The other processes on a store. A DuckDB file has none, and `Peers` says so; ClickHouse overrides it."""

import zlib
from collections.abc import Collection
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass

import polars as pl

PRESENCE_SECONDS = 6.0  # for which an announcement holds


@dataclass(frozen=True)
class Share:
    """The traces that one auditor of several looks after."""

    number: int = 1
    of: int = 1

    def __str__(self) -> str:
        return f"{self.number}/{self.of}"

    def owned(self, traces: pl.DataFrame) -> pl.DataFrame:
        if self.of == 1:
            return traces
        is_own = [zlib.crc32(trace_id.encode()) % self.of == self.number - 1 for trace_id in traces["trace_id"]]
        return traces.filter(pl.Series(is_own, dtype=pl.Boolean))


EVERY_TRACE = Share()


@dataclass(frozen=True)
class Member:
    """A running server."""

    ingesting_since_ns: int | None  # when it started or last turned a sender away; None if it takes no spans
    share: Share | None  # None if it does not audit


def vacant_shares(members: Collection[Member]) -> list[Share]:
    """Those with no auditor. While auditors differ on the number of shares, any one complete set is enough."""
    taken = {member.share for member in members if member.share}
    sets = ([Share(number + 1, of) for number in range(of)] for of in sorted({share.of for share in taken}))
    return min(([share for share in shares if share not in taken] for shares in sets), key=len, default=[EVERY_TRACE])


class Peers:
    possible = False  # others may write, and nothing wakes this process when they do
    share = EVERY_TRACE

    def exclusive(self) -> AbstractContextManager[object]:
        """Within this block no other process writes anything but new spans. Blocks may nest."""
        return nullcontext()

    def last_audit_seq(self) -> int:
        """Within `exclusive`: no less than any `audit_seq` that another process has used."""
        return 0

    def heal(self) -> None:
        """Finish a write that a process died in."""

    def announce(self, member: Member) -> None:
        """Count this process among the members for PRESENCE_SECONDS."""

    def members(self) -> list[Member]:
        return []

    @property
    def leads(self) -> bool:
        """Whether this is the one process that alerts and applies retention."""
        return True

    def try_to_lead(self) -> None:
        """Take the lead if nobody has it. It lasts until this process leaves, dies or is cut off."""

    def leave(self) -> None:
        """Give up the lead and the membership."""
