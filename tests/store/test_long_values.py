"""Prompts and reports of any length."""

import json
import random

import polars as pl
import pytest

from store import StoreUnavailable, open_store
from store.duck import pool
from store.duck.overflow import OVERFLOW, PART_BYTES
from tests.runs import SECOND, Run, tag
from tests.store.helpers import build, frame


def with_prompts(run, seed=0):
    rnd = random.Random(seed)
    for span in run.spans:
        length = rnd.choice([10, PART_BYTES // 3, PART_BYTES, 5 * PART_BYTES])
        tag(span, {"prompt": "".join(rnd.choices('ab@"é字🙂', k=length))})
        span.events.add(name="@" + "e" * rnd.choice([1, 2 * PART_BYTES]))
    return run


def texts(spans):
    return spans.sort("span_id")["attributes", "events"].rows()


def parts_left(store):
    return sum(store.engine.query(f"SELECT count(*) FROM {table.name}").item() for table in OVERFLOW.values())


@pytest.mark.parametrize("seed", range(3))
def test_long_values_come_back_as_they_were_sent(store, send, seed):
    runs = [with_prompts(build(seed=number), seed + number) for number in range(3)]
    send(runs[0].spans, runs[1].spans[:9])
    send(runs[1].spans[9:], runs[2].spans)
    for run in runs:
        assert texts(store.spans.of_run(store.runs.get(run.run_id))) == texts(frame(run.spans))
    streamed = pl.concat(store.engine.stream("SELECT * FROM spans"))
    assert texts(streamed) == texts(frame([span for run in runs for span in run.spans]))


@pytest.mark.parametrize("location", ["duckdb"], indirect=True)
def test_parts_are_copied_replaced_and_deleted_with_their_rows(store, auditor, send, tmp_path):
    run = Run(random.Random(0), 1_700_000_000 * SECOND)
    for _ in range(40):
        run.worker()
    run.end("verified")
    send(with_prompts(run).spans)
    stored = parts_left(store)
    assert store.engine.query("SELECT count(*) FROM runs_overflow").item() > 1
    auditor.reaudit()
    store.upkeep.compact()
    assert parts_left(store) == stored
    store.engine.backup(tmp_path / "backup")
    with open_store(tmp_path / "backup") as restored:
        report = restored.runs.get(run.run_id)
        assert len(report.workers) == 40
        assert texts(restored.spans.of_run(report)) == texts(frame(run.spans))
    store.upkeep.delete_run(run.run_id)
    assert parts_left(store) == 0


def test_a_stretch_of_long_prompts_needs_no_more_memory(tmp_path, caplog):
    prompt = json.dumps({"prompt": "word " * 30_000})
    spans = pl.concat([frame(build().spans)] * 3).head(100).with_columns(attributes=pl.lit(prompt))
    with open_store(tmp_path / "store") as store:
        for _ in range(21):
            store.spans.append(spans)
    with open_store(tmp_path / "store") as store:
        assert store.engine.query("SELECT attributes FROM spans ORDER BY seq LIMIT 1").item() == prompt
    assert not caplog.records


def test_rows_that_do_not_fit_the_memory_limit_raise_it(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(pool, "MEMORY_MB", 24)
    spans = pl.concat([frame(build().spans)] * 60)
    spans = spans.with_columns(status_message=pl.int_range(len(spans)).cast(pl.String) + "x" * 30_000)
    with open_store(tmp_path / "store") as store:
        for _ in range(8):  # as a sender retries
            try:
                store.spans.append(spans)
                read = store.engine.query("SELECT DISTINCT status_message FROM spans")
                break
            except StoreUnavailable:
                continue
    assert len(read) == len(spans)
    assert "needs more memory" in caplog.text
