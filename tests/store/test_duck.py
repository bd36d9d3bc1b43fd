"""The file: who may open it, and what happens when the disk is full."""

import resource
import subprocess
import sys
import threading
from collections import namedtuple

import duckdb
import polars as pl
import pytest

from store import StoreError, StoreInUse, StoreUnavailable, open_store
from store.duck import file
from store.engine import Insert, Put
from store.schema import ALIASES, FORMAT_VERSION
from tests.store.helpers import build, frame


@pytest.fixture
def path(tmp_path):
    return tmp_path / "it's a store.duckdb"


def contents(folder):
    return {entry.name: entry.read_bytes() for entry in folder.iterdir()}


def run_sql(path, sql):
    with duckdb.connect(str(path)) as connection:
        return connection.execute(sql).fetchall()


def test_only_the_owner_can_read_it(tmp_path):
    with open_store(tmp_path / "new" / "store") as store:
        store.spans.append(frame(build().spans))
        modes = {entry.name: entry.stat().st_mode & 0o777 for entry in tmp_path.rglob("*")}
    assert modes == {"new": 0o700, "store": 0o600, "store.wal": 0o600}


def test_a_restored_copy_becomes_private(path):
    open_store(path).close()
    path.chmod(0o644)
    open_store(path).close()
    assert path.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    "make",
    [
        lambda path: path.write_text("a,b\n1,2\n"),
        lambda path: path.write_bytes(b"SQLite format 3\0" + bytes(20_000)),
        lambda path: pl.DataFrame({"a": [1]}).write_parquet(path),
        lambda path: run_sql(path, "CREATE TABLE spans (a INT)"),
        lambda path: run_sql(path, "CREATE TABLE fanwatch (a INT)"),
        lambda path: run_sql(path, "CREATE TABLE fanwatch (format_version TEXT)"),
    ],
)
def test_another_file_is_left_untouched(path, make):
    make(path)
    before = contents(path.parent)
    with pytest.raises(StoreError, match="is not a fanwatch store"):
        open_store(path)
    assert contents(path.parent) == before


def test_a_folder_or_a_cut_file_gets_a_message(path):
    open_store(path).close()
    path.write_bytes(path.read_bytes()[:20_000])
    for location in (path, path.parent, path / "below"):
        with pytest.raises(StoreError, match=str(location)):
            open_store(location)
    assert path.stat().st_size == 20_000


def test_a_missing_store_is_made_only_on_request(path):
    with pytest.raises(StoreError, match="no store at"):
        open_store(path, create=False)
    assert not path.exists()


def test_a_newer_format_is_left_untouched(path):
    open_store(path).close()
    run_sql(path, "UPDATE fanwatch SET format_version = format_version + 1")
    before = contents(path.parent)
    with pytest.raises(StoreError, match="Upgrade fanwatch"):
        open_store(path)
    assert contents(path.parent) == before


def test_a_migration_runs_once_and_all_or_not_at_all(path, monkeypatch):
    open_store(path).close()
    step = "INSERT INTO aliases VALUES ('a', 'b')"
    monkeypatch.setattr(file, "FORMAT_VERSION", FORMAT_VERSION + 2)
    monkeypatch.setattr(file, "MIGRATIONS", {FORMAT_VERSION: step, FORMAT_VERSION + 1: "SELECT error('broken')"})
    with pytest.raises(StoreError, match="broken"):
        open_store(path)
    assert run_sql(path, "SELECT format_version FROM fanwatch") == [(FORMAT_VERSION,)]
    file.MIGRATIONS[FORMAT_VERSION + 1] = step
    for _ in range(2):
        with open_store(path) as store:
            assert len(store.engine.query("SELECT * FROM aliases")) == 2


def test_a_second_opener_is_refused_here_and_in_another_process(path):
    script = "import store, sys\ntry: store.open_store(sys.argv[1])\nexcept store.StoreInUse as error: print(error)"
    with open_store(path) as store:
        with pytest.raises(StoreInUse):
            open_store(path)
        store.upkeep.compact()
        other = subprocess.run([sys.executable, "-c", script, path], capture_output=True, text=True)
        assert "is in use by another process" in other.stdout


def test_a_failed_write_changes_nothing(path):
    with open_store(path) as store:
        good = Put(ALIASES, ALIASES.frame([{"old_id": "a", "run_id": "b"}]))
        with pytest.raises(duckdb.BinderException):
            store.engine.write(good, Insert(ALIASES, pl.DataFrame({"unknown": [1]})))
        assert store.engine.query("SELECT * FROM aliases").is_empty()


@pytest.mark.parametrize("runs_each", [5, 4000], ids=["log", "checkpoint"])
def test_a_full_disk_refuses_spans_and_the_store_recovers(path, runs_each):
    spans, acknowledged = pl.concat([frame(build().spans)] * runs_each), 0
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with open_store(path) as store:
        started = store.spans.healthy_since_ns
        resource.setrlimit(resource.RLIMIT_FSIZE, (1_500_000, limits[1]))
        try:
            for _ in range(3):
                with pytest.raises(StoreUnavailable):
                    for _ in range(1000):
                        store.spans.append(spans)
                        acknowledged += len(spans)
            assert store.spans.stats().spans >= acknowledged
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        store.spans.append(spans)
        assert store.spans.healthy_since_ns > started
    with open_store(path) as store:
        assert store.engine.backlog().spans >= acknowledged + len(spans)


def test_copies_check_for_room_first(path, monkeypatch):
    with open_store(path) as store:
        monkeypatch.setattr("shutil.disk_usage", lambda _: namedtuple("Usage", "free")(10**6))
        for copy in (store.upkeep.compact, lambda: store.engine.backup(path.with_name("backup"))):
            with pytest.raises(StoreError, match="has 1 MB free"):
                copy()
    assert list(path.parent.iterdir()) == [path]


def test_a_backup_overwrites_nothing(path):
    with open_store(path) as store, pytest.raises(StoreError, match="exists already"):
        store.engine.backup(path)


def test_backup_and_compaction_under_ingest_lose_nothing(path):
    from fanwatch.auditor import Auditor
    from fanwatch.settings import Settings

    sent, stop, backup = [], threading.Event(), path.with_name("backup")

    def ingest():
        while not stop.is_set():
            run = build("refused_and_hidden", len(sent))
            store.spans.append(frame(run.spans))
            sent.append(run)

    def verdicts(store):
        with Auditor(store, Settings()) as auditor:
            auditor.catch_up()
        return dict(store.engine.query("SELECT run_id, verdict FROM runs").iter_rows())

    with open_store(path) as store:
        with Auditor(store, Settings()) as auditor:
            auditor.start()
            thread = threading.Thread(target=ingest)
            thread.start()
            try:
                store.upkeep.compact()
                before = len(sent)
                store.engine.backup(backup)
                store.upkeep.compact()
            finally:
                stop.set()
                thread.join()
        assert verdicts(store) == {run.run_id: "hidden_gap" for run in sent}
        assert store.engine.query("SELECT count(*) FROM spans").item() == sum(len(run.spans) for run in sent)
    with open_store(backup) as restored:
        found = verdicts(restored)
        assert len(found) >= before > 0
        assert found == {run.run_id: "hidden_gap" for run in sent[: len(found)]}
