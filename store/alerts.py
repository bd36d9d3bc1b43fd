"""Alerts as people see them: what fired, where it went, and the mutes. `store.outbox` is the sender's side."""

import uuid
from collections import defaultdict
from collections.abc import Collection
from enum import StrEnum
from typing import TypeVar

import msgspec
import polars as pl
from msgspec import Struct

from fanout.report import Severity
from store.engine import Engine, Params, Put, Table

_TEXT, _INT, _TEXTS = pl.String(), pl.Int64(), pl.List(pl.String())
_SCOPE = {"service": _TEXT, "environment": _TEXT, "task": _TEXT}

ALERTS = Table(
    "alerts",
    ("id",),
    pl.Schema(
        {
            "id": _TEXT,
            "run_id": _TEXT,
            **_SCOPE,
            "topic": _TEXT,
            "rules": _TEXTS,
            "severity": _TEXT,
            "summary": _TEXT,
            "fired_ns": _INT,
            "state": _TEXT,
            "ended_ns": _INT,
            "resolution": _TEXT,
        }
    ),
)
DELIVERIES = Table(
    "alert_deliveries",
    ("alert_id", "destination", "status"),
    pl.Schema(
        {
            "alert_id": _TEXT,
            "destination": _TEXT,
            "status": _TEXT,
            "run_id": _TEXT,
            "rules": _TEXTS,
            "message": _TEXT,
            "queued_ns": _INT,
            "state": _TEXT,
            "attempts": _INT,
            "tried_ns": _INT,
            "due_ns": _INT,
            "error": _TEXT,
        }
    ),
    bulky=("message",),
)
MUTES = Table(
    "alert_mutes",
    ("id",),
    pl.Schema({"id": _TEXT, "until_ns": _INT, **_SCOPE, "rule": _TEXT, "note": _TEXT}),
)
CURSORS = Table("alert_cursors", ("name",), pl.Schema({"name": _TEXT, "audit_seq": _INT}))
ALERT_TABLES = (ALERTS, DELIVERIES, MUTES, CURSORS)


class AlertState(StrEnum):
    FIRING = "firing"
    RESOLVED = "resolved"
    DISMISSED = "dismissed"  # resolved by a review that says false alarm


class Status(StrEnum):
    """What a message says of its alert."""

    FIRING = "firing"
    RESOLVED = "resolved"


class DeliveryState(StrEnum):
    QUEUED = "queued"  # with an `error`, it is being retried
    SENT = "sent"
    MUTED = "muted"
    FAILED = "failed"  # given up


class Alert(Struct, frozen=True, kw_only=True):
    id: str
    run_id: str | None  # None for an alert about a whole service
    service: str
    environment: str
    task: str
    topic: str  # its gravest piece of news, with which it resolves
    rules: list[str]
    severity: Severity
    summary: str
    fired_ns: int
    state: AlertState = AlertState.FIRING
    ended_ns: int | None = None
    resolution: str | None = None  # why it ended, as a sentence


class Delivery(Struct, frozen=True, kw_only=True):
    """One message to one destination. It holds the destination's name, never its address."""

    alert_id: str
    destination: str
    status: Status
    run_id: str | None
    rules: list[str]  # those for which it was routed there
    message: str  # JSON
    queued_ns: int
    state: DeliveryState = DeliveryState.QUEUED
    attempts: int = 0
    tried_ns: int = 0  # the last attempt
    due_ns: int = 0  # the next one, while it is queued
    error: str | None = None  # of the last attempt


class Mute(Struct, frozen=True, kw_only=True):
    """Holds back the alerts that equal it in every field that is set."""

    id: str
    until_ns: int
    service: str | None = None
    environment: str | None = None
    task: str | None = None
    rule: str | None = None
    note: str = ""


class Fired(Struct, frozen=True):
    alert: Alert
    deliveries: list[Delivery]  # none where no destination is set or no route matches


class Backlog(Struct, frozen=True):
    """The undelivered messages of one destination."""

    destination: str
    queued: int
    retrying: int  # of those queued
    failed: int
    oldest_queued_ns: int | None


Row = TypeVar("Row")


def read(engine: Engine, kind: type[Row], sql: str, params: Params | None = None) -> list[Row]:
    return [msgspec.convert(row, kind, strict=False) for row in engine.query(sql, params).iter_rows(named=True)]


def put(table: Table, rows: Collection[Struct]) -> Put:
    return Put(table, table.frame(msgspec.to_builtins(list(rows))))


class Alerts:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def recent(
        self, limit: int = 50, offset: int = 0, *, run_id: str | None = None, only_failed: bool = False
    ) -> list[Fired]:
        """Newest first. `only_failed` keeps those with a delivery that was given up or is being retried."""
        where, params = _filter(run_id, only_failed)
        sql = f"SELECT * FROM alerts WHERE {where} ORDER BY fired_ns DESC, id LIMIT {limit:d} OFFSET {offset:d}"
        alerts = read(self._engine, Alert, sql, params)
        deliveries = self.deliveries([alert.id for alert in alerts])
        return [Fired(alert, deliveries.get(alert.id, [])) for alert in alerts]

    def count(self, *, run_id: str | None = None, only_failed: bool = False) -> int:
        where, params = _filter(run_id, only_failed)
        return int(self._engine.query(f"SELECT count(*) FROM alerts WHERE {where}", params).item())

    def deliveries(self, alert_ids: Collection[str]) -> dict[str, list[Delivery]]:
        sql = "SELECT * FROM alert_deliveries WHERE alert_id IN $ids ORDER BY destination, status"
        by_alert = defaultdict(list)
        for delivery in read(self._engine, Delivery, sql, {"ids": list(alert_ids)}) if alert_ids else []:
            by_alert[delivery.alert_id].append(delivery)
        return dict(by_alert)

    def backlog(self) -> list[Backlog]:
        sql = """
            SELECT destination,
                count(CASE WHEN state = 'queued' THEN 1 END) AS queued,
                count(CASE WHEN state = 'queued' AND attempts > 0 THEN 1 END) AS retrying,
                count(CASE WHEN state = 'failed' THEN 1 END) AS failed,
                min(CASE WHEN state = 'queued' THEN queued_ns END) AS oldest_queued_ns
            FROM alert_deliveries WHERE state IN ('queued', 'failed') GROUP BY destination ORDER BY destination
        """
        return read(self._engine, Backlog, sql)

    def mutes(self, now_ns: int) -> list[Mute]:
        """Those that last beyond this moment, the first to expire first."""
        sql = "SELECT * FROM alert_mutes WHERE until_ns > $now ORDER BY until_ns, id"
        return read(self._engine, Mute, sql, {"now": now_ns})

    def add_mute(
        self,
        until_ns: int,
        *,
        service: str | None = None,
        environment: str | None = None,
        task: str | None = None,
        rule: str | None = None,
        note: str = "",
    ) -> Mute:
        mute = Mute(
            id=uuid.uuid4().hex,
            until_ns=until_ns,
            service=service or None,
            environment=environment or None,
            task=task or None,
            rule=rule or None,
            note=note,
        )
        self._engine.write(put(MUTES, [mute]))
        return mute

    def lift_mute(self, mute_id: str, now_ns: int) -> None:
        """Ends it now. What fired while it lasted stays muted."""
        lifted = [msgspec.structs.replace(mute, until_ns=now_ns) for mute in self.mutes(now_ns) if mute.id == mute_id]
        self._engine.write(put(MUTES, lifted))


def _filter(run_id: str | None, only_failed: bool) -> tuple[str, Params]:
    conditions = ["true" if run_id is None else "run_id = $run_id"]
    if only_failed:
        conditions.append(
            "id IN (SELECT alert_id FROM alert_deliveries WHERE state IN ('queued', 'failed') AND error IS NOT NULL)"
        )
    return " AND ".join(conditions), {} if run_id is None else {"run_id": run_id}
