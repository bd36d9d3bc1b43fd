"""Usage, cost and failure in the dialects, where no capture shows them."""

import json
from decimal import Decimal

import pytest

from tests.fanout.scenes import said, states, tokens

LANGFUSE = "langfuse.observation."
DECISION = {
    "openinference.span.kind": "DECISION",
    "decision.model_name": "house-judge",
    "decision.token_count.input": 400,
    "decision.token_count.output": 2,
}


def langfuse(kind, **fields):
    texts = {name: value if type(value) is str else json.dumps(value) for name, value in fields.items()}
    return {LANGFUSE + "type": kind, LANGFUSE + "model.name": "gpt-4.1" if kind == "generation" else None} | {
        LANGFUSE + name: text for name, text in texts.items()
    }


def mlflow(kind, **fields):
    named = {"spanType": kind, "llm.model": "gpt-4.1" if kind == "CHAT_MODEL" else None, **fields}
    return {f"mlflow.{name}": json.dumps(value) for name, value in named.items() if value is not None}


def generation(**usage):
    return langfuse("generation", usage_details=usage)


ONE_CALL = {
    "genai, older names": {
        "gen_ai.system": "openai",
        "gen_ai.request.model": "gpt-4.1",
        "gen_ai.usage.prompt_tokens": "10000",
        "gen_ai.usage.completion_tokens": 500.0,
        "gen_ai.usage.cache_read_input_tokens": 8000,
    },
    "genai, cache left out of input": {
        "gen_ai.request.model": "gpt-4.1",
        "gen_ai.usage.input_tokens": 2000,
        "gen_ai.usage.output_tokens": 500,
        "gen_ai.usage.cache_read.input_tokens": 8000,
    },
    "openinference, reasoning inside output": {
        "openinference.span.kind": "LLM",
        "llm.model_name": "gpt-4.1",
        "llm.token_count.prompt": 10000,
        "llm.token_count.completion": 500,
        "llm.token_count.total": 10500,
        "llm.token_count.prompt_details.cache_read": 8000,
        "llm.token_count.completion_details.reasoning": 300,
    },
    "langfuse buckets": generation(input=2000, input_cached_tokens=8000, output=200, output_reasoning_tokens=300),
    "langfuse buckets with a total": generation(input=2000, input_cache_read=8000, output=500, total=10500),
    "langfuse, cache inside input": generation(input=10000, cached_tokens=8000, output=500, total=10500),
    "langfuse, nested details": generation(
        prompt_tokens=10000,
        completion_tokens=500,
        prompt_tokens_details={"cached_tokens": 8000},
        completion_tokens_details={"reasoning_tokens": 300},
    ),
    "langfuse, aliases": generation(input=2000, input_tokens=2000, output=500, output_tokens=500, cached_tokens=8000),
    "langfuse, thoughts beside output": generation(
        prompt_token_count=10000,
        cached_content_token_count=8000,
        candidates_token_count=200,
        thoughts_token_count=300,
        total_token_count=10500,
    ),
    "mlflow": mlflow(
        "CHAT_MODEL",
        **{"chat.tokenUsage": {"input_tokens": 10000, "output_tokens": 500, "cache_read_input_tokens": 8000}},
    ),
}


@pytest.mark.parametrize("dialect", ONE_CALL)
def test_one_call_in_every_dialect(scene, dialect):
    scene.span("call", 0, 1, ONE_CALL[dialect])
    spend = scene.run().spend
    assert (tokens(spend), spend.cache_read_tokens, spend.usd, spend.turns) == ((10000, 500), 8000, Decimal("0.012"), 1)


@pytest.mark.parametrize("attributes", [generation(total=500), generation(input="many"), mlflow("CHAT_MODEL")])
def test_usage_that_cannot_be_priced_is_not_free(scene, attributes):
    scene.span("call", 0, 1, attributes)
    assert scene.run().unpriced_models == ["gpt-4.1"]


@pytest.mark.parametrize(
    "attributes",
    [
        langfuse("generation", cost_details={"input": 0.2, "output": 0.1}),
        langfuse("generation", cost_details={"input": 0.2, "total": 0.3}),
        mlflow("CHAT_MODEL", **{"llm.cost": {"total_cost": 0.3}}),
        DECISION | {"llm.cost.total": 0.3},
    ],
)
def test_a_stated_cost(scene, attributes):
    scene.span("call", 0, 1, attributes)
    assert scene.run().spend.usd == Decimal("0.3")


@pytest.mark.parametrize(
    ("agent", "tool", "call", "failure"),
    [
        (
            langfuse("agent"),
            langfuse("tool"),
            ONE_CALL["langfuse buckets"],
            {"attributes": {LANGFUSE + "level": "ERROR"}},
        ),
        (mlflow("AGENT"), mlflow("TOOL"), ONE_CALL["mlflow"], {"attributes": {}, "error": "down"}),
    ],
    ids=["langfuse", "mlflow"],
)
def test_a_fan_out_with_a_swallowed_failure(scene, agent, tool, call, failure):
    lead = scene.span("lead", 0, 100, agent)
    lead.span("call", 0, 1, call)
    lead.span("ask", 1, 9, tool).span("good", 1, 9, agent).span("call", 1, 2, call)
    lead.span("ask", 1, 9, tool).span("bad", 1, 9, agent | failure["attributes"], error=failure.get("error"))
    run = scene.run()
    assert (said(run), states(run)) == ("hidden_gap hidden_failure", {"good": "returned", "bad": "failed"})
    assert run.spend.turns == 2


def test_a_pause_that_langfuse_records_as_an_error(scene, lead):
    lead.worker("a", attributes=langfuse("agent", level="ERROR", status_message="GraphInterrupt: approve?"))
    lead.worker("b", attributes=langfuse("agent", level="ERROR"), raised="GraphInterrupt")
    assert states(scene.run()) == {"a": "paused", "b": "paused"}


def test_a_decision_is_the_gates_under_or_as_a_gate_and_else_its_callers(scene, lead):
    for name in "ab":
        worker = lead.worker(name, merged=True)
        worker.call(10)
    worker.span("route", 12, 13, DECISION)
    lead.gate("a", "pass").span("decide", 20, 21, DECISION)
    lead.gate("b", "pass", attributes=DECISION)
    run = scene.run()
    assert (said(run), tokens(run.gate_spend), run.unpriced_models) == ("verified", (800, 4), ["house-judge"])
    assert {worker.id: tokens(worker.spend) for worker in run.workers} == {"a": (1000, 100), "b": (1400, 102)}


def test_a_decision_after_a_refusal_does_not_hide_it(scene, lead):
    worker = lead.worker("a")
    worker.call(10, finish="refusal")
    worker.span("route", 12, 13, DECISION)
    assert states(scene.run()) == {"a": "refused"}


@pytest.mark.parametrize("kind", ["GUARDRAIL", "EVALUATOR"])
def test_a_guardrails_agent_is_no_worker_and_its_spend_is_the_gates(scene, lead, kind):
    lead.call(0)
    lead.span("check", 1, 9, {"openinference.span.kind": kind}).busy("checker", 1, 9)
    run = scene.run()
    assert (said(run), run.lead_spend.turns, run.gate_spend.turns) == ("single", 1, 1)
