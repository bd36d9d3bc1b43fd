"""Usage, cost and failure in the dialects, where no capture shows them."""

import json
from decimal import Decimal

import pytest

from tests.fanout.scenes import said, states, tokens

LANGFUSE = "langfuse.observation."
CHAT = {"gen_ai.operation.name": "chat"}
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


def genai(model, more, **usage):
    counts = {"input_tokens": 10000, "output_tokens": 500, **usage}
    return {"gen_ai.request.model": model, **{f"gen_ai.usage.{k}": count for k, count in counts.items()}, **more}


def openinference(model, **more):
    counts = {"token_count.prompt": 10000, "token_count.completion": 500, "model_name": model, **more}
    return {"openinference.span.kind": "LLM", **{f"llm.{name}": value for name, value in counts.items()}}


ASKED, SERVED = "openai.request.service_tier", "openai.response.service_tier"
ONE_HOUR = "anthropic.usage.cache_creation.ephemeral_1h_input_tokens"
AUDIO = {"audio.input_tokens": 9000, "audio.output_tokens": 400}
OPENINFERENCE_AUDIO = {"token_count.prompt_details.audio": 9000, "token_count.completion_details.audio": 400}
CLAUDE, REALTIME = ({LANGFUSE + "model.name": model} for model in ("claude-sonnet-4-5", "gpt-realtime"))
NOVEMBER = 160 * 86400

# Worked out from the table's rates.
ON_OTHER_TERMS = {
    "default tier": (genai("gpt-5.4", {SERVED: "default"}), "0.0325"),
    "flex": (genai("gpt-5.4", {SERVED: "flex"}), "0.01625"),
    "priority, as asked": (genai("gpt-5.4", {ASKED: "priority"}), "0.065"),
    "priority, not granted": (genai("gpt-5.4", {ASKED: "priority", SERVED: "default"}), "0.0325"),
    "a tier nobody lists": (genai("gpt-5.4", {SERVED: "gold"}), "0.0325"),
    "flex in openinference": (openinference("gpt-5.4", invocation_parameters='{"service_tier":"flex"}'), "0.01625"),
    "audio": (genai("gpt-realtime", {}, **AUDIO), "0.3192"),
    "audio in openinference": (openinference("gpt-realtime", **OPENINFERENCE_AUDIO), "0.3192"),
    "audio in langfuse": (generation(input=1000, input_audio=9000, output=100, output_audio=400) | REALTIME, "0.3192"),
    "audio nested in langfuse": (
        generation(
            prompt_tokens=10000,
            completion_tokens=500,
            prompt_tokens_details={"audio_tokens": 9000},
            completion_tokens_details={"audio_tokens": 400},
        )
        | REALTIME,
        "0.3192",
    ),
    "audio that must have been cached": (genai("gpt-realtime", {}, cache_read_tokens=8000, **AUDIO), "0.0944"),
    "more audio than output": (genai("gpt-realtime", {}, output_audio_tokens=501), "0.048"),
    "an image": (genai("gemini-2.5-flash-image", {}, **{"image.output_tokens": 400}), "0.01525"),
    "one-hour cache": (genai("claude-sonnet-4-5", {ONE_HOUR: 6000}, cache_write_tokens=8000), "0.057"),
    "one-hour cache in langfuse": (
        generation(input=2000, input_cache_creation_5m=2000, input_cache_creation_1h=6000, output=500) | CLAUDE,
        "0.057",
    ),
}


@pytest.mark.parametrize("case", ON_OTHER_TERMS)
@pytest.mark.parametrize("is_wrapped", [False, True])
def test_a_call_is_priced_on_the_terms_that_it_states(scene, case, is_wrapped):
    attributes, usd = ON_OTHER_TERMS[case]
    parent = scene.span("framework", NOVEMBER, NOVEMBER + 1, genai(None, CHAT)) if is_wrapped else scene
    parent.span("call", NOVEMBER, NOVEMBER + 1, attributes)
    spend = scene.run().spend
    assert (tokens(spend), spend.usd, spend.turns) == ((10000, 500), Decimal(usd), 1)


@pytest.mark.parametrize("has_api_spans", [False, True])
def test_claudes_compaction_counts_once(lead, scene, has_api_spans):
    compaction = {"anthropic.usage.compaction.input_tokens": 90000, "anthropic.usage.compaction.output_tokens": 2000}
    request = genai("claude-sonnet-4-5", CHAT | compaction)
    sent = lead.span("anthropic.messages.create", 1, 9, request)
    if has_api_spans:
        served = sent.span("anthropic.messages.create", 1, 9, request, scope="api")
        served.span(
            "anthropic.compaction", 1, 5, genai("claude-sonnet-4-5", {}, input_tokens=90000, output_tokens=2000)
        )
        served.span("anthropic.model_request", 5, 9, genai("claude-sonnet-4-5", {}))
    spend = scene.run().spend
    assert (tokens(spend), spend.usd) == ((100000, 2500), Decimal("0.3375"))


def test_claude_code_in_fast_mode_costs_more(scene):
    for start, speed in enumerate(["normal", "fast"]):
        usage = {"model": "claude-opus-4-8", "input_tokens": 10000, "output_tokens": 500, "speed": speed}
        scene.span(
            "claude_code.llm_request", NOVEMBER + start, NOVEMBER + start + 1, usage | {"span.type": "llm_request"}
        )
    assert sum(run.spend.usd for run in scene.runs()) == Decimal("0.0625") + Decimal("0.125")


def test_a_refusal_in_the_claude_sdks_own_words(scene, lead):
    lead.worker("a").call(10, attributes={"anthropic.message.stop_reason": "refusal"})
    assert states(scene.run()) == {"a": "refused"}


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
