"""Workers and their fates where tags are silent, or say only a little."""

import json

import pytest

from tests.fanout.scenes import LIVE, Scene, attributes_of, said, states, tokens
from tests.runs import tag

RESULTS = {
    "pricing": "Seats cost ninety dollars yearly, billed upfront",
    "security": "Audited against SOC2 last autumn without exceptions",
    "support": "Replies within four hours on weekdays only",
}


@pytest.fixture
def lead(scene):
    """An untagged agent that has made its first call."""
    lead = scene.agent("lead", 0, 100)
    lead.call(0, finish="tool_calls")
    return lead


def ask(lead, start, end, task=None, name="helper", **more):
    return lead.tool("ask", start, end, task=task).busy(name, start, end, task=task, **more)


def ask_all(lead):
    return [ask(lead, 10, 20, f"Look into {topic}", says=result) for topic, result in RESULTS.items()]


def fates(run):
    return sorted(worker.state for worker in run.workers)


@pytest.mark.parametrize(
    ("third", "expected"),
    [
        (RESULTS["support"], "unverified"),
        (json.dumps({"answer": RESULTS["support"].upper()}), "unverified"),
        ("Weekdays: about four hours", "unverified"),
        ("Replies within four…", "unverified"),
        ("", "hidden_gap unread_worker"),
    ],
)
def test_a_result_is_unread_where_its_siblings_arrive_and_no_trace_of_it_does(scene, lead, third, expected):
    ask_all(lead)
    lead.call(30, reads=f"{RESULTS['pricing']}\n{RESULTS['security']}\n{third}", says="Buy it")
    assert said(scene.run()) == expected


@pytest.mark.parametrize("reads", [None, "Three reports were filed"])
def test_without_a_siblings_result_to_compare_nothing_is_unread(scene, lead, reads):
    ask_all(lead)
    lead.call(30, reads=reads, says="Buy it")
    assert said(scene.run()) == "unverified"


@pytest.mark.parametrize("joint", ["\n", ""])
def test_a_wide_run_is_read_as_a_narrow_one_is(scene, lead, joint):
    results = [f"Part has w{n}x and v{n}y today" for n in range(300)]
    for result in results:
        ask(lead, 10, 20, says=result)
    lead.call(30, reads=joint.join(result for n, result in enumerate(results) if n % 50))
    assert scene.run().missing_slices == 6


def test_the_step_that_awaited_a_worker_fails(scene, lead):
    step = lead.span("gather", 9, 21, error="one of them failed")
    ask(step, 10, 20, "Look into pricing", says=RESULTS["pricing"])
    lead.call(30, reads="The step failed", says="Buy it")
    [worker] = scene.run().workers
    assert (worker.state, worker.inferred) == ("unread", True)
    assert "step that awaited it" in worker.basis


def test_a_worker_ends_after_the_leads_last_answer(scene, lead):
    ask(lead, 10, 20)
    ask(lead, 10, 60)
    lead.call(30, finish="stop")
    assert fates(scene.run()) == ["returned", "unread"]


@pytest.mark.parametrize(("usage", "state"), [((1000, 100), "failed"), (None, "returned")])
def test_a_blank_last_call_is_a_cancellation_only_where_other_calls_are_not_blank(scene, usage, state):
    lead = scene.agent("lead", 0, 100)
    lead.call(0, tokens=usage)
    lead.tool("ask", 10, 20).agent("helper", 10, 20).call(10, tokens=None)
    assert fates(scene.run()) == [state]


def test_a_worker_gets_over_a_failed_call_and_a_failed_tool(scene, lead):
    worker = lead.tool("ask", 10, 20).agent("helper", 10, 20)
    worker.call(10, tokens=None, error="overloaded")
    worker.tool("grep", 12, 13, error="no such file")
    worker.call(14)
    assert said(scene.run()) == "unverified"


@pytest.mark.parametrize(
    ("task", "name", "start", "missing"),
    [
        ("Check the vendor's refund policy", "helper", 30, 0),
        ("Check the vendor's refund policy", "other", 30, 0),
        ("Once more: what is their policy on a refund?", "helper", 30, 0),
        ("Check the vendor's uptime record", "helper", 30, 1),
        ("Check the vendor's refund policy", "helper", 12, 1),
    ],
)
def test_a_later_attempt_at_the_same_task_replaces_a_failure(scene, lead, task, name, start, missing):
    ask(lead, 10, 20, "Check the vendor's list prices")
    ask(lead, 10, 20, "Check the vendor's refund policy", error="down")
    ask(lead, start, 40, task, name)
    assert scene.run().missing_slices == missing


def test_the_next_item_of_a_list_is_no_retry(scene, lead):
    for number in range(3):
        ask(lead, 10 * number + 1, 10 * number + 9, f"Review chapter {number}", error="down" if number == 1 else None)
    assert said(scene.run()) == "hidden_gap hidden_failure"


def test_going_back_to_the_specialist_that_failed_is_a_retry(scene, lead):
    ask(lead, 10, 20, "What does it cost?", "accountant")
    ask(lead, 10, 20, "Is it safe?", "auditor", error="down")
    ask(lead, 30, 40, "List their certificates and any breaches", "auditor")
    assert said(scene.run()) == "unverified"


@pytest.mark.parametrize(
    ("first", "second", "start", "missing"),
    [("helper", "helper", 30, 0), ("helper", "helper", 15, 1), ("helper", "other", 30, 1), (None, None, 30, 1)],
)
def test_with_no_task_on_record_a_later_namesake_replaces_a_failure(scene, lead, first, second, start, missing):
    lead.busy(first, 10, 20, error="down")
    lead.busy(second, start, 40)
    assert scene.run().missing_slices == missing


def test_one_retry_replaces_one_failure(scene, lead):
    for start, error in [(10, "down"), (10, "down"), (30, None)]:
        ask(lead, start, start + 10, error=error)
    assert scene.run().missing_slices == 1


def test_a_request_around_the_lead_makes_no_worker(scene):
    lead = scene.span("POST /ask", 0, 100).span("handler", 0, 100).agent("lead", 1, 99)
    lead.call(1)
    assert said(scene.run()) == "single"
    ask(lead, 10, 20)
    run = scene.run()
    assert (run.name, [(worker.name, worker.depth) for worker in run.workers]) == ("lead", [("helper", 1)])


def test_a_handoff_is_no_dispatch(scene, lead):
    lead.tool("transfer_to_billing", 2, 3)
    lead.busy("billing", 3, 20)
    assert said(scene.run()) == "single"


@pytest.mark.parametrize(("second_starts", "expected"), [(10, "single"), (5, "unverified")])
def test_agents_in_turn_are_a_pipeline_and_side_by_side_a_fan_out(scene, second_starts, expected):
    job = scene.span("job", 0, 100)
    job.busy("drafter", 0, 10)
    job.busy("editor", second_starts, 20)
    assert said(scene.run()) == expected


def test_a_tool_with_one_model_call_is_no_worker(scene, lead):
    lead.tool("summarise", 10, 20).call(10)
    run = scene.run()
    assert (said(run), tokens(run.lead_spend)) == ("single", (2000, 200))


def test_a_last_call_that_asks_for_a_tool_which_has_not_run_is_a_pause(scene, lead):
    ask(lead, 10, 20, error="down")
    request = [{"role": "assistant", "parts": [{"type": "tool_call", "name": "pay", "arguments": {"usd": 9}}]}]
    lead.call(30, attributes={"gen_ai.output.messages": json.dumps(request)})
    run = scene.run()
    assert (run.outcome, run.awaits_approval, said(run)) == ("paused", True, "unverified")


def test_a_run_is_not_accused_between_a_failure_and_its_retry(scene, lead):
    ask(lead, 10, 20, "Count the invoices", error="down")
    ask(lead, 30, 40, "Count the invoices")
    lead.call(50, finish="stop")
    for second in range(1, 100, 7):
        assert [said(run) for run in scene.runs(until=second)] == ["running"]
    assert said(scene.run(LIVE)) == "unverified"


def test_a_cap_on_the_lead_leaves_its_workers_inferred(scene, lead):
    tag(lead.proto, attributes_of(cap_workers=1))
    ask(lead, 10, 20)
    ask(lead, 10, 20, error="down")
    run = scene.run()
    assert (said(run), fates(run)) == ("hidden_gap cap_exceeded hidden_failure", ["failed", "returned"])


def test_a_gate_and_a_merge_may_name_inferred_workers(scene, lead):
    for name in "ab":
        ask(lead, 10, 20, name=name)
        lead.gate(name, "pass")
    lead.span("merge", 30, 31, role="merge", merge_workers=["a"])
    assert states(scene.run()) == {"a": "merged", "b": "dropped"}


_ON_THE_LEAD = [{"role": "lead"}, {"depth": 0}, {"run_id": "r"}, {"cap_usd": 9}, {"plan": ["x", "y", "z"]}]
_ON_A_WORKER = [
    {"role": "worker"},
    {"depth": 1},
    {"worker_id": "w"},
    {"contract_id": "x"},
    {"contract_objective": "Look"},
    {"gate_answer": "pass"},
    {"merged": True},
    {"phase": "one"},
]


@pytest.mark.parametrize(
    ("place", "tags"),
    [("lead", tags) for tags in [*_ON_THE_LEAD, {"workers_count": 4}, {"outcome": "success"}]]
    + [(place, tags) for place in ("agent", "tool", "call", "failure", "retry") for tags in _ON_A_WORKER],
    ids=str,
)
def test_one_more_tag_never_turns_a_healthy_run_into_a_gap(place, tags):
    scene = Scene()
    lead = scene.agent("lead", 0, 100)
    lead.call(0)
    ask(lead, 10, 20, "Check prices")
    tool, agent, call = scene.nodes[-3:]
    ask(lead, 10, 20, "Check uptime")
    failure, retry = ask(lead, 10, 20, "Check refunds", error="down"), ask(lead, 30, 40, "Check refunds")
    lead.call(50, finish="stop")
    spans = {"lead": lead, "tool": tool, "agent": agent, "call": call, "failure": failure, "retry": retry}
    tag(spans[place].proto, attributes_of(**tags))
    run = scene.run()
    assert (run.verdict, len(run.workers), run.spend.turns) == ("unverified", 4, 6)
