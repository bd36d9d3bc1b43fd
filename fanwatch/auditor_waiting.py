"""Waiting for the auditors of a shared store. Their settings, and not a command's, are to judge live spans."""

import time

from store import Store, StoreUnavailable
from store.peers import vacant_shares
from store.upkeep import Advance

_VACANCY_SECONDS = 30  # enough for an auditor to restart
_POLL_SECONDS = 0.1


def await_auditors(store: Store, until_ns: int, progress: Advance | None) -> bool:
    """Returns once the spans that arrived until then are audited, or with False if no auditor runs."""
    if not any(member.share for member in store.peers.members()):
        return False
    total, staffed_at = store.engine.backlog().spans, time.monotonic()

    def wait(spans_left: int) -> None:
        nonlocal staffed_at
        if not (vacant := vacant_shares(store.peers.members())):
            staffed_at = time.monotonic()
        elif time.monotonic() - staffed_at > _VACANCY_SECONDS:
            raise StoreUnavailable(f"Stored spans await their audit, but no auditor has the share {vacant[0]}.")
        if progress:
            progress(max(0, total - spans_left), total)
        time.sleep(_POLL_SECONDS)

    while 0 < (backlog := store.engine.backlog()).since_ns <= until_ns:
        wait(backlog.spans)
    resting = store.audits.deferred()
    while len(resting := resting.join(store.audits.deferred(), on=["trace_id", "rest_until_ns"], how="semi")):
        wait(0)
    if progress:
        progress(total, total)
    return True
