"""Which spans make a run, and what it is called."""

import pytest

from fanout import audit
from fanout.report import Verdict
from tests.fanout.scenes import LIVE, default_judge, said, states, tokens

HOUR = 3600
SESSION = {"gen_ai.conversation.id": "chat-1"}


def workers_by_run(runs):
    return [sorted(states(run)) for run in runs]


def test_a_trace_with_no_agent_model_or_tag_is_no_run(scene):
    request = scene.span("GET /", 0, 1, {"http.request.method": "GET", "session.id": "s"}, error="boom")
    request.span("SELECT", 0, 1).lost().tool("grep", 0, 1)
    found = default_judge().audit(scene.frame(), None)
    assert (found.runs, [trace.span_count for trace in found.traces]) == ([], [2])


def test_a_lone_call_is_a_run_under_its_trace_id(scene):
    call = scene.call(0)
    run = scene.run(LIVE)
    assert (run.run_id, said(run), tokens(run.spend)) == (call.proto.trace_id.hex(), "single", (1000, 100))


@pytest.mark.parametrize("ids", [("one", "two"), (None, None), ("same", "same")])
def test_a_trace_holds_several_runs(scene, ids):
    job = scene.span("job", 0, 100)
    job.lead(0, 50, run_id=ids[0]).good("a").call(10)
    job.lead(1, 60, run_id=ids[1]).good("b").call(10)
    runs = scene.runs()
    assert workers_by_run(runs) == [["a"], ["b"]]
    assert [said(run) for run in runs] == ["verified"] * 2
    assert len({run.run_id for run in runs}) == 2


def test_a_span_belongs_to_its_nearest_tagged_ancestor(scene):
    outer = scene.lead(run_id="outer").good("a")
    outer.call(10)
    outer.lead(11, 19, run_id="inner").good("b", 12, 18).call(12, tokens=(5, 5))
    assert {run.run_id: tokens(run.spend) for run in scene.runs()} == {"outer": (1000, 100), "inner": (5, 5)}


def test_a_run_id_on_the_resource_joins_traces(scene):
    scene.resource = {"service.name": "review-bot", "fanout.run.id": "r/1"}
    scene.lead()
    scene.good("a").call(10)
    scene.span("consume", 9, 21).good("b").call(10)
    scene.call(30)
    run = scene.run()
    assert (run.run_id, said(run), len(run.trace_ids), tokens(run.spend)) == ("r/1", "verified", 4, (3000, 300))


def test_a_run_id_that_only_the_lead_has_arrives_late(scene):
    lead = scene.lead(run_id="r")
    lead.good("a").call(10)
    assert (scene.run(until=50).run_id, scene.run().run_id) == (lead.proto.trace_id.hex(), "r")


def test_a_run_id_that_only_the_workers_have(scene):
    root = scene.span("job", 0, 100)
    root.call(0)
    for name in "ab":
        root.good(name, run_id="r").call(10)
    run = scene.run(LIVE)
    assert (run.run_id, said(run), tokens(run.spend)) == ("r", "verified", (3000, 300))


def test_workers_in_their_own_traces_wait_for_their_lead(scene):
    scene.lead(run_id="r")
    scene.worker("a", run_id="r", error="down").call(10)
    scene.good("b", run_id="r").call(10)
    assert (said(scene.run(until=50)), said(scene.run())) == ("running", "hidden_gap hidden_failure")


def test_a_run_stalls_only_once_all_its_traces_are_quiet(scene):
    traces = [scene.good(name, run_id="r").proto.trace_id.hex() for name in "ab"]
    assert (said(scene.run(traces[:1])), said(scene.run(traces))) == ("running", "incomplete")


@pytest.mark.parametrize("gap", [101, HOUR])
def test_a_second_lead_under_one_id_has_a_run_of_its_own(scene, gap):
    for start, name in [(0, "a"), (gap, "b"), (2 * gap, "c")]:
        scene.lead(start, start + 100, run_id="nightly")
        scene.good(name, start + 10, start + 20, run_id="nightly")
    runs = scene.runs()
    assert workers_by_run(runs) == [["a"], ["b"], ["c"]]
    assert [run.run_id.partition("~")[:2] for run in runs] == [("nightly", ""), ("nightly", "~"), ("nightly", "~")]
    assert len({run.run_id for run in runs}) == 3


@pytest.mark.parametrize("second_ends", [30, 150])
def test_leads_that_overlap_under_one_id_keep_their_own_children(scene, second_ends):
    scene.lead(0, 100, run_id="r").good("a", 50, 60, run_id="r")
    scene.lead(5, second_ends, run_id="r").good("b", run_id="r")
    assert workers_by_run(scene.runs()) == [["a"], ["b"]]


def test_a_worker_goes_to_the_lead_that_is_still_at_work(scene):
    scene.lead(0, 100, run_id="r")
    scene.lead(5, 30, run_id="r")
    scene.good("a", 50, 60, run_id="r")
    assert workers_by_run(scene.runs()) == [["a"], []]


def test_a_worker_whose_clock_is_behind_goes_to_the_lead_about_to_start(scene):
    scene.lead(0, 100, run_id="r")
    scene.lead(200, 300, run_id="r")
    scene.good("a", 197, 220, run_id="r")
    assert workers_by_run(scene.runs()) == [[], ["a"]]


@pytest.mark.parametrize(("start", "expected"), [(100 + 890, ["hidden_gap"]), (100 + 910, ["verified", "running"])])
def test_work_long_after_a_leads_end_starts_a_new_run(scene, start, expected):
    scene.lead(run_id="r").good("a")
    scene.worker("b", start, start + 10, run_id="r").call(start)
    assert [run.verdict for run in scene.runs(LIVE)] == expected


def test_a_rerun_that_is_still_at_work_does_not_accuse_the_run_before(scene):
    scene.lead(run_id="r").good("a")
    scene.lead(130, 200, run_id="r").worker("b", 140, 150, run_id="r", error="down").call(140)
    assert [said(run) for run in scene.runs(until=160)] == ["verified", "running"]


def test_a_vote_or_a_review_may_come_hours_later(scene):
    scene.lead(run_id="r").worker("a", merged=True)
    scene.gate("a", "pass", 5 * HOUR, 5 * HOUR + 2, run_id="r").call(5 * HOUR)
    scene.span("review", 9 * HOUR, 9 * HOUR, run_id="r", review_minutes=12)
    run = scene.run()
    assert (said(run), run.review_minutes) == ("verified", 12)


@pytest.mark.parametrize(("start", "end", "state"), [(10, 20, "returned"), (-2, 9, "returned"), (10, 160, "unread")])
def test_an_agent_in_its_own_trace_works_for_the_tagged_lead(scene, start, end, state):
    scene.lead(run_id="r").call(0)
    scene.busy("a", start, end, run_id="r")
    scene.busy("b", 15, 25, run_id="r")
    run = scene.run()
    assert (run.run_id, states(run)) == ("r", {"a": state, "b": "returned"})


def test_an_agent_in_its_own_trace_works_for_the_agent_around_it(scene):
    scene.agent("lead", 0, 100, run_id="r").call(0)
    scene.busy("a", 10, 20, run_id="r")
    assert states(scene.run()) == {"a": "returned"}


def test_one_agent_that_runs_again_under_its_id_is_not_its_own_worker(scene):
    for start, end in [(0, 100), (10, 20), (90, 200), (300, 400)]:
        scene.busy("assistant", start, end, run_id="r")
    assert [said(run) for run in scene.runs()] == ["single"] * 4


def turn(scene, start, end, background_until=None, finish="stop"):
    lead = scene.agent("lead", start, end, SESSION)
    lead.call(start, start + 0.5, finish="stop")
    if background_until:
        lead.tool("spawn", start + 1, start + 1.1, SESSION).call(start + 1, background_until, finish=finish)
        lead.tool("spawn", start + 1, start + 1.1, SESSION).call(start + 1, start + 2, finish="stop")
        lead.call(end - 0.5, end, finish="stop")
    return lead


def test_the_turns_of_a_session_are_runs_of_their_own(scene):
    for start in (0, 10, 20):
        turn(scene, start, start + 10)
    assert [said(run) for run in scene.runs()] == ["single"] * 3


def test_a_turn_that_starts_as_a_background_worker_ends_is_the_lead_waking(scene):
    first = turn(scene, 0, 5, background_until=30)
    turn(scene, 10, 12)
    turn(scene, 30.5, 33)
    turn(scene, 33.2, 35)
    runs = scene.runs(LIVE)
    assert [(said(run), len(run.trace_ids)) for run in runs] == [("unverified", 2), ("single", 1), ("single", 1)]
    assert (runs[0].run_id, runs[0].spend.turns) == (first.proto.trace_id.hex(), 5)


def test_a_busy_lead_wakes_as_it_comes_free(scene):
    turn(scene, 0, 5, background_until=30)
    turn(scene, 20, 50)
    turn(scene, 50.5, 53)
    assert [(said(run), len(run.trace_ids)) for run in scene.runs()] == [("unverified", 2), ("single", 1)]


def test_a_lead_that_never_wakes_has_not_read_its_worker(scene):
    turn(scene, 0, 5, background_until=30)
    turn(scene, 40, 42)
    assert [said(run) for run in scene.runs(LIVE)] == ["running", "single"]
    assert [said(run) for run in scene.runs()] == ["hidden_gap unread_worker", "single"]


def test_a_background_worker_that_asked_for_a_tool_is_working_until_the_stall(scene):
    turn(scene, 0, 5, background_until=30, finish="tool_calls")
    assert (said(scene.run(LIVE)), said(scene.run())) == ("running", "hidden_gap hidden_failure")


def test_a_run_whose_audit_raises_is_shown_and_costs_no_other(scene, monkeypatch, caplog):
    def fragile(run):
        if run.lead.tags.get("task") == "cursed":
            raise ZeroDivisionError

    monkeypatch.setattr(audit, "measure_limits", fragile)
    scene.lead(0, task="cursed").span("step", 1, 9).lost().call(1, error="down")
    scene.lead(1).good("a")
    broken, sound = scene.runs()
    assert (broken.verdict, broken.span_count, sound.verdict) == (Verdict.AUDIT_ERROR, 2, Verdict.VERIFIED)
    assert "ZeroDivisionError" in broken.summary
    assert broken.run_id in caplog.text
