"""The auditor, on every engine."""

import multiprocessing
import random
import time

import polars as pl
import pytest

from fanwatch import auditor_judging
from fanwatch.auditor import Auditor
from fanwatch.judge import Judge
from fanwatch.settings import Settings
from store.reviews import ReviewStatus
from tests.runs import CASES, SECOND, tag
from tests.servers import wait_for
from tests.store.helpers import build, frame


def stored_runs(store):
    return store.runs.get_many(store.engine.query("SELECT run_id FROM runs")["run_id"].to_list())


def verdict(store, run):
    return (store.runs.row(run.run_id) or {}).get("verdict")


@pytest.mark.parametrize("seed", range(3))
def test_any_order_batching_and_repetition_give_the_audit_of_the_whole(store, auditor, monkeypatch, seed):
    monkeypatch.setattr("fanwatch.auditor.BATCH_WEIGHT", 250)
    monkeypatch.setattr("fanwatch.auditor._SHARED_BATCHES", 1)
    rnd = random.Random(seed)
    runs = [build(case, seed) for case in CASES] + [
        build("workers_in_their_own_traces", f"{seed}{n}") for n in range(9)
    ]
    spans = frame([span for run in runs for span in run.spans])
    shuffled = pl.concat([spans, spans.sample(100, seed=seed)]).sample(fraction=1, shuffle=True, seed=seed)
    for part in shuffled.iter_slices(rnd.randrange(300, 900)):
        store.spans.append(part)
        if rnd.random() < 0.5:
            auditor.catch_up()
    auditor.catch_up()
    whole = Judge(Settings()).audit(spans, frozenset()).runs
    assert stored_runs(store) == {run.run_id: run for run in whole}
    assert (store.spans.stats().spans, store.spans.stats().pending) == (len(spans), 0)
    for table, rows in {"runs": lambda _: [1], "workers": lambda run: run.workers}.items():
        assert store.engine.query(f"SELECT count(*) FROM {table}").item() == sum(len(rows(run)) for run in whole)


def test_a_review_and_the_old_id_follow_a_run_that_gets_its_name_late(store, send):
    run = build("refused_and_hidden")
    tag(run.spans[-1], {"fanout.run.id": "nightly/7"})
    send(run.spans[:-1])
    store.reviews.save(run.run_id, ReviewStatus.CONFIRMED, "seen")
    send(run.spans[-1:])
    assert list(stored_runs(store)) == ["nightly/7"]
    assert store.runs.get(run.run_id).run_id == store.runs.resolve(run.run_id) == "nightly/7"
    assert store.reviews.get("nightly/7").note == "seen"


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 1, 0), (1, 2, 0)])
def test_leads_that_reuse_an_id_keep_their_own_runs_and_reviews(store, send, order):
    runs = [build(seed=n, days_ago=3 - n) for n in range(3)]
    for n in order:
        tag(runs[n].spans[-1], {"fanout.run.id": "reused"})
        send(runs[n].spans)
        [run_id] = store.engine.query("SELECT run_id FROM run_traces WHERE trace_id = $id", {"id": runs[n].run_id})[
            "run_id"
        ]
        store.reviews.save(run_id, ReviewStatus.CONFIRMED, runs[n].run_id)
    whole = Judge(Settings()).audit(frame([span for run in runs for span in run.spans]), None).runs
    assert stored_runs(store) == {run.run_id: run for run in whole}
    assert [[store.reviews.get(run.run_id).note] for run in whole] == [run.trace_ids for run in whole]


def test_only_new_live_spans_enter_the_alert_feed(store, auditor, send):
    live, imported = build(seed=1), build(seed=2)

    def feed():
        return {
            run: [store.runs.row(run.run_id)[name] for name in ("live_seq", "arrived_ns")] for run in (live, imported)
        }

    send(live.spans[1:])
    send(imported.spans, live=False)
    before = feed()
    assert before[live][0] > 0 == before[imported][0]
    send(live.spans[1:], imported.spans)
    auditor.reaudit()
    assert feed() == before
    send(live.spans[:1])
    assert feed()[live][0] > before[live][0]


def test_an_import_has_ended_and_a_live_run_has_not(store, send):
    live, imported = build(seed=1), build(seed=2)
    send(live.spans[:-1])
    send(imported.spans[:-1], live=False)
    assert (verdict(store, live), verdict(store, imported)) == ("running", "incomplete")


def test_a_quiet_run_stalls_by_its_service_and_a_late_lead_ends_it(store):
    quick, patient = build(seed=1), build(seed=2)
    with Auditor(store, Settings(services={"quick": {"stall": 0.1}})) as auditor:
        auditor.start()
        store.spans.append(frame(patient.spans[:-1]))
        store.spans.append(frame(quick.spans[:-1], "quick"))
        wait_for(lambda: verdict(store, quick) == "incomplete")
        row = store.runs.row(quick.run_id)
        assert row["live_seq"] == row["audit_seq"]
        assert verdict(store, patient) == "running"
        store.spans.append(frame(quick.spans[-1:], "quick"))
        wait_for(lambda: verdict(store, quick) == "verified")


def test_quiet_counts_only_while_spans_could_have_come(store, send, monkeypatch):
    run, now = build(), time.time_ns
    send(run.spans[:-1])
    for minutes, outage, expected in [(20, True, "running"), (30, False, "running"), (36, False, "incomplete")]:
        monkeypatch.setattr(time, "time_ns", lambda minutes=minutes: now() + minutes * 60 * SECOND)
        if outage:
            store.spans.note_outage()
        store.spans.append(frame(build(seed=minutes).spans))
        with Auditor(store, Settings()) as auditor:
            auditor.catch_up()
        assert verdict(store, run) == expected


@pytest.mark.parametrize("own_traces", [False, True])
def test_a_large_run_rests_between_audits_and_holds_up_no_other(store, auditor, send, monkeypatch, own_traces):
    monkeypatch.setattr("store.audits.RESTING_SIZE", 100)
    monkeypatch.setattr("store.audits.REST_NS_PER_SPAN", 60 * SECOND)
    large, small = build("workers_in_their_own_traces"), build()
    for _ in range(20):
        large.worker(own_trace=own_traces)
    send(large.spans)
    before, sent = store.runs.get(large.run_id), len(large.spans)
    large.separate_gates = False
    large.worker(own_trace=own_traces)
    auditor.start()
    store.spans.append(frame(large.spans[sent:] + small.spans))
    wait_for(lambda: verdict(store, small))
    assert store.runs.get(large.run_id) == before
    wait_for(lambda: store.spans.stats().pending == 1)  # on ClickHouse a run shows before its spans stop counting
    auditor.catch_up()
    assert len(store.runs.get(large.run_id).workers) == len(before.workers) + 1
    assert (store.spans.stats().spans, store.spans.stats().pending) == (len(large.spans + small.spans), 0)


def test_a_rested_run_is_audited_with_no_further_span(store, auditor, send, monkeypatch):
    monkeypatch.setattr("store.audits.RESTING_SIZE", 10)
    monkeypatch.setattr("store.audits.REST_NS_PER_SPAN", SECOND // 50)
    run = build()
    send(run.spans[:-1])
    auditor.start()
    store.spans.append(frame(run.spans[-1:]))
    wait_for(lambda: not store.spans.stats().pending)
    assert verdict(store, run) == "verified"


def test_a_trace_that_breaks_the_judge_is_shown_and_blocks_no_other(store, auditor, send, monkeypatch):
    runs, derive = [build(seed=seed) for seed in range(5)], auditor_judging.derive

    def fragile(audit):
        assert not any(run.run_id == runs[3].run_id and run.workers for run in audit.runs)
        return derive(audit)

    with monkeypatch.context() as patch:
        patch.setattr(auditor_judging, "derive", fragile)
        send(*(run.spans for run in runs))
    assert [verdict(store, run) for run in runs] == ["verified"] * 3 + ["audit_error", "verified"]
    assert store.runs.get(runs[3].run_id).service == "review-bot"
    assert auditor.reaudit().verdicts == [("audit_error", "verified", 1)]


def test_the_judging_process_is_replaced_when_it_dies(store):
    others = set(multiprocessing.active_children())
    with Auditor(store, Settings(), isolated=True) as auditor:
        auditor.start()
        for seed in range(2):
            run = build(seed=seed)
            store.spans.append(frame(run.spans))
            assert wait_for(lambda run=run: verdict(store, run)) == "verified"
            [process] = set(multiprocessing.active_children()) - others
            process.kill()


def test_reaudit_applies_new_settings_and_says_what_changed(store, auditor, send, monkeypatch):
    monkeypatch.setattr("store.audits.BATCH_WEIGHT", 10)
    old, recent = build("untagged_clean", days_ago=9), [build("workers_in_their_own_traces", n) for n in range(3)]
    send(old.spans, *(run.spans for run in recent))
    before, capped, steps = stored_runs(store), Settings(cap={"tokens": 1}), []
    unchanged = auditor.reaudit()
    assert (unchanged.runs, unchanged.changed) == (4, 0)
    assert unchanged.usd_before == unchanged.usd_after == sum(run.spend.usd for run in before.values())
    dry = auditor.reaudit(dry_run=True, settings=capped, progress=lambda *step: steps.append(step))
    assert (dry.runs, dry.changed, stored_runs(store)) == (4, 4, before)
    assert steps[-1] == (store.spans.stats().spans,) * 2
    result = auditor.reaudit(since_ns=recent[0].epoch, settings=capped)
    assert {change.run_id for change in result.examples} == {run.run_id for run in recent}
    assert ["cap_exceeded" in store.runs.row(run.run_id)["rules"] for run in (old, *recent)] == [False] + [True] * 3
