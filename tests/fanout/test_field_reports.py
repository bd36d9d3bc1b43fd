"""Inputs of the kinds that trace tools are known to get wrong."""

import json
from decimal import Decimal

import pytest
from google.rpc.status_pb2 import Status

from tests.fanout.scenes import LIVE, Scene, said, states, tokens
from tests.runs import encode

SONNET = {"gen_ai.provider.name": "anthropic", "gen_ai.request.model": "claude-sonnet-4-5"}


def usage(counts):
    return {f"gen_ai.usage.{name}": count for name, count in counts.items()}


def test_an_openinference_agent_repeats_its_calls(scene, lead):
    def counted(kind, prompt):
        counts = {"llm.token_count.prompt": prompt, "llm.token_count.completion": prompt // 10}
        return {"openinference.span.kind": kind, **counts}

    agent = lead.span("agent", 1, 5, counted("AGENT", 3000))
    agent.span("llm", 1, 2, counted("LLM", 1000))
    agent.span("llm", 2, 3, counted("LLM", 2000))
    assert tokens(scene.run().spend) == (3000, 300)


def test_tokens_and_dollars_come_from_the_same_calls(scene, lead):
    agent = lead.agent("a", 1, 5, usage({"input_tokens": 1500, "output_tokens": 150}))
    for n in (1, 2):
        agent.call(n, attributes={"gen_ai.response.id": f"r{n}"})
    spend = scene.run().spend
    assert (tokens(spend), spend.usd) == ((2000, 200), Decimal("0.0056"))


def test_two_scopes_record_one_call_side_by_side(scene, lead):
    for scope in ("framework", "client"):
        lead.call(1, attributes={"gen_ai.response.id": "r"}, scope=scope)
    spend = scene.run().spend
    assert (tokens(spend), spend.usd, spend.turns) == ((1000, 100), Decimal("0.0028"), 1)


def test_a_call_wraps_a_copy_with_no_usage(scene, lead):
    lead.call(1).call(1, tokens=None)
    run = scene.run()
    assert (tokens(run.spend), run.spend.usd, run.spend.turns) == ((1000, 100), Decimal("0.0028"), 1)
    assert (run.spend.unpriced_calls, run.unpriced_models) == (0, [])


_BUCKETS = {"input": 1000, "output": 100, "cache_read_input_tokens": 8000, "cache_creation_input_tokens": 1000}
_ALIASES = {
    "prompt_tokens": 10000,
    "cache_read.input_tokens": 8000,
    "cache_read_input_tokens": 8000,
    "cache_creation_input_tokens": 1000,
}


@pytest.mark.parametrize(
    ("counts", "attributes"),
    [
        ((10000, 100), usage({"cache_read_tokens": 8000, "cache_write_tokens": 1000})),
        (None, {"langfuse.observation.usage_details": json.dumps(_BUCKETS)}),
        ((10000, 100), usage(_ALIASES)),
    ],
)
def test_cache_is_counted_once_however_it_is_written(scene, lead, counts, attributes):
    lead.call(1, tokens=counts, attributes=SONNET | attributes)
    spend = scene.run().spend
    assert (spend.input_tokens, spend.cache_read_tokens, spend.usd) == (10000, 8000, Decimal("0.01065"))


def test_cached_input_is_cheaper(scene, lead):
    lead.call(1, tokens=(10000, 500), attributes=usage({"cache_read.input_tokens": 8000}))
    assert scene.run().spend.usd == Decimal("0.012")


def test_reasoning_is_output(scene, lead):
    gemini = {"gen_ai.provider.name": "gcp.gemini", "gen_ai.request.model": "gemini-2.5-flash"}
    lead.call(1, attributes=gemini | usage({"reasoning.output_tokens": 900, "total_tokens": 2000}))
    spend = scene.run().spend
    assert (spend.output_tokens, spend.usd) == (1000, Decimal("0.0028"))


def test_a_bedrock_name_is_priced_and_an_unknown_model_is_named(scene, lead):
    for start, model, counts in [
        (1, "us.anthropic.claude-sonnet-4-20250514-v1:0", (1000, 100)),
        (2, "house-7b", (500, 50)),
    ]:
        lead.call(
            start, tokens=counts, attributes={"gen_ai.provider.name": "aws.bedrock", "gen_ai.request.model": model}
        )
    run = scene.run()
    assert (tokens(run.spend), run.spend.usd, run.spend.unpriced_calls) == ((1500, 150), Decimal("0.0045"), 1)
    assert run.unpriced_models == ["house-7b"]


def test_no_tokens_are_guessed_from_text(scene, lead):
    lead.call(1, tokens=None, reads="word " * 200_000, error="too long")
    lead.call(2)
    spend = scene.run().spend
    assert (tokens(spend), spend.usd, spend.unpriced_calls) == ((1000, 100), Decimal("0.0028"), 1)


@pytest.mark.parametrize("order", [1, -1])
def test_a_span_is_sent_open_and_then_finished(scene, lead, order):
    finished, opened = lead.call(1), lead.call(1, tokens=None)
    opened.proto.span_id, opened.proto.end_time_unix_nano = finished.proto.span_id, 0
    scene.nodes = scene.nodes[::order]
    run = scene.run()
    assert (run.span_count, tokens(run.spend), run.spend.turns) == (2, (1000, 100), 1)


def test_the_lead_never_arrives(scene, lead):
    for name in "ab":
        lead.good(name).call(10)
    lead.lost()
    waiting, stalled = scene.run(LIVE), scene.run({lead.proto.trace_id.hex()})
    assert (said(waiting), said(stalled)) == ("running", "incomplete")
    assert tokens(waiting.spend) == tokens(stalled.spend) == (2000, 200)


def test_an_interrupt_is_no_failure(scene, lead):
    lead.busy("a", 1, 5)
    lead.busy("b", 1, 5, error="", raised="langgraph.errors.GraphInterrupt")
    run = scene.run()
    assert (states(run), said(run)) == ({"a": "returned", "b": "paused"}, "unverified")


@pytest.mark.parametrize(("disclosed", "expected"), [(None, "hidden_gap hidden_failure"), (["c"], "partial")])
def test_a_planned_worker_fails(scene, disclosed, expected):
    lead = scene.lead(plan=["a", "b", "c"], disclosed=disclosed)
    lead.good("a")
    lead.good("b")
    lead.worker("c", error="overloaded")
    run = scene.run()
    assert (said(run), run.missing_slices) == (expected, 1)


def test_two_attempts_are_never_read(scene, lead):
    lead.good("a")
    lead.worker("b1", 10, 20, contract_id="b")
    lead.worker("b2", 20, 30, contract_id="b")
    run = scene.run()
    assert {worker.id: worker.state for worker in run.workers} == {"a": "merged", "b1": "unread", "b2": "unread"}
    assert (said(run), run.missing_slices) == ("hidden_gap unread_worker", 1)


@pytest.fixture(scope="module")
def server(start_module_server):
    return start_module_server()


def sent(server, scene):
    server.send(node.proto for node in scene.nodes)
    server.wait_until_audited()
    return server.run(scene.nodes[0].proto.trace_id.hex())


def test_a_stated_cost_is_the_cost_everywhere(server):
    scene = Scene("stated")
    stated = usage({"cache_read.input_tokens": 8000}) | {"operation.cost": 0.05}
    scene.lead(task="stated").call(1, tokens=(10000, 500), attributes=stated)
    assert sent(server, scene)["spend"]["usd"] == 0.05
    assert [run["spend"]["usd"] for run in server.get("/api/v1/runs", task="stated")["runs"]] == [0.05]
    assert {group["key"]: group["usd"] for group in server.get("/api/v1/cost", by="task")["groups"]}["stated"] == 0.05


def test_replies_are_protobuf(server):
    good, bad = server.post(encode([Scene("reply").lead().proto])), server.post(b"\xff\xff\xff")
    assert (good.status_code, good.content, bad.status_code) == (200, b"", 400)
    assert Status.FromString(bad.content).message
    assert good.headers["content-type"] == bad.headers["content-type"] == "application/x-protobuf"


def test_half_a_character_costs_no_span(server, page):
    def span(number, attributes):
        return {
            "traceId": "ab" * 16,
            "spanId": f"{number:016x}",
            "parentSpanId": f"{1:016x}" if number > 1 else "",
            "name": "cut short",
            "startTimeUnixNano": str(1_780_000_000 * 10**9 + number * 10),
            "endTimeUnixNano": str(1_780_000_000 * 10**9 + (number * 10 + 5 if number > 1 else 100)),
            "attributes": [{"key": key, "value": {"stringValue": str(value)}} for key, value in attributes.items()],
        }

    call = {"gen_ai.operation.name": "chat", **usage({"input_tokens": 1000, "output_tokens": 100})}
    spans = [span(1, {"fanout.role": "lead"}), span(2, call), span(3, call | {"output.value": "cut \ud83d"})]
    server.post(json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}), "application/json")
    server.wait_until_audited()
    run = server.run("ab" * 16)
    assert (run["span_count"], run["spend"]["input_tokens"], run["spend"]["output_tokens"]) == (3, 2000, 200)
    page.goto(f"{server.url}/runs/{'ab' * 16}")
    page.get_by_text(run["summary"]).first.wait_for()


def test_the_last_of_401_workers_is_refused(server):
    scene = Scene("wide")
    lead = scene.lead()
    for number in range(400):
        worker = lead.good(f"w{number}")
        for start in (10, 11, 12):
            worker.call(start)
    lead.worker("last", gate_answer="refuse", merged=False)
    run = sent(server, scene)
    assert (len(run["workers"]), run["spend"]["usd"], run["verdict"]) == (401, 3.36, "hidden_gap")
    assert [(finding["rule"], finding["workers"]) for finding in run["findings"]] == [("hidden_refusal", ["last"])]
