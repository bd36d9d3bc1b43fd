"""Retention, deleting and exporting."""

import csv
import io

import polars as pl
import pytest
from pydantic import ValidationError

from fanwatch.retention import Janitor, RetentionSettings, prune
from store.export import write_csv, write_parquet
from store.reviews import ReviewStatus
from store.runs import RunFilter
from store.tables import TABLES
from tests.runs import tag
from tests.servers import wait_for
from tests.store.helpers import build


def everything(store):
    return "\n".join(store.engine.query(f"SELECT * FROM {table.name}").write_json() for table in TABLES)


def no_run(days_ago):
    run = build(seed=f"plain{days_ago}", days_ago=days_ago)
    run.spans.clear()
    run.span(b"", "GET /", 0, 1, {})
    return run


def test_nothing_goes_by_default(store, send):
    send(build(days_ago=900).spans, no_run(900).spans)
    before = everything(store)
    assert prune(store, RetentionSettings()).spans == 0
    assert everything(store) == before


def test_old_runs_go_whole_and_other_traces_sooner(store, send):
    old, young = build("workers_in_their_own_traces", days_ago=40), build(days_ago=20)
    send(old.spans, young.spans, no_run(3).spans, no_run(1).spans)
    store.reviews.save(old.run_id, ReviewStatus.CONFIRMED)
    policy, before = RetentionSettings(runs="30d", other_traces="2d"), everything(store)
    for dry_run in (True, False):
        assert everything(store) == before
        pruned = prune(store, policy, dry_run=dry_run)
        assert (pruned.spans, pruned.runs, pruned.summarised, pruned.other_traces) == (len(old.spans) + 1, 1, 0, 1)
    assert not any(mark in everything(store) for mark in (old.run_id, *(span.trace_id.hex() for span in old.spans)))
    assert store.spans.stats().spans == len(young.spans) + 1
    assert len(store.spans.of_run(store.runs.get(young.run_id))) == len(young.spans)


def test_a_run_with_an_unset_clock_ages_from_its_arrival(store, send):
    run = build()
    for span in run.spans:
        span.start_time_unix_nano = span.end_time_unix_nano = 0
    send(run.spans)
    assert prune(store, RetentionSettings(runs="1d"), compact=False).spans == 0


def test_a_summary_has_no_content_and_nothing_damages_it(store, auditor, send):
    run = build("workers_in_their_own_traces", days_ago=40)
    for span in run.spans:
        if any(attribute.key == "fanout.gate.answer" for attribute in span.attributes):
            tag(span, {"fanout.gate.reason": "private reason"})
    contents = ("private reason", "for correctness", "provider timed out")
    send(run.spans)
    store.reviews.save(run.run_id, ReviewStatus.CONFIRMED)
    whole = store.runs.get(run.run_id)
    assert all(content in everything(store) for content in contents)
    assert prune(store, RetentionSettings(runs="30d", summaries="forever")).summarised == 1
    assert not any(content in everything(store) for content in contents)
    summary = store.runs.get(run.run_id)
    assert (summary.verdict, summary.spend, summary.findings) == (whole.verdict, whole.spend, whole.findings)
    assert store.spans.of_run(summary).is_empty()

    for late in (run.spans[:1], run.spans[3:9], run.spans[-1:], run.spans):
        send(late)
        auditor.reaudit()
        assert store.runs.get(run.run_id) == summary
        assert store.runs.page().total == 1
    assert store.reviews.get(run.run_id)

    prune(store, RetentionSettings(runs="30d", summaries="35d"))
    assert run.run_id not in everything(store)


def test_a_new_run_may_reuse_the_id_of_a_summary(store, send):
    old, new = build(seed=1, days_ago=40), build("refused_and_hidden")
    for run in (old, new):
        tag(run.spans[-1], {"fanout.run.id": "nightly"})
    send(old.spans)
    prune(store, RetentionSettings(runs="30d", summaries="90d"), compact=False)
    for _ in range(2):
        send(new.spans)
        rows = store.runs.page().rows
        assert rows["verdict"].to_list() == ["hidden_gap", "verified"]
        assert [store.runs.get(run_id).run_id for run_id in rows["run_id"]] == [f"nightly~{new.run_id}", "nightly"]


def two_runs_in_one_trace():
    runs = build(seed=1, days_ago=40), build(seed=2)
    for name, run in zip("ab", runs, strict=True):
        tag(run.spans[-1], {"fanout.run.id": name})
        for span in run.spans:
            span.trace_id = runs[0].trace
    return runs


def test_a_trace_is_kept_while_one_of_its_runs_is_young(store, send):
    send(*(run.spans for run in two_runs_in_one_trace()))
    before = everything(store)
    prune(store, RetentionSettings(runs="30d"), compact=False)
    assert everything(store) == before


def test_the_janitor_applies_the_policy(store, send):
    send(build(days_ago=40).spans)
    janitor = Janitor(store, RetentionSettings(runs="30d"))
    janitor.start()
    wait_for(lambda: not store.runs.any())
    janitor.stop()
    assert store.spans.stats().spans == 0


@pytest.mark.parametrize(
    "policy", [{"runs": 30}, {"runs": "30"}, {"summaries": "9d"}, {"runs": "9d", "summaries": "1d"}]
)
def test_a_policy_that_would_surprise_is_refused(policy):
    with pytest.raises(ValidationError):
        RetentionSettings(**policy)


def test_a_policy_survives_json():
    policy = RetentionSettings(runs="30d", summaries="forever", other_traces="90m")
    assert RetentionSettings.model_validate_json(policy.model_dump_json()) == policy


def test_prune_gives_room_back(store, send):
    runs = [build(seed=seed, days_ago=40) for seed in range(20)]
    for run in runs:
        tag(run.spans[0], {"blob": run.rnd.randbytes(200_000).hex()})
    send(*(run.spans for run in runs))
    store.upkeep.compact()
    pruned = prune(store, RetentionSettings(runs="30d"))
    assert pruned.bytes_after < pruned.bytes_before - 3_000_000


def test_one_run_is_deleted_with_all_that_names_it(store, auditor, send):
    doomed, other = build("workers_in_their_own_traces"), build()
    send(other.spans)
    before = everything(store)
    send(doomed.spans[:3])
    send(doomed.spans)
    store.reviews.save(doomed.run_id, ReviewStatus.CONFIRMED)
    assert store.upkeep.delete_run(doomed.run_id)
    assert not store.upkeep.delete_run(doomed.run_id)
    auditor.catch_up()
    assert everything(store) == before


def test_deleting_a_run_spares_another_in_its_trace(store, auditor, send):
    doomed, other = two_runs_in_one_trace()
    send(doomed.spans, other.spans)
    before = store.runs.get("b")
    store.upkeep.delete_run("a")
    auditor.catch_up()
    assert store.runs.page().rows["run_id"].to_list() == ["b"]
    assert store.runs.get("b") == before
    assert store.spans.stats().spans == len(other.spans)


@pytest.mark.parametrize(("write", "read"), [(write_parquet, pl.read_parquet), (write_csv, pl.read_csv)])
def test_exports(store, send, write, read):
    def exported(kind, **tests):
        file = io.BytesIO()
        count = write(store.export.frames(kind, RunFilter(**tests)), file)
        table = read(file.getvalue())
        assert len(table) == count
        return table

    assert "start_time" in exported("runs") and "run_id" in exported("spans")
    gap, old = build("workers_in_their_own_traces"), build(days_ago=5)
    send(gap.spans, gap.spans, old.spans, no_run(0).spans)
    assert set(exported("runs")["verdict"]) == {"verified", "hidden_gap"}
    assert set(exported("workers", since_ns=gap.epoch)["worker_id"]) == set(gap.workers)
    assert exported("findings")["run_id", "rule"].rows() == [(gap.run_id, "hidden_failure")]
    assert len(exported("spans")) == len(gap.spans + old.spans) + 1
    spans = exported("spans", since_ns=gap.epoch)
    assert sorted(spans["span_id"]) == sorted(span.span_id.hex() for span in gap.spans)
    assert set(spans["run_id"]) == {gap.run_id}


def test_csv_cells_never_become_formulas():
    risky, plain = ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", "\r1", "  =1", "\ufeff=1", "\uff1d1"], ["a=1", 'x",=1']
    file = io.BytesIO()
    write_csv([pl.DataFrame({"text": risky + plain, "number": -1, "list": [["=1"]] * 11})], file)
    rows = list(csv.reader(io.StringIO(file.getvalue().decode(), newline="")))[1:]
    assert rows == [[text, "-1", '["=1"]'] for text in [f"'{text}" for text in risky] + plain]
