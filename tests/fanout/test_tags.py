"""How tags are read, and what they make of workers, slices and findings."""

import json
import re
from decimal import Decimal
from pathlib import Path

import pytest

from fanout.report import Coverage, Outcome, Rule, State, Verdict
from fanout.tags import TAG_NAMES
from fanout.views import coverage
from tests.fanout.scenes import LIVE, said, states


def test_the_manual_has_every_tag_state_rule_and_verdict():
    named, stem = set(), ""
    for name in re.findall(r"`([\w.]+)`", (Path(__file__).parents[2] / "docs/audit.md").read_text()):
        named.add(stem + name if name.startswith(".") else name)
        stem = stem if name.startswith(".") else name.rpartition(".")[0]
    assert {*TAG_NAMES, *State, *Rule, *Verdict, *Outcome} - named == set()


@pytest.mark.parametrize(
    ("state", "answers"),
    [("merged", ["passed", "ACCEPT", " approved "]), ("refused", ["refused", "Reject", "rejected", "fail", "retry"])],
)
def test_answers_as_people_write_them(scene, lead, state, answers):
    for number, answer in enumerate(answers):
        lead.good(f"w{number}", gate_answer=answer)
    assert set(states(scene.run()).values()) == {state}


@pytest.mark.parametrize("plan", [["a", " B "], '["a", "b"]', "['a', 'b']", "a, b"])
def test_lists_and_numbers_as_people_write_them(scene, plan):
    scene.lead(role=" Lead", plan=plan, cap_usd="2.50", cap_workers="3", cap_turns=4.0).good("a")
    run = scene.run()
    assert (said(run), run.missing_slices) == ("hidden_gap never_ran", 1)
    assert [cap.limit for cap in run.caps] == [Decimal("2.5"), 4, 3]


@pytest.mark.parametrize(
    "tags",
    [
        {"cap_usd": "cheap"},
        {"cap_usd": -1},
        {"cap_usd": float("nan")},
        {"cap_usd": "1e999999999"},
        {"cap_tokens": 1.5},
        {"cap_tokens": True},
        {"plan": "[unclosed"},
        {"plan": [["nested"]]},
        {"outcome": "meh"},
        {"gate_confidence": 7},
        {"contract": "{unclosed"},
        {"merge_workers": "[unclosed"},
    ],
    ids=str,
)
def test_a_value_that_makes_no_sense_is_absent(scene, tags):
    scene.lead(**tags).good("a")
    run = scene.run()
    assert (said(run), run.caps) == ("verified bad_tag", [])


def test_a_garbled_flag_accuses_nobody(scene, lead):
    lead.good("a")
    lead.good("b", merged="sort of").span("note", 11, 12, gate_confidence="high")
    run = scene.run()
    assert (said(run), states(run)["b"]) == ("unverified bad_tag", "returned")
    assert [finding.workers for finding in run.findings] == [["b"], ["b"]]


def test_a_garbled_list_accuses_nobody(scene, lead):
    for name, listed in [("a", ["a"]), ("b", '["b"')]:
        lead.worker(name, gate_answer="pass")
        lead.span("merge", 30, 31, role="merge", merge_workers=listed)
    assert said(scene.run()) == "unverified bad_tag"


def test_a_contract_as_text_or_as_an_object(scene, lead):
    lead.span("w", 1, 2, worker_id="a", contract="Find the bug")
    lead.span("w", 2, 3, worker_id="b", contract=json.dumps({"id": "x", "tools": ["grep"]}), contract_id="y")
    text, whole = (worker.contract for worker in scene.run().workers)
    assert (text.objective, whole.id, whole.tools) == ("Find the bug", "y", ["grep"])


def test_the_task_defaults_to_the_leads_name(scene):
    scene.busy("triage", 0, 1)
    scene.busy("triage", 2, 3, run_id="r").span("note", 2, 2, {"fanout.task": "audit"})
    assert [run.task for run in scene.runs()] == ["triage", "audit"]


@pytest.mark.parametrize(
    ("tags", "expected"),
    [
        ({"outcome": "failure"}, "failed"),
        ({"outcome": "partial"}, "partial"),
        ({"outcome": "paused"}, "unverified"),
        ({"outcome": "success", "error": "cleanup failed"}, "hidden_gap hidden_failure"),
        ({"error": "", "raised": "GraphInterrupt"}, "unverified"),
    ],
)
def test_only_a_claim_of_success_can_hide_a_gap(scene, tags, expected):
    scene.lead(**tags).worker("a", error="down")
    assert said(scene.run()) == expected


@pytest.mark.parametrize(
    ("tags", "finish", "state"),
    [
        ({"gate_answer": "pass", "merged": True, "error": "late"}, "refusal", "merged"),
        ({"gate_answer": "pass", "merged": False, "error": "late"}, "stop", "dropped"),
        ({"gate_answer": "retry", "merged": True}, "stop", "refused"),
        ({"merged": True}, "refusal", "refused"),
        ({"merged": True, "error": "down"}, "stop", "failed"),
        ({"merged": True}, "stop", "merged"),
        ({"merged": False}, "stop", "unread"),
        ({"raised": "asyncio.CancelledError"}, "stop", "failed"),
        ({"raised": "ValueError"}, "stop", "returned"),
        ({}, "error", "failed"),
        ({"gate_answer": "pass"}, "stop", "returned"),
    ],
)
def test_the_first_line_of_the_state_table_that_holds(scene, lead, tags, finish, state):
    lead.worker("a", **tags).call(10, finish=finish)
    [worker] = scene.run().workers
    assert (worker.state, worker.basis[-1]) == (state, ".")


def test_tags_are_gathered_from_every_span_with_the_id_and_from_inner_spans(scene, lead):
    worker = lead.worker("a")
    worker.call(10, worker_id="a")
    worker.span("check", 18, 19, gate_answer="pass")
    lead.span("keep", 30, 31, worker_id="a", merged=True)
    run = scene.run()
    assert (said(run), len(run.workers), run.workers[0].spend.turns) == ("verified", 1, 1)


@pytest.mark.parametrize(
    ("votes", "state"),
    [
        ([("x", "refuse"), ("y", "pass"), ("x", "pass")], "merged"),
        ([("x", "pass"), ("x", "pass"), ("y", "refuse")], "refused"),
        ([(None, "retry"), (None, "pass")], "merged"),
        ([(None, "pass"), (None, "refuse")], "refused"),
    ],
)
def test_each_voters_latest_answer_counts_and_a_tie_is_no_pass(scene, lead, votes, state):
    lead.worker("a", merged=True)
    for at, (voter, answer) in enumerate(votes, 20):
        lead.gate("a", answer, at, at + 1, gate_voter=voter)
    assert states(scene.run()) == {"a": state}


def test_unnamed_gates_side_by_side_each_vote(scene, lead):
    lead.worker("a", merged=True)
    for end, answer in enumerate(["pass", "pass", "refuse"], 21):
        lead.gate("a", answer, 20, end)
    assert said(scene.run()) == "verified"


@pytest.mark.parametrize(
    ("first", "finish", "waste"),
    [({"gate_answer": "refuse"}, "stop", "refused"), ({}, "refusal", "refused"), ({"error": "down"}, "stop", "failed")],
)
def test_a_merge_by_contract_id_means_the_attempt_that_was_kept(scene, lead, first, finish, waste):
    lead.worker("w1", 10, 20, contract_id="auth", **first).call(10, finish=finish)
    lead.worker("w2", 20, 30, contract_id="auth", gate_answer="pass")
    lead.span("merge", 30, 31, role="merge", merge_workers=["auth"])
    run = scene.run()
    assert (said(run), list(run.waste)) == ("verified", [waste])


@pytest.mark.parametrize("admitted", ["auth", "W1", "auth.py"])
def test_a_gap_is_disclosed_by_contract_id_worker_id_or_boundary(scene, admitted):
    scene.lead(disclosed=[admitted]).worker("w1", contract_id="auth", error="down")
    assert said(scene.run()) == "partial"


def test_disclosure_does_not_excuse_a_refused_merge(scene):
    scene.lead(disclosed=["a"]).good("a", gate_answer="refuse")
    assert said(scene.run()) == "hidden_gap refused_merged"


@pytest.mark.parametrize(("disclosed", "expected"), [(None, "hidden_gap never_ran"), (["y"], "partial")])
def test_a_worker_plans_and_discloses(scene, lead, disclosed, expected):
    lead.good("a", plan=["x", "y"], disclosed=disclosed).good("x", 11, 19)
    assert said(scene.run()) == expected


def test_coverage_item_by_item(scene):
    lead = scene.lead(disclosed=["c"])
    lead.good("w1", contract_boundary=["a", "b", "c", "d"], covered=["a", "b"])
    lead.good("w2", contract_boundary=["b"])
    run = scene.run()
    assert said(run) == "hidden_gap coverage_gap slices_overlap"
    assert [item.status for item in coverage(run)] == [
        Coverage.COVERED,
        Coverage.TWICE,
        Coverage.DISCLOSED,
        Coverage.MISSED,
    ]


def test_phases_may_cover_the_same_items_and_each_has_its_width(scene):
    lead = scene.lead(limit_width=1)
    for phase in ("find", "check"):
        lead.good(phase, phase=phase, contract_boundary=["a.py"])
    assert said(scene.run()) == "verified"


@pytest.mark.parametrize(("limit", "reached"), [("width", 2), ("depth", 2), ("result_bytes", 900), ("concurrency", 2)])
@pytest.mark.parametrize("over", [0, 1])
def test_limits(scene, limit, reached, over):
    lead = scene.lead(**{f"limit_{limit}": reached - over})
    lead.good("a", result_bytes=900).good("inner", 11, 19)
    lead.good("b")
    assert said(scene.run()) == "verified" + " limit_exceeded" * over


def test_a_sub_worker_gets_more_tools_than_its_parent(scene, lead):
    lead.good("a").good("inner", contract_tools=["grep", "shell"])
    assert said(scene.run()) == "verified contract_widened"


def test_a_later_attempt_gets_a_wider_boundary(scene, lead):
    lead.good("w1", contract_id="a", gate_answer="retry", merged=False)
    lead.good("w2", 20, 30, contract_id="a", contract_boundary=["a.py", "b.py"])
    assert said(scene.run()) == "verified contract_widened"


def test_an_optional_worker_may_fail_but_counts_once_merged(scene):
    lead = scene.lead(on_error="fail")
    lead.good("a")
    lead.worker("racer", contract_optional=True, error="lost").worker("inner", error="lost")
    assert said(scene.run()) == "verified"
    lead.worker("winner", contract_optional=True, merged=True)
    assert said(scene.run()) == "unverified unverified_merge"


def test_review_minutes_are_summed(scene):
    scene.lead(review_minutes="2.5").good("a", review_minutes=4)
    assert scene.run().review_minutes == Decimal("6.5")


def test_nothing_is_unread_or_dropped_while_the_lead_is_at_work(scene, lead):
    lead.good("a", merged=False)
    lead.worker("b")
    lead.lost()
    assert states(scene.run(LIVE)) == {"a": "returned", "b": "returned"}
    assert states(scene.run()) == {"a": "dropped", "b": "unread"}
