"""Spans that are missing, out of place, early, or timed by another clock."""

import pytest

from tests.fanout.scenes import LIVE, said, states, tokens

ELSEWHERE = {"service.name": "review-bot", "host.name": "other"}


@pytest.mark.parametrize("length", [1, 2, 5])
def test_a_parent_cycle_is_cut_at_its_earliest_span(scene, lead, length):
    lead.good("a").call(10)
    last = lead
    for _ in range(length - 1):
        last = last.span("step", 1, 2)
    lead.proto.parent_span_id = last.proto.span_id
    run = scene.run()
    assert (said(run), tokens(run.spend), run.span_count) == ("verified", (1000, 100), length + 2)


def test_a_cycle_beside_the_lead_loses_no_spend(scene, lead):
    lead.good("a").call(10)
    one = lead.span("step", 30, 40)
    one.proto.parent_span_id = one.call(31).proto.span_id
    run = scene.run()
    assert (said(run), tokens(run.spend)) == ("verified", (2000, 200))


def test_workers_that_name_each_other_as_parent(scene, lead):
    lead.good("a", 10, worker_parent_id="b")
    lead.good("b", 11, worker_parent_id="a")
    lead.good("c", 12, worker_parent_id="c")
    lead.good("d", 13, worker_parent_id="e").good("e", 14)
    run = scene.run()
    assert {w.id: w.parent_id for w in run.workers} == {"a": None, "b": "a", "c": None, "d": None, "e": "d"}
    assert said(run) == "verified"


def test_a_very_deep_trace(scene, lead):
    above = lead.good("a")
    for _ in range(5000):
        above = above.span("step", 10, 20)
    above.call(10)
    assert tokens(scene.run().workers[0].spend) == (1000, 100)


def test_workers_under_a_lost_step_are_still_the_leads(scene, lead):
    step = lead.span("step", 5, 30)
    for name in "ab":
        step.good(name).call(10)
    step.lost()
    run = scene.run()
    assert (said(run), states(run)) == ("verified", {"a": "merged", "b": "merged"})


def test_one_orphan_call_is_no_worker(scene, lead):
    lead.span("step", 5, 30).lost().call(10)
    run = scene.run()
    assert (said(run), tokens(run.lead_spend)) == ("single", (1000, 100))


def orphans(lead, **last):
    worker = lead.span("worker", 10, 20).lost()
    worker.call(10)
    worker.tool("grep", 11, 12)
    worker.call(12, **last)


def test_orphans_are_working_until_the_stall_and_then_have_failed(scene, lead):
    orphans(lead)
    waiting, stalled = scene.run(LIVE), scene.run()
    assert (said(waiting), waiting.workers[0].state) == ("running", "working")
    assert (said(stalled), stalled.workers[0].state) == ("hidden_gap hidden_failure", "failed")
    assert tokens(stalled.workers[0].spend) == (2000, 200)


def test_orphans_that_end_in_an_error_have_failed_at_once(scene, lead):
    orphans(lead, error="overloaded")
    assert said(scene.run(LIVE)) == "hidden_gap hidden_failure"


def test_absence_accuses_nobody_where_spans_are_known_to_be_lost(scene):
    lead = scene.lead(workers_count=3, plan=["a", "b", "c"])
    lead.good("a", covered=[])
    orphans(lead)
    run = scene.run()
    assert (said(run), run.missing_slices) == ("unverified evidence_incomplete", 0)


def test_a_lost_worker_and_its_gate_are_one_worker(scene, lead):
    orphans(lead)
    lead.gate("a", "pass", merged=True)
    [worker] = scene.run().workers
    assert (worker.id, worker.state, tokens(worker.spend)) == ("a", "merged", (2000, 200))


@pytest.mark.parametrize("tags", [{"role": "lead"}, {"depth": 0}])
def test_a_tagged_lead_needs_no_parent(scene, tags):
    scene.span("request", 0, 100).lost().span("lead", 0, 100, **tags).good("a")
    assert said(scene.run(LIVE)) == "verified"


@pytest.mark.parametrize(("is_remote", "expected"), [(True, "unverified"), (False, "running")])
def test_an_untagged_lead_needs_no_parent_only_if_that_is_remote(scene, is_remote, expected):
    lead = scene.agent("lead", 0, 100).remote() if is_remote else scene.span("job", 0, 100).lost().agent("lead", 0, 100)
    lead.call(0)
    lead.tool("ask", 1, 9).busy("helper", 1, 9)
    assert said(scene.run(LIVE)) == expected


@pytest.mark.parametrize(
    ("resource", "end", "state"), [(ELSEWHERE, 104, "returned"), (ELSEWHERE, 106, "unread"), (None, 101, "unread")]
)
def test_a_worker_outlives_the_lead_only_by_more_than_skew(scene, lead, resource, end, state):
    lead.busy("a", 10, 20)
    lead.busy("b", 10, end, resource=resource)
    assert states(scene.run())["b"] == state


def test_a_worker_that_seems_to_start_before_its_parent_is_still_its_worker(scene, lead):
    lead.good("a", -4, -1, resource=ELSEWHERE).call(-4)
    assert said(scene.run()) == "verified"


@pytest.mark.parametrize(("start", "late"), [(14, ""), (17, " work_after_cap")])
def test_work_is_after_the_cap_only_by_more_than_skew(scene, start, late):
    lead = scene.lead(cap_tokens=500)
    lead.call(10)
    lead.good("a", start, 30, resource=ELSEWHERE).call(start)
    assert said(scene.run()) == "verified cap_exceeded" + late


@pytest.mark.parametrize(("start", "expected"), [(17, "verified"), (11, "verified limit_exceeded")])
def test_workers_overlap_only_by_more_than_skew(scene, start, expected):
    lead = scene.lead(limit_concurrency=1)
    lead.good("a", 10, 20)
    lead.good("b", start, 30, resource=ELSEWHERE)
    assert said(scene.run()) == expected


def test_a_retry_that_seems_to_start_early_is_still_a_retry(scene):
    lead = scene.agent("lead", 0, 100)
    lead.call(0)
    lead.busy("helper", 10, 20, error="down")
    lead.busy("helper", 18, 30, resource=ELSEWHERE)
    assert said(scene.run()) == "unverified"


@pytest.mark.parametrize("ends", [(20, 25), (25, 25)])
def test_one_span_id_with_two_contents(scene, lead, ends):
    first, second = lead.good("a", 10, ends[0], gate_answer="refuse"), lead.good("a", 10, ends[1])
    second.proto.span_id = first.proto.span_id
    run = scene.run()
    scene.nodes.reverse()
    assert scene.run() == run
    assert run.span_count == 2
    assert ends[0] == ends[1] or said(run) == "verified"


def test_a_span_that_ends_before_it_starts(scene, lead):
    lead.good("a", 20, 10).call(15, 12)
    run = scene.run()
    assert (said(run), run.workers[0].end_ns - run.workers[0].start_ns) == ("verified", 0)


def test_a_marker_shows_the_lead_and_its_cap_before_it_ends(scene, lead):
    lead.span("start", 0, 0, marker="start", run_id="r", task="audit", cap_tokens=500)
    lead.good("a").call(10)
    early, whole = scene.run(until=50), scene.run()
    assert (early.run_id, early.task, said(early)) == ("r", "audit", "running cap_exceeded")
    assert (whole.run_id, whole.task, said(whole)) == ("r", "audit", "verified cap_exceeded")


def test_a_marker_is_no_worker_and_names_the_one_that_follows(scene):
    scene.lead(run_id="r")
    worker = scene.good("a", run_id="r")
    worker.span("start", 10, 10, marker="start", run_id="r", worker_id="a")
    worker.call(11)
    assert scene.run(until=10).workers == []
    assert states(scene.run(until=15)) == {"a": "working"}
    assert states(scene.run()) == {"a": "merged"}


def test_a_marker_beside_its_worker_does_not_take_over_the_lead(scene):
    lead = scene.span("lead", 0, 100, depth=0)
    lead.span("start", 10, 10, marker="start", role="worker", worker_id="a")
    lead.good("a")
    run = scene.run()
    assert (said(run), states(run)) == ("verified", {"a": "merged"})


def test_a_marker_with_no_parent_claims_nothing(scene):
    scene.span("start", 0, 0, marker="start", role="lead", run_id="r", plan=["a"])
    assert scene.runs(LIVE) == []


def test_a_pending_span_is_no_call(scene, lead):
    call = lead.call(1, 5)
    call.call(1, 1, attributes={"logfire.span_type": "pending_span"})
    assert [run for run in scene.runs(until=2) if run.spend.turns] == []
    assert scene.run().spend.turns == 1


def test_a_lead_with_no_end_has_not_reported(scene):
    scene.lead(0, None, plan=["a", "b"]).good("a")
    assert said(scene.run(LIVE)) == "running"
