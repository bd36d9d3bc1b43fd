"""A server's place among the others on a shared store. On DuckDB there are none, and it leads from the start."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager

from fanwatch.loop import Loop
from store import Store
from store.peers import PRESENCE_SECONDS, Member, Share, vacant_shares

log = logging.getLogger(__name__)

_BEAT_SECONDS = 1.0
_VACANCY_SECONDS = 30  # enough for an auditor to restart
_STOP_SECONDS = 10

Duties = Callable[[], AbstractContextManager[object]]


class Presence:
    """Tells the others of this server, and learns from them whether quiet means that nothing was sent."""

    def __init__(self, store: Store, *, ingests: bool, share: Share | None) -> None:
        self._store, self._ingests, self._share = store, ingests, share
        self._replicas = 0
        self._warn_at = time.monotonic() + _VACANCY_SECONDS

    def step(self) -> float:
        peers, spans = self._store.peers, self._store.spans
        try:
            peers.announce(Member(spans.healthy_since_ns if self._ingests else None, self._share))
            members = peers.members()
        except Exception:
            spans.note_outage()
            raise
        replicas = [member.ingesting_since_ns for member in members if member.ingesting_since_ns]
        if not replicas or len(replicas) < self._replicas:  # what a lost one was taking has to be sent again
            spans.note_outage()
        self._replicas = len(replicas)
        spans.vouch(max(replicas, default=0), PRESENCE_SECONDS)
        self._warn_of(vacant_shares(members))
        return _BEAT_SECONDS

    def _warn_of(self, vacant: list[Share]) -> None:
        if vacant and time.monotonic() < self._warn_at:
            return
        if vacant:
            log.warning("No auditor has the share %s. Its runs wait, and so do alerts on gaps.", vacant[0])
        self._warn_at = time.monotonic() + _VACANCY_SECONDS


class Candidacy:
    """Performs the duties for as long as this server leads."""

    def __init__(self, store: Store, duties: Duties) -> None:
        self._peers, self._duties = store.peers, duties
        self._performing: ExitStack | None = None

    def step(self) -> float:
        if self._performing and not self._peers.leads:
            self.stand_down()
        if not self._peers.leads:
            self._peers.try_to_lead()
        if self._peers.leads and not self._performing:
            stack = ExitStack()
            stack.enter_context(self._duties())
            self._performing = stack
        self._peers.heal()
        return _BEAT_SECONDS

    def stand_down(self) -> None:
        performing, self._performing = self._performing, None
        if performing:
            performing.close()


@contextmanager
def membership(store: Store, *, ingests: bool, duties: Duties | None) -> Iterator[None]:
    """An auditor has `duties`, which one at a time performs."""
    with ExitStack() as stack:
        if store.peers.possible:
            stack.callback(store.peers.leave)
            presence = Presence(store, ingests=ingests, share=store.peers.share if duties else None)
            presence.step()  # before any duty, and before a command could take this auditor for absent
            stack.enter_context(_running(Loop("presence", presence.step)))
            if duties:
                candidacy = Candidacy(store, duties)
                stack.callback(candidacy.stand_down)
                stack.enter_context(_running(Loop("candidacy", candidacy.step)))
        elif duties:
            stack.enter_context(duties())
        yield


@contextmanager
def _running(loop: Loop) -> Iterator[None]:
    loop.start()
    try:
        yield
    finally:
        loop.stop()
        loop.join(time.monotonic() + _STOP_SECONDS)
