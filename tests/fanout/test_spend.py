"""Each call counts once, for whoever made it, against the cap."""

import re
import tomllib
from decimal import Decimal
from pathlib import Path

import pytest

from fanout.views import subtree_spend
from fanwatch.settings import Settings
from tests.fanout.scenes import LIVE, said, tokens

SUM = {"gen_ai.usage.input_tokens": 3000, "gen_ai.usage.output_tokens": 300, "gen_ai.request.model": "gpt-4.1"}
ONE_ID = {"gen_ai.response.id": "r1"}


@pytest.mark.parametrize("calls", [0, 2])
def test_a_sum_counts_where_no_call_under_it_has_usage(scene, lead, calls):
    agent = lead.agent("a", 1, 9, SUM)
    for start in range(calls):
        agent.call(1 + start, tokens=None)
    spend = scene.run().spend
    assert (tokens(spend), spend.usd, spend.unpriced_calls) == ((3000, 300), Decimal("0.0084"), 0)
    assert spend.turns == max(calls, 1)


def test_a_call_that_wraps_several_is_their_sum(scene, lead):
    outer = lead.call(1, 9, tokens=(2000, 200))
    outer.call(1)
    outer.call(2)
    spend = scene.run().spend
    assert (tokens(spend), spend.turns) == ((2000, 200), 2)


def test_copies_overlap_in_time(scene, lead):
    lead.call(1, attributes=ONE_ID, scope="one")
    lead.call(2, attributes=ONE_ID, scope="other")
    assert scene.run().spend.turns == 2


def test_equal_calls_side_by_side_are_no_copies(scene, lead):
    for name in "ab":
        lead.call(1)
        lead.good(name).call(10, attributes=ONE_ID)
    assert scene.run().spend.turns == 4


def test_many_equal_calls_each_have_their_own_copy(scene, lead):
    for number in range(100):
        for scope in ("framework", "client"):
            lead.call(1, 5, scope=scope, attributes={"gen_ai.response.id": f"r{number}"})
    assert scene.run().spend.turns == 100


def test_a_copy_in_a_stray_trace_leaves_the_call_to_its_worker(scene):
    scene.lead(run_id="r").good("a").call(10, attributes=ONE_ID, scope="framework")
    scene.call(10, attributes=ONE_ID, scope="client", run_id="r")
    run = scene.run()
    assert tokens(run.spend) == tokens(run.workers[0].spend) == (1000, 100)


def test_a_worker_under_a_call_does_not_cancel_it(scene, lead):
    lead.call(1, 30).good("a").call(10)
    run = scene.run()
    assert tokens(run.lead_spend) == tokens(run.workers[0].spend) == (1000, 100)


def test_calls_that_follow_each_other_are_no_copies_though_each_is_the_parent_of_the_next(scene, lead):
    lead.worker("a").call(10, tokens=None, error="overloaded").call(11).call(12).call(13, tokens=(5, 5))
    [worker] = scene.run().workers
    assert (worker.state, tokens(worker.spend), worker.spend.turns) == ("returned", (2005, 205), 4)


def test_a_worker_has_its_own_spend_and_its_subtrees(scene, lead):
    outer = lead.good("a")
    outer.call(10)
    outer.good("b", 11, 19).call(11)
    outer.gate(None, "pass", 19, 20).call(19)
    run = scene.run()
    assert [worker.spend.turns for worker in run.workers] == [1, 1]
    assert (subtree_spend(run)["a"].turns, run.gate_spend.turns, run.spend.turns) == (2, 1, 3)


def test_money_is_summed_exactly(scene, lead):
    for start in range(10):
        lead.call(start, cost_usd=0.1)
    lead.tool("search", 20, 21, cost_usd="0.2")
    assert scene.run().spend.usd == Decimal("1.2")


def test_an_absurd_token_count_is_ignored(scene, lead):
    lead.call(1, tokens=(2**62, -5))
    spend = scene.run().spend
    assert (tokens(spend), spend.unpriced_calls) == ((0, 0), 1)


def test_waste_is_what_a_lost_worker_and_its_subtree_spent(scene, lead):
    lead.good("a").call(10)
    lost = lead.good("b", merged=False)
    lost.call(10)
    lost.good("inner").call(10)
    assert {cause: spend.turns for cause, spend in scene.run().waste.items()} == {"dropped": 2}


@pytest.mark.parametrize(
    ("kind", "used"),
    [("usd", 0.0084), ("tokens", 3300), ("turns", 3), ("tool_calls", 1), ("workers", 2), ("retries", 1)],
)
@pytest.mark.parametrize("is_over", [False, True])
def test_each_cap_is_shared_by_lead_gates_and_workers(scene, kind, used, is_over):
    lead = scene.lead(**{f"cap_{kind}": used - is_over * (0.0001 if kind == "usd" else 1)})
    lead.call(0)
    first = lead.worker("w1", 10, 20, contract_id="a")
    first.call(10)
    first.tool("grep", 11, 12)
    lead.gate("w1", "retry").call(20)
    lead.good("w2", 30, 40, contract_id="a")
    assert ("cap_exceeded" in said(scene.run())) == is_over


def test_a_call_in_flight_when_the_cap_breaks_is_not_after_it(scene):
    lead = scene.lead(cap_turns=0)
    lead.call(1, 5)
    lead.call(4, 9)
    assert said(scene.run()) == "single cap_exceeded"


def test_until_the_lead_arrives_the_cap_is_the_shallowest_workers(scene):
    scene.lead(cap_tokens=9000).good("a", cap_tokens=500).good("inner", cap_tokens=7).call(10)
    assert [cap.limit for cap in scene.run(until=50).caps] == [500]
    assert [cap.limit for cap in scene.run().caps] == [9000]


def test_a_cap_on_the_resource(scene):
    scene.resource = {"service.name": "review-bot", "fanout.cap.tokens": "500"}
    scene.lead().good("a").call(10)
    assert (said(scene.run(until=50)), said(scene.run())) == ("running cap_exceeded", "verified cap_exceeded")


@pytest.fixture(scope="module")
def capped():
    manual = (Path(__file__).parents[2] / "docs/audit.md").read_text()
    return Settings(**tomllib.loads(re.search(r"```toml\n(\[cap\].*?)```", manual, re.DOTALL)[1]))


@pytest.mark.parametrize(
    ("service", "caps", "expected"),
    [
        ("review-bot", {"usd": 5, "tokens": 2_000_000}, "single cap_exceeded"),
        ("nightly-audit", {"usd": 40, "tokens": 2_000_000, "workers": 200}, "single"),
    ],
)
def test_default_caps_by_service(scene, capped, service, caps, expected):
    scene.agent("lead", 0, 100, resource={"service.name": service}).call(1, attributes={"operation.cost": 6})
    run = scene.run(LIVE, capped)
    assert ({cap.kind: cap.limit for cap in run.caps if cap.is_default}, said(run)) == (caps, expected)
    assert scene.run(settings=capped, until=50).caps == run.caps


def test_one_cap_tag_sets_the_defaults_aside(scene, capped):
    scene.lead(cap_turns=9).call(1, cost_usd=6)
    run = scene.run(LIVE, capped)
    assert ([(cap.kind, cap.is_default) for cap in run.caps], said(run)) == ([("turns", False)], "single")
