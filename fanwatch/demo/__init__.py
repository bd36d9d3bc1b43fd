"""Made-up runs for `fanwatch demo`. They are spans like any others, and the real auditor judges them."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from decimal import Decimal
from random import Random
from typing import Any

import polars as pl

from fanwatch.demo.files import recent_sample_spans
from fanwatch.demo.history import DAY_NS, Samples
from fanwatch.demo.live import LiveRuns
from fanwatch.demo.recording import Recording, decoded
from ingest.prices import Prices, PriceSettings
from store import Store, StoreUnavailable
from store.reviews import ReviewStatus
from store.scope import Scope

logger = logging.getLogger(__name__)

DEMO_SETTINGS: dict[str, Any] = {
    "review_hourly_rate": Decimal(60),
    "settle": 1,
    "services": {"legal-intake": {"cap": {"tokens": 400_000}}},
}

_ALERTING_NS = 2 * DAY_NS  # runs this recent arrive as live ones do, so they raise alerts, and nobody has reviewed them
_LONGEST_WAIT_SECONDS = 60
_NOTES = {
    ReviewStatus.CONFIRMED: (
        "The answer left this part out. Ran it again.",
        "The lead never read the error. Its prompt now asks for the missing parts.",
    ),
    ReviewStatus.FALSE_ALARM: ("The lead did this part itself, in its last turn.",),
}


@contextmanager
def sample_runs(store: Store, seed: int = 7) -> Iterator[None]:
    """Fill a store whose auditor is running, and keep some runs under way until the block ends."""
    now_ns = time.time_ns()
    samples = Samples(seed, Prices(PriceSettings()))
    _append_history(store, list(samples.history(now_ns)), now_ns)
    live = LiveRuns(samples, now_ns)
    store.spans.append(live.due(now_ns))
    _wait_until_audited(store)
    _review_gaps(store, Random(seed), until_ns=now_ns - _ALERTING_NS)
    stopped = threading.Event()
    feeder = threading.Thread(target=_feed, args=(store, live, stopped), name="demo", daemon=True)
    feeder.start()
    try:
        yield
    finally:
        stopped.set()
        feeder.join()


def _append_history(store: Store, runs: list[Recording], now_ns: int) -> None:
    def alerts(run: Recording) -> bool:
        has_lead = not run.spans[0].parent_id
        return has_lead and run.start_ns > now_ns - _ALERTING_NS

    past = decoded(run for run in runs if not alerts(run))
    store.spans.append(pl.concat([past, *recent_sample_spans(now_ns)]), live=False)
    store.spans.append(decoded(filter(alerts, runs)))


def _wait_until_audited(store: Store) -> None:
    deadline = time.monotonic() + _LONGEST_WAIT_SECONDS
    while store.spans.stats().pending and time.monotonic() < deadline:
        time.sleep(0.05)


def _review_gaps(store: Store, random: Random, until_ns: int) -> None:
    for gap in store.overview.unreviewed_gaps(Scope(until_ns=until_ns), limit=1000).items:
        if random.random() < 0.8:
            status = ReviewStatus.FALSE_ALARM if random.random() < 0.12 else ReviewStatus.CONFIRMED
            store.reviews.save(gap.run_id, status, random.choice(_NOTES[status]), Decimal(random.randint(1, 4)))


def _feed(store: Store, live: LiveRuns, stopped: threading.Event) -> None:
    while not stopped.wait(2):
        try:
            store.spans.append(live.due(time.time_ns()))
        except StoreUnavailable as error:
            logger.warning("Some sample spans were not stored: %s", error)
