"""Follows the auditor's work and records the alerts that it calls for."""

import logging
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

from dashboard.text import SECOND_NS
from fanout.report import Rule
from fanwatch.alerts.courier import Courier, abandon_orphans
from fanwatch.alerts.decide import Situation, decide
from fanwatch.alerts.facts import facts_of
from fanwatch.alerts.ledger import Event, Ledger, events_of
from fanwatch.alerts.routing import Routing
from fanwatch.alerts.silence import Silence
from fanwatch.alerts.transport import Destination
from fanwatch.loop import Loop
from fanwatch.settings import Settings
from store import Store, StoreError
from store.outbox import Audited, Change

log = logging.getLogger(__name__)

_LONGEST_REST_SECONDS = 0.3
_POLL_SECONDS = 2  # for reviews and silence, of which nothing wakes it
_REVIEW_DELAY_NS = 30 * SECOND_NS  # a review is stamped before its commit, and maybe by another machine's clock
_STOP_SECONDS = 5  # for messages in mid-delivery
_RUNS_AT_ONCE = 200


@dataclass
class _Watch:
    """A run that awaits a decision. It is kept in memory alone: after a crash the saved cursor finds it again."""

    change: Change
    is_live: bool
    cursor: int  # from which the feed gives it
    since_ns: int
    arrived_ns: int | None = None  # None until its latest change has been looked at
    settle_ns: int = 0
    was_overdue: bool = False

    def is_overdue(self, now_ns: int) -> bool:
        return now_ns - self.since_ns >= 2 * self.settle_ns


@dataclass(frozen=True)
class _Clock:
    now_ns: int
    audited_to_ns: int  # every span that arrived before then has been audited
    healthy_since_ns: int

    def until_settled(self, watch: _Watch) -> int:
        """Quiet counts only while a span could have come in, and only as far as what came in has been audited."""
        if watch.arrived_ns is None:
            return 0
        return max(watch.arrived_ns, self.healthy_since_ns) + watch.settle_ns - self.audited_to_ns


class Alerter:
    def __init__(
        self, store: Store, settings: Settings, destinations: Mapping[str, Destination], *, public_url: str
    ) -> None:
        self._store, self._settings = store, settings
        self._routing = Routing(settings.alerts.routes, destinations)
        self._severities = {rule.severity for rule in Rule if rule in self._routing.wanted_anywhere()}
        self._ledger = Ledger(store, self._routing, destinations, public_url)
        self._couriers = {name: Courier(name, to, store) for name, to in destinations.items()}
        limits = {name: service.silence for name, service in settings.services.items() if service.silence}
        self._silence = Silence(store.outbox, limits, time.time_ns())
        self._loop = Loop("alerter", self.step, _LONGEST_REST_SECONDS)
        self._watches: dict[str, _Watch] = {}
        self._cursor = self._saved_cursor = store.outbox.cursor()
        self._polled_ns = 0
        self._polled_revision: int | None = None  # of the store, before the last whole step that polled
        self._watches_silence = bool(limits)

    def start(self) -> None:
        for loop in self._loops():
            loop.start()

    def wake(self) -> None:
        """Says that an audit has been committed."""
        self._loop.wake()

    def stop(self) -> None:
        """What is still queued goes out after the next start."""
        for loop in self._loops():
            loop.stop()
        deadline = time.monotonic() + _STOP_SECONDS
        if self._loop.join(deadline):
            with suppress(StoreError):
                self._save_cursor()
        for courier in self._couriers.values():
            courier.loop.join(deadline)

    def _loops(self) -> list[Loop]:
        return [self._loop, *(courier.loop for courier in self._couriers.values())]

    def step(self) -> float:
        """Decides all that can be decided now. Returns the seconds until there may be more."""
        now_ns, revision = time.time_ns(), self._store.revision
        if revision == self._polled_revision and not (self._watches or self._watches_silence):
            return _POLL_SECONDS
        if polls := abs(now_ns - self._polled_ns) >= _POLL_SECONDS * SECOND_NS // 2:
            self._poll(now_ns)
        # The store's share is a float, and the exact comparison comes later.
        share = float(self._settings.alerts.warn_at) - 1e-9
        changes, cursor = self._store.outbox.changes(self._cursor, self._severities, share)
        self._watch(changes, now_ns)
        self._cursor = cursor
        wait_ns = self._decide_due(now_ns) if self._watches else _POLL_SECONDS * SECOND_NS
        self._polled_revision = revision if polls else None
        return min(wait_ns / SECOND_NS, _POLL_SECONDS)

    def _poll(self, now_ns: int) -> None:
        if not self._polled_ns:
            abandon_orphans(self._store, self._couriers, now_ns)
        self._watch(self._store.outbox.dismissals(self._polled_ns - _REVIEW_DELAY_NS), now_ns)
        self._record(self._silence.events(now_ns, self._store.spans.healthy_since_ns), now_ns)
        self._save_cursor()
        self._polled_ns = now_ns

    def _watch(self, changes: list[Change], now_ns: int) -> None:
        for change in changes:
            watch = self._watches.setdefault(change.run_id, _Watch(change, False, self._cursor, now_ns))
            watch.change, watch.arrived_ns = change, None
            watch.is_live |= change.is_live

    def _decide_due(self, now_ns: int) -> int:
        """Returns the nanoseconds until the next run settles."""
        audited_to_ns = min(self._store.spans.waiting_since_ns() or now_ns, now_ns)
        clock = _Clock(now_ns, audited_to_ns, self._store.spans.healthy_since_ns)
        due = [
            watch.change
            for watch in self._watches.values()
            if clock.until_settled(watch) <= 0 or watch.is_overdue(now_ns) != watch.was_overdue
        ]
        for first in range(0, len(due), _RUNS_AT_ONCE):
            self._decide_past_faults(due[first : first + _RUNS_AT_ONCE], clock)
        return min(map(clock.until_settled, self._watches.values()), default=_POLL_SECONDS * SECOND_NS)

    def _decide_past_faults(self, changes: list[Change], clock: _Clock) -> None:
        """A run that cannot be decided must not silence the others."""
        try:
            self._decide(changes, clock)
        except StoreError:
            self._watch(changes, clock.now_ns)
            raise
        except Exception:
            if len(changes) > 1:
                for change in changes:
                    self._decide_past_faults([change], clock)
            else:
                log.exception("No alert could be made for run %r", changes[0].run_id)
                del self._watches[changes[0].run_id]

    def _decide(self, changes: list[Change], clock: _Clock) -> None:
        events: list[Event] = []
        waiting = set()
        for audited in self._store.outbox.audited(changes):
            situation = self._situation(audited, clock)
            decision = decide(situation)
            events += events_of(situation, decision, clock.now_ns)
            if decision.is_waiting:
                waiting.add(audited.run.run_id)
        self._record(events, clock.now_ns)
        for change in changes:
            if change.run_id not in waiting:
                del self._watches[change.run_id]

    def _situation(self, audited: Audited, clock: _Clock) -> Situation:
        run = audited.run
        watch = self._watches[run.run_id]
        watch.arrived_ns = clock.now_ns + 1 if audited.awaits_audit else audited.arrived_ns
        watch.settle_ns = int(self._settings.settle_for(run.service) * SECOND_NS)
        watch.was_overdue = watch.is_overdue(clock.now_ns)
        wanted = self._routing.wanted(run.service, run.environment, run.task)
        facts = facts_of(run, self._settings.alerts.warn_at)
        return Situation(
            run=run,
            facts={rule: sentence for rule, sentence in facts.items() if rule in wanted},
            earlier=audited.alerts,
            is_settled=clock.until_settled(watch) <= 0,
            is_overdue=watch.was_overdue,
            is_live=watch.is_live,
            false_alarm_ns=audited.false_alarm_ns,
        )

    def _record(self, events: list[Event], now_ns: int) -> None:
        for name in self._ledger.record(events, now_ns) & self._couriers.keys():
            self._couriers[name].loop.wake()

    def _save_cursor(self) -> None:
        """An old cursor costs only a second look at runs already decided, so not every step saves it."""
        cursor = min((watch.cursor for watch in self._watches.values()), default=self._cursor)
        if cursor != self._saved_cursor:
            self._store.outbox.save_cursor(cursor)
            self._saved_cursor = cursor
