"""A store of every format that was ever released must open."""

import lzma

import pytest

from fanwatch.auditor import Auditor
from fanwatch.settings import Settings
from store import open_store
from store.schema import FORMAT_VERSION
from store.tables import TABLES
from tests.fixtures.stores.make import FOLDER


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_store_of_each_format_opens_and_works(tmp_path, version):
    path = tmp_path / "store"
    path.write_bytes(lzma.decompress((FOLDER / f"format-{version}.duckdb.xz").read_bytes()))
    with open_store(path) as store, Auditor(store, Settings()) as auditor:
        for table in TABLES:
            columns = store.engine.query(f"SELECT * FROM {table.name} LIMIT 0").schema
            assert dict(columns) == dict(table.schema), f"{table.name} changed, and needs a migration"
        assert store.runs.get("gap").verdict == "hidden_gap"
        assert store.spans.stats().pending == 1
        assert auditor.reaudit().runs == 3
        verdicts = dict(store.runs.page().rows["run_id", "verdict"].rows())
        assert verdicts == {"gap": "hidden_gap", "clean": "verified", "waiting": "hidden_gap"}
        assert store.reviews.get("gap").note == "seen"
