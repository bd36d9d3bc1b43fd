"""Opening a ClickHouse store, and copying a DuckDB one into it."""

import logging
import time

import msgspec
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from dashboard import routes
from dashboard.address import Address
from dashboard.context import Context
from fanwatch.alerts.alerter import Alerter
from fanwatch.alerts.courier import Courier
from fanwatch.alerts.destinations import open_destinations
from fanwatch.auditor import Auditor
from fanwatch.config import load_settings
from fanwatch.errors import UserError
from fanwatch.metrics import Metrics
from fanwatch.settings import Settings
from store import StoreError, open_store
from store.clickhouse import schema
from store.clickhouse.client import Database
from store.clickhouse.copy import copy_store
from store.clickhouse.url import parse
from store.reviews import ReviewStatus
from store.tables import TABLES
from tests.fanwatch.alerts.receivers import Hook
from tests.runs import CASES, encode
from tests.servers import Server, build_run
from tests.store.databases import CLICKHOUSES, on_clickhouse
from tests.store.gateway import PASSWORD
from tests.store.helpers import build, frame


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("clickhouse://me:hunter2@db:9000/traces", "native port"),
        ("clickhouse://me:hunter2/traces", "no host, or a bad port"),
        ("clickhouse:/me:hunter2@db/traces", "clickhouse://USER"),
        ("clickhouse://db/traces?password=hunter2", "unknown option"),
        ("clickhouse://me:hunter2@db/my-traces", "letters, digits and _"),
        ("chdb://relative", "in full"),
    ],
)
def test_a_bad_url_is_explained_and_never_quoted(url, cause):
    with pytest.raises(UserError, match=cause) as error:
        load_settings(db=url)
    assert "hunter2" not in str(error.value)


@pytest.mark.parametrize("flags", [{"share": "0/2"}, {"share": "3/2"}, {"share": "2"}, {"roles": "ingest,all"}])
def test_bad_roles_and_shares_are_refused(flags):
    with pytest.raises(UserError, match=next(iter(flags))):
        load_settings(**flags)


def test_roles_need_clickhouse(fanwatch):
    done = fanwatch("serve", "--db", "store.duckdb", "--port", 0, "--roles", "web")
    assert done.returncode == 2 and "need ClickHouse" in done.stderr


def test_a_wrong_password_is_named_as_the_cause(gateway_url):
    with pytest.raises(StoreError, match="Authentication failed") as error:
        open_store(gateway_url.replace(PASSWORD, "hunter2"))
    assert "hunter2" not in str(error.value) + repr(Settings(db=gateway_url.replace(PASSWORD, "hunter2")))


@on_clickhouse
def test_a_database_that_is_no_store_is_left_alone(location):
    with pytest.raises(StoreError, match="There is no store"):
        open_store(location, create=False)
    db = Database(target := parse(location))
    db.command(f"CREATE DATABASE {target.database}")
    db.command(f"CREATE TABLE {target.database}.spans (id UInt8) ENGINE = Memory")
    db.close()
    with pytest.raises(StoreError, match="not a fanwatch store"):
        open_store(location)


@on_clickhouse
def test_an_older_store_is_migrated_and_a_newer_one_refused(location, monkeypatch):
    open_store(location).close()
    with monkeypatch.context() as patch:
        statement = "ALTER TABLE reviews{on_cluster} ADD COLUMN IF NOT EXISTS author String"
        patch.setattr(schema, "MIGRATIONS", {schema.FORMAT_VERSION: (statement,)})
        patch.setattr(schema, "FORMAT_VERSION", schema.FORMAT_VERSION + 1)
        with open_store(location) as store:
            assert "author" in store.engine.query("SELECT * FROM reviews")
    with pytest.raises(StoreError, match="Upgrade fanwatch"):
        open_store(location)


def test_every_format_has_its_migration():
    assert sorted(schema.MIGRATIONS) == list(range(1, schema.FORMAT_VERSION))


@on_clickhouse
def test_tables_on_a_cluster_are_replicated_and_their_ddl_parses(store):
    for table in (schema.STATE, schema.LEASES, schema.MEMBERS, schema.ARRIVALS, *TABLES):
        ddl = store.engine.query("SELECT formatQuery($ddl)", {"ddl": schema.create_table(table, "db", "main")}).item()
        assert "ON CLUSTER main" in ddl and "ENGINE = Replicated" in ddl


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """A DuckDB store with every case, sent alerts, a review, and a run that awaits its audit."""
    path, hook = tmp_path_factory.mktemp("original") / "store.duckdb", Hook()
    settings = Settings(webhook=hook.url, settle=0)
    with open_store(path) as store, Auditor(store, settings) as auditor:
        store.spans.append(frame([span for case in CASES for span in build(case).spans] + build(seed=1).spans[:-1]))
        auditor.catch_up()
        store.reviews.save(build("refused_and_hidden").run_id, ReviewStatus.CONFIRMED, "seen")
        store.alerts.add_mute(2**62, service="other")
        store.intake.reject("too large")
        store.intake.save()
        alert(store, settings)
        store.spans.append(frame(build("refused_and_hidden", "waiting").spans))
        assert hook.alerts
        yield store, settings, hook
    hook.down()


def alert(store, settings):
    destinations = open_destinations(settings)
    Alerter(store, settings, destinations, public_url="").step()
    for name, destination in destinations.items():
        while Courier(name, destination, store).step() == 0:
            pass


@pytest.fixture(scope="module", params=CLICKHOUSES)
def copied(request, original, databases):
    def interrupt(step, *_):
        if "workers" in step:
            raise KeyboardInterrupt

    with databases.location(request.param, None) as url:
        with pytest.raises(KeyboardInterrupt):
            copy_store(original[0].engine, url, interrupt)
        with pytest.raises(StoreError, match="has not finished"):
            open_store(url)
        copy_store(original[0].engine, url, lambda *_: None)
        with pytest.raises(StoreError, match="holds data already"):
            copy_store(original[0].engine, url, lambda *_: None)
        with open_store(url) as store:
            yield store


def test_a_copy_has_the_same_rows_pages_and_figures_and_repeats_no_alert(original, copied, caplog, monkeypatch):
    store, settings, hook = original
    for table in TABLES:
        rows = [each.engine.query(f"SELECT * FROM {table.name}") for each in (store, copied)]
        lists = pl.col(pl.List(pl.String)).fill_null([])  # ClickHouse has no null list
        assert_frame_equal(*(each.with_columns(lists).sort(table.key or "seq") for each in rows))

    with monkeypatch.context() as patch:
        patch.setattr(time, "time_ns", lambda now=time.time_ns(): now)  # noqa: B008
        patch.setattr(time, "time", lambda now=time.time(): now)  # noqa: B008
        run = store.runs.get(build("refused_and_hidden").run_id)
        run_path = f"/runs/{run.run_id}"
        paths = ["/", "/runs", "/runs?q=auth&sort=usd", "/cost", "/cost?by=model", "/cost?by=day", "/alerts", "/setup"]
        for path in [*paths, run_path, f"{run_path}?view=spans", f"{run_path}?worker={run.workers[0].id}"]:
            assert drawn(copied, path) == drawn(store, path), path
        assert figures(copied) == figures(store)
    assert [record for record in caplog.records if record.levelno >= logging.ERROR] == []

    told = len(hook.alerts)
    with Auditor(copied, settings) as auditor:
        auditor.catch_up()
    alert(copied, settings)
    assert [news["run_id"] for news in hook.alerts[told:]] == [build("refused_and_hidden", "waiting").run_id]


def drawn(store, path):
    page = routes.render(Context(store=store, import_file=None), Address.parse(f"http://localhost{path}", ""))
    return msgspec.to_builtins(list(page.regions), enc_hook=lambda component: component.to_plotly_json())


def figures(store):
    return [line for line in Metrics(store, [], None).render().splitlines() if line.startswith(b"fanwatch_")]


def test_commands_copy_a_store_and_go_through_the_server_that_holds_the_embedded_engine(fanwatch, tmp_path):
    server = Server(tmp_path, db=f"chdb://{tmp_path}/engine")
    spans = [span for run_id in ("kept", "doomed") for span in build_run(run_id=run_id)[0]]
    assert fanwatch("import", "--db", "old.duckdb", "-", input=encode(spans)).returncode == 0
    assert f"Copied {len(spans)} spans, 2 runs" in server.command("copy", "old.duckdb").stdout
    try:
        server.start()
        assert server.command("delete", "doomed").returncode == 0
        assert "BACKUP DATABASE" in server.command("backup", "file").stderr
        assert [run["run_id"] for run in server.get("/api/v1/runs")["runs"]] == ["kept"]
        assert server.stop() == 0
    finally:
        server.kill()
