import os

from apps import dispatch_tools, lookup
from google.adk.agents import LlmAgent, LoopAgent, ParallelAgent, RunConfig, SequentialAgent
from google.adk.agents.run_config import StreamingMode
from google.adk.models.lite_llm import LiteLlm
from google.adk.runners import InMemoryRunner
from google.adk.tools import FunctionTool
from google.adk.tools.agent_tool import AgentTool
from google.genai import types
from script import (
    ERROR,
    FILTER,
    LEAD,
    PAUSED,
    QUESTION,
    RESEARCHER,
    RESULTS,
    SINGLE,
    TASKS,
    TOPICS,
    VERDICT,
    Actor,
    Scenario,
    ask,
    lead,
    say,
    use,
    worker,
    workers,
)

PACKAGES = ["google-adk", "litellm"]
TRIAGE = "You pass each caller to the right colleague."


def instrument(provider, content):
    os.environ["OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"] = "SPAN_ONLY" if content else "NO_CONTENT"
    os.environ["ADK_CAPTURE_MESSAGE_CONTENT_IN_SPANS"] = str(content).lower()


def swallow(tool, args, tool_context, error):
    return {"error": "No answer came back."}


def agent(name, instructions, tools, **options):
    model = LiteLlm("openai/gpt-4o-mini")
    return LlmAgent(
        name=name, instruction=instructions, tools=tools, model=model, on_tool_error_callback=swallow, **options
    )


def as_tool(agent):
    return AgentTool(agent)


async def converse(agent, prompts, stream=False):
    runner = InMemoryRunner(agent, app_name="office")
    session = await runner.session_service.create_session(app_name="office", user_id="user")
    config = RunConfig(streaming_mode=StreamingMode.SSE if stream else StreamingMode.NONE)
    for prompt in prompts:
        message = types.Content(role="user", parts=[types.Part(text=prompt)])
        turn = runner.run_async(user_id="user", session_id=session.id, new_message=message, run_config=config)
        events = [event async for event in turn]
    return "".join(part.text or "" for part in events[-1].content.parts) if events[-1].content else ""


async def run(agent, prompt, stream=False):
    return await converse(agent, [prompt], stream)


def stages():
    return [agent(f"{topic}_analyst", f"{RESEARCHER} {TASKS[topic]}", [lookup], output_key=topic) for topic in TOPICS]


async def sequential(kit):
    await run(SequentialAgent(name="review", sub_agents=stages()), QUESTION)


async def loop(kit):
    await run(LoopAgent(name="review", sub_agents=stages()[:1], max_iterations=2), QUESTION)


async def parallel_only(kit):
    await run(ParallelAgent(name="research", sub_agents=stages()), QUESTION)


async def parallel(kit):
    writer = agent("writer", LEAD + " {rent?} {transit?} {safety?}", [], include_contents="none")
    await run(
        SequentialAgent(name="review", sub_agents=[ParallelAgent(name="research", sub_agents=stages()), writer]),
        QUESTION,
    )


def transfer(tools):
    async def app(kit):
        await run(agent("triage", TRIAGE, [], sub_agents=[agent("lead", LEAD, tools(kit))]), QUESTION)

    return app


async def approval(kit):
    async def sign(building: str) -> str:
        """Sign the lease."""
        return "Signed."

    await run(agent("lead", LEAD, [*dispatch_tools(kit), FunctionTool(sign, require_confirmation=True)]), QUESTION)


def triage():
    return Actor("triage", (TRIAGE,), [use("transfer", {"agent_name": "lead"})])


def scenarios():
    story = "A SequentialAgent runs three agents in turn."
    yield "sequential", Scenario(story, sequential, [worker(topic, depth=0) for topic in TOPICS], facts=SINGLE)
    story = "A LoopAgent runs one agent twice."
    yield (
        "loop",
        Scenario(story, loop, [worker("rent", say("A first draft."), say(RESULTS["rent"]), depth=0)], facts=SINGLE),
    )
    story = "A ParallelAgent runs three agents"
    yield "parallel", Scenario(f"{story}, then a writer reads them.", parallel, [lead(say(VERDICT)), *workers()])
    yield "parallel-last", Scenario(f"{story}, and no call follows.", parallel_only, workers())
    actors = [lead(say(VERDICT)), *workers(transit=[FILTER])]
    yield "parallel-filtered", Scenario(f"{story}; a filter stops one, and the writer answers.", parallel, actors, 1)
    story = "An agent transfers the conversation to a second"
    actors = [triage(), lead(use("lookup", "rent"), say(VERDICT))]
    yield "handoff", Scenario(f"{story}, which answers.", transfer(lambda _: [lookup]), actors, facts=SINGLE)
    actors = [triage(), lead(ask(*TOPICS), say(VERDICT)), *workers()]
    yield "handoff-then-clean", Scenario(f"{story}, whose workers return.", transfer(dispatch_tools), actors)
    actors = [triage(), lead(ask(*TOPICS), say(VERDICT)), *workers(transit=[ERROR])]
    yield "handoff-then-swallowed", Scenario(f"{story}, which hides a failure.", transfer(dispatch_tools), actors, 1)
    story = "The workers return; the lead asks for approval to sign, and waits."
    actors = [lead(ask(*TOPICS), use("sign", "Harbour Street")), *workers()]
    yield "paused", Scenario(story, approval, actors, facts=PAUSED)
