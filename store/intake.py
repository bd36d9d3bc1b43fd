"""What has arrived lately and what was turned away, for someone whose traces do not show up."""

import threading
import time

import polars as pl

from store.engine import Delete, Engine, Put, StoreUnavailable
from store.peers import Peers
from store.schema import REJECTIONS

MOST_REJECTIONS = 200
_LONGEST_TEXT = 400
_MOST_ROWS = 200
_SAVE_SECONDS = 2


class Intake:
    def __init__(self, engine: Engine, peers: Peers) -> None:
        self._engine, self._peers = engine, peers
        self._unsaved: dict[tuple[str, str], tuple[int, int, int]] = {}
        self._timer: threading.Timer | None = None
        self._noting, self._saving = threading.Lock(), threading.Lock()

    def services(self, since_ns: int) -> pl.DataFrame:
        """service, spans, traces, traces_in_no_run, last_ns, dialects, runs: the latest sender first."""
        since = {"since": since_ns}
        services = self._engine.query(
            f"""SELECT service, sum(span_count) AS spans, count(*) AS traces,
                       sum(CASE WHEN in_run THEN 0 ELSE 1 END) AS traces_in_no_run, max(arrived_ns) AS last_ns
                FROM traces WHERE arrived_ns >= $since AND arrived_ns > 0
                GROUP BY service ORDER BY last_ns DESC LIMIT {_MOST_ROWS}""",
            since,
        )
        dialects = self._engine.query("SELECT DISTINCT service, dialects FROM traces WHERE arrived_ns >= $since", since)
        each = pl.col("dialects").list.explode(empty_as_null=False, keep_nulls=False).unique().sort()
        runs = self._engine.query(
            "SELECT service, count(*) AS runs FROM runs WHERE arrived_ns >= $since GROUP BY service", since
        )
        return (
            services.join(dialects.group_by("service").agg(each), on="service", how="left", maintain_order="left")
            .join(runs, on="service", how="left", maintain_order="left")
            .with_columns(pl.col("runs").fill_null(0))
        )

    def unpriced_models(self, since_ns: int) -> pl.DataFrame:
        """model, calls: those with usage and no price, in the runs that arrived since."""
        return self._engine.query(
            f"""SELECT model, sum(unpriced_calls) AS calls FROM run_models
                WHERE unpriced_calls > 0 AND tokens > 0 AND usd = 0
                AND run_id IN (SELECT run_id FROM runs WHERE arrived_ns >= $since AND unpriced_calls > 0)
                GROUP BY model ORDER BY calls DESC, model LIMIT {_MOST_ROWS}""",
            {"since": since_ns},
        )

    def reject(self, reason: str, service: str | None = None, spans: int = 0) -> None:
        """Note a refusal, of some spans or of a whole request. Never waits for the disk."""
        key = _clipped(reason), _clipped(service or "")
        with self._noting:
            requests, before, _ = self._unsaved.pop(key, (0, 0, 0))
            self._unsaved[key] = requests + 1, before + spans, time.time_ns()
            if len(self._unsaved) > MOST_REJECTIONS:
                del self._unsaved[next(iter(self._unsaved))]
            if self._timer is None:
                self._timer = threading.Timer(_SAVE_SECONDS, self.save)
                self._timer.daemon = True
                self._timer.start()

    def rejections(self) -> pl.DataFrame:
        """reason, service, requests, spans, last_ns: the latest first."""
        with self._saving:
            return self._merged(self._unsaved.copy()).head(MOST_REJECTIONS)

    def save(self) -> None:
        with self._saving:
            with self._noting:
                if self._timer:
                    self._timer.cancel()
                unsaved, self._unsaved, self._timer = self._unsaved, {}, None
            if not unsaved:
                return
            try:
                with self._peers.exclusive():
                    rows = self._merged(unsaved)
                    outdated = rows.slice(MOST_REJECTIONS).select(REJECTIONS.key)
                    self._engine.write(Put(REJECTIONS, rows.head(MOST_REJECTIONS)), Delete(REJECTIONS, outdated))
            except StoreUnavailable:  # which is when the page most needs to show them
                with self._noting:
                    for key, (requests, spans, last_ns) in unsaved.items():
                        later = self._unsaved.get(key, (0, 0, last_ns))
                        self._unsaved[key] = requests + later[0], spans + later[1], later[2]
                    self._unsaved = dict(sorted(self._unsaved.items(), key=lambda item: item[1][2])[-MOST_REJECTIONS:])

    def _merged(self, unsaved: dict[tuple[str, str], tuple[int, int, int]]) -> pl.DataFrame:
        noted = pl.DataFrame([(*key, *counts) for key, counts in unsaved.items()], REJECTIONS.schema, orient="row")
        rows = pl.concat([self._engine.query("SELECT * FROM rejections"), noted])
        totals = rows.group_by(REJECTIONS.key).agg(pl.sum("requests", "spans"), pl.max("last_ns"))
        return totals.sort("last_ns", descending=True)


def _clipped(text: str) -> str:
    return text[:_LONGEST_TEXT].encode(errors="replace").decode()
