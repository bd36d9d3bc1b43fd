import time
from itertools import islice

import pytest

from fanout.report import CapKind, Verdict
from fanwatch.auditor import Auditor
from fanwatch.demo import DEMO_SETTINGS, jobs, sample_runs
from fanwatch.demo.files import recent_sample_spans, sample_files
from fanwatch.demo.history import DAY_NS, MINUTE_NS, Samples
from fanwatch.demo.live import LiveRuns
from fanwatch.demo.recording import decoded
from fanwatch.demo.tagged import Twist
from fanwatch.judge import Judge
from fanwatch.settings import Settings
from ingest.prices import Prices, PriceSettings
from store import open_store
from store.scope import Scope

NOW_NS = 1_799_150_400 * 10**9


def samples(seed=1):
    return Samples(seed, Prices(PriceSettings()))


@pytest.mark.parametrize(
    ("twists", "verdict", "rules"),
    [
        ([], "verified", []),
        (["RETRIED", "NEAR_CAP"], "verified", []),
        (["WIDENED"], "verified", ["contract_widened"]),
        (["REFUSED"], "hidden_gap", ["hidden_refusal"]),
        (["REFUSED", "DISCLOSED"], "partial", []),
        (["REFUSED_MERGED"], "hidden_gap", ["refused_merged"]),
        (["FAILED"], "hidden_gap", ["hidden_failure"]),
        (["FAILED", "LEAD_FAILED"], "failed", []),
        (["UNREAD"], "hidden_gap", ["unread_worker"]),
        (["DROPPED"], "hidden_gap", ["dropped_result"]),
        (["NEVER_RAN"], "hidden_gap", ["never_ran"]),
        (["UNCOVERED"], "hidden_gap", ["coverage_gap"]),
        (["UNGATED"], "unverified", ["unverified_merge"]),
        (["OFF_CONTRACT"], "verified", ["tool_outside_contract"]),
        (["FRESH_COUNTER"], "verified", ["fresh_counter"]),
        (["OVER_CAP"], "verified", ["cap_exceeded", "work_after_cap"]),
        (["LEAD_LOST"], "incomplete", []),
    ],
    ids=str,
)
def test_each_twist_is_audited_as_what_it_shows(twists, verdict, rules):
    tagged_jobs, maker = (jobs.REVIEW, jobs.RESEARCH, jobs.TRIAGE, jobs.MIGRATION), samples()
    recordings = [maker.tagged(job, NOW_NS, {Twist[name] for name in twists}) for job in tagged_jobs]
    runs = {run.task: run for run in Judge(Settings()).audit(decoded(recordings), None).runs}
    for recording in recordings:
        run = runs[recording.job.task]
        assert (run.verdict, sorted({finding.rule for finding in run.findings})) == (verdict, rules), run.task
        if verdict != "incomplete":
            assert (run.spend.tokens, run.spend.usd) == (recording.used["tokens"], recording.usd)


def test_a_seed_fixes_the_history():
    first, again, other = ([run.request() for run in islice(samples(seed).history(NOW_NS), 30)] for seed in (1, 1, 2))
    assert first == again != other


def test_sample_files_move_to_the_recent_past():
    frames = list(recent_sample_spans(NOW_NS))
    assert len(frames) == len(sample_files()) > 0
    assert all(NOW_NS - 7 * DAY_NS < frame["start_ns"].min() <= frame["end_ns"].max() < NOW_NS for frame in frames)


def test_live_runs_go_on_and_send_each_span_once_it_has_ended():
    live, seen = LiveRuns(samples(), NOW_NS), []
    for minute in range(0, 40, 2):
        spans = live.due(now_ns := NOW_NS + minute * MINUTE_NS)
        assert spans["end_ns"].max() <= now_ns
        seen.extend(spans["span_id"])
    assert len(seen) == len(set(seen))


@pytest.fixture
def store(tmp_path):
    with open_store(tmp_path / "demo.duckdb") as store, Auditor(store, Settings(**DEMO_SETTINGS)) as auditor:
        auditor.start()
        yield store


def test_the_demo_has_something_for_every_page(store):
    with sample_runs(store):
        runs = [store.runs.get(run_id) for run_id in store.engine.query("SELECT run_id FROM runs")["run_id"]]
        assert {run.verdict for run in runs} == set(Verdict) - {Verdict.AUDIT_ERROR}
        assert {cap.kind for run in runs for cap in run.caps} == set(CapKind)
        assert max(len(run.workers) for run in runs) > 100
        assert max(run.end_ns for run in runs) <= time.time_ns()
        total = store.costs.total(Scope())
        assert all((total.refused_usd, total.unread_usd, total.dropped_usd, total.failed_usd, total.after_cap_usd))
        assert all((total.review_minutes, total.unpriced_calls, store.costs.comparisons(Scope())))
        assert store.overview.unreviewed_gaps(Scope()).items
        assert 0.6 < store.overview.live(Scope()).items[0].cap_share < 1
