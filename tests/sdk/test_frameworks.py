"""Calls that a framework records itself, in the GenAI conventions."""

import asyncio
from contextlib import contextmanager, nullcontext

import fanwatch_sdk as fw
import pytest
from fanwatch_sdk.usage import PART_ATTRIBUTES, TIER_ATTRIBUTES, TOKEN_ATTRIBUTES
from opentelemetry.sdk.trace.sampling import ALWAYS_OFF
from pydantic_ai import Agent
from pydantic_ai.capabilities import Instrumentation
from pydantic_ai.messages import ModelResponse, ToolCallPart
from pydantic_ai.models.function import FunctionModel
from pydantic_ai.models.instrumented import InstrumentationSettings
from pydantic_ai.usage import RequestUsage

from ingest.dialects import anthropic, genai
from tests.sdk.recording import PASS_ALL, Recording, answer, contract, contracts, pay, rules

CHAT = {"gen_ai.operation.name": "chat", "gen_ai.provider.name": "openai", "gen_ai.request.model": "gpt-4.1"}


def endless_agent(recording, requests, tool_runs):
    """A pydantic-ai agent whose model asks for `grep` for ever."""

    async def model(messages, info):
        requests.append(messages)
        await asyncio.sleep(0)
        return ModelResponse([ToolCallPart("grep", {})], usage=RequestUsage(input_tokens=900, output_tokens=100))

    async def grep() -> str:
        tool_runs.append(None)
        return "nothing"

    tracing = Instrumentation(InstrumentationSettings(tracer_provider=recording.provider))
    agent = Agent(FunctionModel(model, model_name="gpt-4.1"), name="endless", tools=[grep], capabilities=[tracing])
    return lambda worker: agent.run("Go on.")


@contextmanager
def framework_call(recording, *, late=False, **usage):
    with recording.provider.get_tracer("framework").start_as_current_span(
        "chat", attributes={} if late else CHAT
    ) as span:
        yield
        span.set_attributes(CHAT | {f"gen_ai.usage.{name}": count for name, count in usage.items()})


def same_account(run, audited):
    fields = ["input_tokens", "output_tokens", "cache_read_tokens", "usd", "turns", "tool_calls"]
    assert {name: getattr(run.spend, name) for name in fields} == {
        name: getattr(audited.spend, name) for name in fields
    }


@pytest.mark.parametrize("cap", [fw.Cap(turns=20), fw.Cap(tokens=20_000), fw.Cap(usd=0.052)])
def test_the_cap_stops_a_real_framework_with_no_counting_by_hand(recording, cap):
    requests = []
    with recording.run(cap=cap, reserve_tokens=1_000, reserve_usd=0.0026) as run:
        batch = asyncio.run(run.amap(endless_agent(recording, requests, []), contracts(6)))
        run.disclose()
    assert len(requests) == 20
    assert {type(failure.error) for failure in batch.failures} == {fw.CapReached}
    audited = recording.audit()
    same_account(run, audited)
    assert (len(audited.workers), rules(audited)) == (run.spend.workers, set())


def test_the_cap_holds_in_a_run_that_is_not_sampled():
    recording, requests = Recording(sampler=ALWAYS_OFF), []
    with recording.run(cap=fw.Cap(tokens=3_000)) as run:
        asyncio.run(run.amap(endless_agent(recording, requests, []), contracts(1)))
        run.disclose()
    assert (len(requests), recording.exporter.get_finished_spans()) == (3, ())


def test_a_frameworks_tool_off_the_allowlist_does_not_run(recording):
    tool_runs = []
    with recording.run() as run:
        batch = asyncio.run(run.amap(endless_agent(recording, [], tool_runs), [contract("a", tools=["other"])]))
        run.disclose()
    assert (type(batch.failures[0].error), tool_runs) == (fw.ToolRefused, [])
    assert rules(recording.audit()) == set()


@pytest.mark.parametrize("reports", [False, True])
@pytest.mark.parametrize("inner_calls", [1, 3])
def test_framework_calls_inside_a_reported_call_count_once(recording, reports, inner_calls):
    def work(worker):
        with worker.model_call("gpt-4.1", provider="openai") as call:
            for _ in range(inner_calls):
                with framework_call(recording, input_tokens=1_000, output_tokens=100):
                    pass
            if reports:
                call.report(1_000 * inner_calls, 100 * inner_calls)
        return answer(worker)

    with recording.run(cap=fw.Cap(turns=inner_calls, usd=1)) as run:
        run.map(work, contracts(1), gate=PASS_ALL).merge()
    assert (run.spend.tokens, run.spend.turns, run.spend.unpriced_calls) == (1_100 * inner_calls, inner_calls, 0)
    same_account(run, recording.audit())


def test_the_sdk_and_the_server_know_the_same_names_for_counts():
    """The SDK is installed without the server, so each has its own table."""
    fields = [genai.DIALECT.fields[name] for name in ("tokens_in", "tokens_out", "cache_read", "cache_write")]
    assert list(TOKEN_ATTRIBUTES.values()) == fields
    terms = {**genai.DIALECT.terms, **anthropic.DIALECT.terms}
    assert {name: keys for name, keys in terms.items() if name.endswith("_tokens")} == PART_ATTRIBUTES
    assert terms["service_tier"] == TIER_ATTRIBUTES


@pytest.mark.parametrize("is_reported_too", [False, True])
@pytest.mark.parametrize(
    ("model", "terms"),
    [
        ("gpt-5.4", {"openai.response.service_tier": "priority"}),
        ("gpt-realtime", {"gen_ai.usage.audio.input_tokens": 900}),
        ("claude-sonnet-4-5", {"anthropic.usage.cache_creation.ephemeral_1h_input_tokens": 50}),
        ("claude-sonnet-4-5", {f"anthropic.usage.compaction.{side}_tokens": 900 for side in ("input", "output")}),
    ],
)
def test_the_cap_counts_a_call_on_dearer_terms_as_the_server_does(recording, model, terms, is_reported_too):
    usage = {"input_tokens": 1_000, "output_tokens": 100, "cache_write_tokens": 50}
    call = {"gen_ai.operation.name": "chat", "gen_ai.request.model": model}
    call |= {f"gen_ai.usage.{name}": count for name, count in usage.items()}

    def spend_on(attributes):
        before = run.spend.usd
        with run.model_call(model) if is_reported_too else nullcontext() as outer:
            recording.provider.get_tracer("framework").start_span("chat", attributes=attributes).end()
            if outer:
                outer.report(**usage)
        return run.spend.usd - before

    with recording.run() as run:
        assert spend_on(call | terms) > spend_on(call)
    same_account(run, recording.audit())


@pytest.mark.parametrize("inner", [{}, {"input_tokens": 1_000, "output_tokens": 100}])
def test_stacked_instrumentations_count_once_with_the_outer_cache_count(recording, inner):
    outer = framework_call(recording, input_tokens=1_000, output_tokens=100, cache_read_tokens=800)
    with recording.run(cap=fw.Cap(turns=1)) as run, outer, framework_call(recording, **inner):
        pass
    assert (run.spend.tokens, run.spend.cache_read_tokens, run.spend.turns) == (1_100, 800, 1)
    same_account(run, recording.audit())


def test_a_reported_call_inside_a_frameworks_counts_once(recording):
    with recording.run(cap=fw.Cap(turns=1)) as run, framework_call(recording, input_tokens=100, output_tokens=0):
        pay(run, tokens=100, usd=None)
    assert (run.spend.tokens, run.spend.turns) == (100, 1)
    same_account(run, recording.audit())


@pytest.mark.parametrize("order", [1, -1])
def test_a_tool_call_that_both_sides_record_counts_once(recording, order):
    tags = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "grep"}
    with recording.run(cap=fw.Cap(tool_calls=1)) as run:
        theirs = recording.provider.get_tracer("framework").start_as_current_span("tool", attributes=tags)
        outer, inner = [theirs, run.tool_call("grep")][::order]
        with outer, inner:
            pass
    assert run.spend.tool_calls == 1
    same_account(run, recording.audit())


def test_a_span_that_names_its_operation_only_at_the_end_is_still_counted(recording):
    with recording.run() as run, framework_call(recording, late=True, prompt_tokens="70", completion_tokens=7):
        pass
    assert (run.spend.tokens, run.spend.turns) == (77, 1)
    same_account(run, recording.audit())


def test_with_no_gate_a_worker_whose_model_refused_is_missing(recording):
    def work(worker):
        refused = CHAT | {"gen_ai.response.finish_reasons": ["content_filter"]}
        recording.provider.get_tracer("framework").start_span("chat", attributes=refused).end()
        return {"answer": "I cannot help with that."}

    with recording.run() as run:
        assert not run.map(work, contracts(1)).merge()
        run.disclose()
    assert recording.audit().missing_slices == len(run.missing) == 1


def test_calls_outside_a_run_are_left_alone(recording):
    with recording.run(cap=fw.Cap(turns=0)) as run:
        pass
    with framework_call(recording, input_tokens=5):
        pass
    assert (run.spend.turns, len(recording.spans("gen_ai.operation.name", "chat"))) == (0, 1)
