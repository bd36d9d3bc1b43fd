import pytest

from fanwatch.settings import Settings
from store import open_store
from store.clickhouse.url import parse
from tests.store.databases import SERVER


@pytest.fixture
def gateway(databases):
    from tests.store.gateway import Gateway

    gateway = Gateway(databases.folder)
    yield gateway
    gateway.close()


@pytest.fixture
def gateway_url(databases, gateway, tmp_path):
    with databases.location("chdb", tmp_path) as url:
        yield gateway.url(parse(url).database)


@pytest.fixture
def served_url(request, databases, tmp_path):
    """A fresh database that other processes can reach."""
    if SERVER:
        with databases.location("server", tmp_path) as url:
            yield url
    else:
        yield request.getfixturevalue("gateway_url")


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
