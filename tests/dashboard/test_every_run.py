"""Every built case and real capture has a run page, worker pages and a spans page that can be drawn."""

import logging
from pathlib import Path

import pytest

from dashboard import routes
from dashboard.address import Address
from dashboard.context import Context
from store import open_store
from tests.runs import CASES, encode
from tests.servers import build_run

CAPTURES = Path(__file__).parents[1] / "captures"


@pytest.fixture
def store(fanwatch, tmp_path):
    for seed, case in enumerate(CASES):
        spans, _ = build_run(case, seed=seed)
        (tmp_path / f"{case}.pb").write_bytes(encode(spans[:-1] if seed % 8 == 7 else spans))  # some lack their lead
    captures = [path for path in CAPTURES.glob("*/swallowed.*") if "truth" not in path.name]
    imported = fanwatch("import", "--db", "store.duckdb", *tmp_path.glob("*.pb"), *captures)
    assert imported.returncode == 0, imported.stderr
    with open_store(tmp_path / "store.duckdb") as opened:
        yield opened


def test_each_is_drawn(store, caplog):
    context, home = Context(store=store, import_file=None), Address("/")
    run_ids = store.runs.newest(limit=500)[0]["run_id"]
    assert len(run_ids) > len(CASES)
    for run in store.runs.get_many(run_ids).values():
        assert routes.render(context, home.to_run(run.run_id)).title == run.name
        routes.render(context, home.to_run(run.run_id, view="spans"))
        for worker in run.workers[-1:]:
            assert routes.render(context, home.to_run(run.run_id, worker=worker.id)).title.startswith(worker.label)
    assert [record.exc_text for record in caplog.records if record.levelno >= logging.ERROR] == []
