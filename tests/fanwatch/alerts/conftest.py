import time

import pytest

from store import open_store
from tests.fanwatch.alerts.receivers import Mailbox
from tests.fanwatch.alerts.watching import Clock, Watcher


@pytest.fixture
def mailbox():
    mailbox = Mailbox()
    yield mailbox
    mailbox.close()


@pytest.fixture
def location(request, databases, tmp_path):
    """DuckDB, unless the test is marked `on_each_engine`: the logic is the same, and ClickHouse is slower."""
    with databases.location(getattr(request, "param", "duckdb"), tmp_path) as location:
        yield location


@pytest.fixture
def watch(location, monkeypatch, hook):
    """`watch(TOML)` gives a `Watcher` whose webhook is `hook`."""
    clock, watchers = Clock(), []
    monkeypatch.setattr(time, "time_ns", clock)
    with open_store(location) as store:
        yield lambda config="": watchers.append(Watcher(store, clock, hook, config)) or watchers[-1]
        for watcher in watchers:
            watcher.auditor.stop()
