import pytest

from fanwatch.settings import Settings
from store import open_store


@pytest.fixture(params=["duckdb"])
def location(request, tmp_path):
    """Where a fresh store goes, on each engine. Tests that use it make up the contract suite."""
    return tmp_path / "store.duckdb"


@pytest.fixture
def store(location):
    with open_store(location) as store:
        yield store


@pytest.fixture
def auditor(store):
    from fanwatch.auditor import Auditor

    with Auditor(store, Settings()) as auditor:
        yield auditor


@pytest.fixture
def send(store, auditor):
    """Stores and audits spans."""
    from tests.store.helpers import frame

    def send(*span_lists, service="review-bot", live=True):
        store.spans.append(frame([span for spans in span_lists for span in spans], service), live=live)
        auditor.catch_up()

    return send
