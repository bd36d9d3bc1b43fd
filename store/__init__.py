"""Schema, migrations, writes and every query. The only package with SQL."""

from pathlib import Path
from typing import Self

from store.alerts import Alerts
from store.audits import Audits
from store.costs import Costs
from store.duck.engine import DuckEngine
from store.engine import Engine, StoreError, StoreInUse, StoreUnavailable
from store.export import Export
from store.intake import Intake
from store.location import is_url
from store.outbox import Outbox
from store.overview import Overview
from store.peers import EVERY_TRACE, Peers, Share
from store.reviews import Reviews
from store.runs import Runs
from store.spans import Spans
from store.upkeep import Upkeep

__all__ = ["Store", "StoreError", "StoreInUse", "StoreUnavailable", "open_store"]


class Store:
    """The areas of one store. Each is safe to use from any thread."""

    def __init__(self, engine: Engine, peers: Peers) -> None:
        self.engine, self.peers = engine, peers
        self.spans = Spans(engine)
        self.runs = Runs(engine)
        self.audits = Audits(engine, peers)
        self.intake = Intake(engine, peers)
        self.export = Export(engine, self.audits)
        self.upkeep = Upkeep(engine, self.audits, self.runs, self.spans)
        self.costs = Costs(engine)
        self.overview = Overview(engine)
        self.reviews = Reviews(engine)
        self.alerts = Alerts(engine)
        self.outbox = Outbox(engine)

    @property
    def revision(self) -> int:
        """Changes whenever the stored data does."""
        return self.engine.revision

    def close(self) -> None:
        self.intake.save()
        self.engine.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def open_store(location: str | Path, *, create: bool = True, share: Share = EVERY_TRACE) -> Store:
    """A DuckDB file, or a ClickHouse URL. `share` has the traces that an auditor on this store looks after."""
    if is_url(location):
        from store.clickhouse.engine import ClickHouseEngine

        engine = ClickHouseEngine(str(location), share, create=create)
        return Store(engine, engine.peers)
    if not create and not Path(location).exists():
        raise StoreError(f"There is no store at {location}. Name one with --db.")
    return Store(DuckEngine(Path(location)), Peers())
