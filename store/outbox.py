"""What the sender of alerts reads and writes: the runs that changed, the alerts so far, and the queue of messages."""

from collections import defaultdict
from collections.abc import Collection

import msgspec
from msgspec import Struct

from fanout.report import Run, Severity
from store.alerts import ALERTS, CURSORS, DELIVERIES, Alert, Delivery, put, read
from store.engine import Engine, Put

_CURSOR = "alerts"
_FIRING = "SELECT run_id FROM alerts WHERE state = 'firing' AND run_id IS NOT NULL"
_SENDABLE = """
    destination = $destination AND state = 'queued' AND (status = 'firing' OR alert_id NOT IN (
        SELECT alert_id FROM alert_deliveries
        WHERE destination = $destination AND state = 'queued' AND status = 'firing'
    ))
"""


class Change(Struct, frozen=True):
    run_id: str
    audit_seq: int
    is_live: bool  # changed by new live spans or a stall, not by an import or `reaudit`


class Audited(Struct, frozen=True):
    run: Run
    arrived_ns: int  # of its last span that was no repeat
    awaits_audit: bool  # it is large, and has newer spans whose audit is put off
    alerts: list[Alert]  # under any id that it has had
    false_alarm_ns: int | None  # when a review called it one


class Outbox:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def cursor(self) -> int:
        """The audit up to which every alert has been recorded."""
        saved = self._engine.query("SELECT audit_seq FROM alert_cursors WHERE name = $name", {"name": _CURSOR})
        return int(saved.item()) if saved.height else 0

    def save_cursor(self, audit_seq: int) -> None:
        self._engine.write(Put(CURSORS, CURSORS.frame([{"name": _CURSOR, "audit_seq": audit_seq}])))

    def changes(self, after: int, severities: Collection[Severity], cap_share: float) -> tuple[list[Change], int]:
        """The runs audited after a cursor that may need an alert or have one, and the next cursor.

        Healthy runs, which are nearly all, never leave the database.
        """
        newest = self._engine.query("SELECT max(audit_seq) FROM runs WHERE audit_seq > $after", {"after": after})
        if not (last := newest.item()):
            return [], after
        sql = f"""
            SELECT run_id, audit_seq, live_seq > $after AS is_live FROM runs
            WHERE audit_seq > $after AND audit_seq <= $last AND (
                live_seq > $after AND (
                    severity IN $severities
                    OR verdict IN ('incomplete', 'audit_error')
                    OR verdict = 'running' AND cap_share >= $cap_share
                    OR cap_share IS NOT NULL AND unpriced_calls > 0
                )
                OR run_id IN ({_FIRING})
                OR run_id IN (SELECT run_id FROM aliases WHERE old_id IN ({_FIRING}))
            )
            ORDER BY audit_seq
        """
        params = {"after": after, "last": last, "severities": [*map(str, severities)], "cap_share": cap_share}
        return read(self._engine, Change, sql, params), last

    def dismissals(self, since_ns: int) -> list[Change]:
        """The runs that a review has called a false alarm since then, and that still have an alert from before it."""
        if not (reviewed := self._false_alarms("saved_ns >= $since", since=since_ns)):
            return []
        firing = {
            run_id
            for run_id, alerts in self._alerts_of(reviewed).items()
            if any(alert.ended_ns is None and alert.fired_ns <= reviewed[run_id] for alert in alerts)
        }
        sql = "SELECT run_id, audit_seq, false AS is_live FROM runs WHERE run_id IN $ids"
        return read(self._engine, Change, sql, {"ids": list(firing)}) if firing else []

    def audited(self, changes: Collection[Change]) -> list[Audited]:
        """These runs as they are now. One that has since been deleted or renamed is left out."""
        ids = [change.run_id for change in changes]
        deferred = set(self._engine.query("SELECT trace_id FROM traces WHERE deferred")["trace_id"])
        rows = self._engine.query(
            "SELECT run_id, report, arrived_ns FROM runs WHERE audit_seq >= $first AND run_id IN $ids",
            {"first": min(change.audit_seq for change in changes), "ids": ids},
        )
        alerts, false_alarms = self._alerts_of(ids), self._false_alarms("run_id IN $ids", ids=ids)
        found = []
        for run_id, report, arrived_ns in rows.iter_rows():
            run = msgspec.json.decode(report, type=Run)
            awaits_audit = not deferred.isdisjoint(run.trace_ids)
            found.append(Audited(run, arrived_ns, awaits_audit, alerts.get(run_id, []), false_alarms.get(run_id)))
        return found

    def service_alerts(self) -> list[Alert]:
        return read(self._engine, Alert, "SELECT * FROM alerts WHERE run_id IS NULL")

    def last_arrivals(self, since_ns: int) -> dict[str, int]:
        """When each service last sent a span live, of those that have since then."""
        sql = """
            SELECT resource, max(arrived_ns) AS last_ns FROM spans WHERE live AND arrived_ns >= $since
            GROUP BY resource ORDER BY last_ns
        """
        rows = self._engine.query(sql, {"since": since_ns}).iter_rows()
        return {str(msgspec.json.decode(resource).get("service.name")): last_ns for resource, last_ns in rows}

    def record(self, alerts: Collection[Alert], deliveries: Collection[Delivery]) -> None:
        self._engine.write(put(DELIVERIES, deliveries), put(ALERTS, alerts))

    def update(self, deliveries: Collection[Delivery]) -> None:
        self._engine.write(put(DELIVERIES, deliveries))

    def due(self, destination: str, now_ns: int, tried_before_ns: int, limit: int) -> list[Delivery]:
        """Queued messages whose time has come or whose last attempt was before the given moment.

        Oldest first, but spend goes ahead, as it may still be stopped. A resolution waits for what it resolves.
        """
        sql = f"""
            SELECT * FROM alert_deliveries WHERE {_SENDABLE} AND (due_ns <= $now OR tried_ns < $tried_before)
            ORDER BY status = 'firing' AND (has(rules, 'cap_exceeded') OR has(rules, 'cap_warning')) DESC,
                queued_ns, alert_id
            LIMIT {limit:d}
        """
        params = {"destination": destination, "now": now_ns, "tried_before": tried_before_ns}
        return read(self._engine, Delivery, sql, params)

    def next_due_ns(self, destination: str) -> int | None:
        sql = f"SELECT due_ns FROM alert_deliveries WHERE {_SENDABLE} ORDER BY due_ns LIMIT 1"
        first = self._engine.query(sql, {"destination": destination})
        return int(first.item()) if first.height else None

    def queued_for_others(self, destinations: Collection[str], before_ns: int) -> list[Delivery]:
        sql = """
            SELECT * FROM alert_deliveries WHERE state = 'queued' AND queued_ns < $before AND NOT destination IN $names
        """
        return read(self._engine, Delivery, sql, {"names": list(destinations), "before": before_ns})

    def _alerts_of(self, run_ids: Collection[str]) -> dict[str, list[Alert]]:
        """An alert that was written while its run was being renamed still has the old id, hence the aliases."""
        aliases = self._engine.query("SELECT old_id, run_id FROM aliases WHERE run_id IN $ids", {"ids": list(run_ids)})
        current = dict(aliases.iter_rows()) | {run_id: run_id for run_id in run_ids}
        by_run = defaultdict(list)
        for alert in read(self._engine, Alert, "SELECT * FROM alerts WHERE run_id IN $ids", {"ids": list(current)}):
            by_run[current[alert.run_id]].append(msgspec.structs.replace(alert, run_id=current[alert.run_id]))
        return dict(by_run)

    def _false_alarms(self, condition: str, **params: object) -> dict[str, int]:
        sql = f"SELECT run_id, saved_ns FROM reviews WHERE status = 'false_alarm' AND {condition}"
        return dict(self._engine.query(sql, params).iter_rows())
