from agents import (
    Agent,
    GuardrailFunctionOutput,
    Runner,
    SQLiteSession,
    function_tool,
    input_guardrail,
    set_trace_processors,
    trace,
)
from apps import dispatch_tools, http_request, lookup
from openinference.instrumentation.openai_agents import OpenAIAgentsInstrumentor
from script import (
    ERROR,
    LEAD,
    PAUSED,
    QUESTION,
    RESEARCHER,
    SINGLE,
    TOPICS,
    VERDICT,
    Actor,
    Scenario,
    ask,
    lead,
    say,
    use,
    workers,
)

PACKAGES = ["openai-agents", "openinference-instrumentation-openai-agents"]
SCREENER = "You say whether a request is about property."
TRIAGE = "You pass each caller to the right colleague."


def instrument(provider, content):
    set_trace_processors([])  # drops the hosted exporter
    OpenAIAgentsInstrumentor().instrument(tracer_provider=provider)


def agent(name, instructions, tools, **options):
    tools = [tool if hasattr(tool, "on_invoke_tool") else function_tool(tool) for tool in tools]
    return Agent(name=name, instructions=instructions, tools=tools, model="gpt-4o-mini", **options)


def as_tool(agent):
    return agent.as_tool(agent.name, "Answers one question.")


async def run(agent, prompt, stream=False):
    if not stream:
        return (await Runner.run(agent, prompt)).final_output
    result = Runner.run_streamed(agent, prompt)
    async for _ in result.stream_events():
        pass
    return result.final_output


async def converse(agent, prompts):
    session = SQLiteSession("conversation")
    for prompt in prompts:
        await Runner.run(agent, prompt, session=session)


async def handoffs(kit):
    closer = agent("closer", LEAD, [])
    surveyor = agent("surveyor", RESEARCHER, [lookup], handoffs=[closer])
    with http_request():
        await run(agent("triage", TRIAGE, [], handoffs=[surveyor]), QUESTION)


async def handoff_to_lead(kit):
    await run(agent("triage", TRIAGE, [], handoffs=[agent("lead", LEAD, dispatch_tools(kit))]), QUESTION)


async def guarded(kit):
    @input_guardrail
    async def screen(context, guarded_agent, prompt):
        return GuardrailFunctionOutput(await run(agent("screener", SCREENER, []), prompt), tripwire_triggered=False)

    await run(agent("lead", LEAD, dispatch_tools(kit), input_guardrails=[screen]), QUESTION)


async def stop_at_tools(kit):
    await run(agent("lead", LEAD, dispatch_tools(kit), tool_use_behavior="stop_on_first_tool"), QUESTION)


@function_tool(needs_approval=True)
async def sign(building: str) -> str:
    """Sign the lease."""
    return "Signed."


def signer(kit):
    return agent("lead", LEAD, [*dispatch_tools(kit, tools=[lookup, sign]), sign])


async def paused(kit):
    await Runner.run(signer(kit), QUESTION)


async def resumed(kit):
    with trace("review"):  # without a trace that is still open, the resumed part leaves no spans
        result = await Runner.run(agent := signer(kit), QUESTION)
        state = result.to_state()
        for interruption in result.interruptions:
            state.approve(interruption)
        await Runner.run(agent, state)


def triage():
    return Actor("triage", (TRIAGE,), [use("transfer", {})])


def scenarios():
    story = "One agent hands off to a second, and that to a third, inside an HTTP request."
    surveyor = Actor("surveyor", (RESEARCHER,), [use("lookup", "rent"), use("transfer", {})])
    yield "handoff", Scenario(story, handoffs, [triage(), surveyor, lead(say(VERDICT))], facts=SINGLE)
    story = "An agent hands off to the lead, whose three workers return."
    yield (
        "handoff-then-clean",
        Scenario(story, handoff_to_lead, [triage(), lead(ask(*TOPICS), say(VERDICT)), *workers()]),
    )
    story = "An agent hands off to the lead, which answers though a worker failed."
    actors = [triage(), lead(ask(*TOPICS), say(VERDICT)), *workers(transit=[ERROR])]
    yield "handoff-then-swallowed", Scenario(story, handoff_to_lead, actors, 1)
    story = "A guardrail agent screens the request beside the lead, which never reads its reply."
    screener = Actor("screener", (SCREENER,), [say("The request concerns a lease, so it is within our remit.")])
    yield "guardrail", Scenario(story, guarded, [screener, lead(ask(*TOPICS), say(VERDICT)), *workers()])
    story = "The lead's one worker gives the final output, with no lead call after it."
    yield "worker-last", Scenario(story, stop_at_tools, [lead(ask("rent")), workers()[0]])
    signing = use("sign", "Harbour Street")
    story = "The workers return; the lead asks for approval to sign, and waits."
    yield "paused", Scenario(story, paused, [lead(ask(*TOPICS), signing), *workers()], facts=PAUSED)
    story = "The lead asks for approval to sign, gets it, and answers in the same trace."
    actors = [lead(ask(*TOPICS), signing, say(VERDICT)), *workers()]
    yield "resumed", Scenario(story, resumed, actors)
    story = "A worker asks for approval to sign, and the whole run waits."
    actors = [lead(ask(*TOPICS)), *workers(rent=[signing])]
    yield "worker-paused", Scenario(story, paused, actors, facts=PAUSED)
