from apps import dispatch_tools, lookup, research_tool, run_lead
from pydantic import BaseModel
from pydantic_ai import (
    Agent,
    DeferredToolRequests,
    DeferredToolResults,
    Embedder,
    InstrumentationSettings,
    ModelRequest,
    ModelRetry,
    Tool,
)
from pydantic_ai.direct import model_request
from pydantic_ai.models.fallback import FallbackModel
from script import (
    ERROR,
    LEAD,
    PAUSED,
    QUESTION,
    RESEARCHER,
    RESULTS,
    TOPICS,
    VERDICT,
    Scenario,
    ask,
    fan_out,
    lead,
    say,
    use,
    workers,
)

PACKAGES = ["pydantic-ai-slim"]
MODEL = "openai-chat:gpt-4o-mini"
ToolError = ModelRetry


def instrument(provider, content):
    settings = InstrumentationSettings(include_content=content)
    Agent.instrument_all(settings)
    Embedder.instrument_all(settings)


def agent(name, instructions, tools, model=MODEL, **options):
    return Agent(model, name=name, instructions=instructions, tools=tools, **options)


async def run(agent, prompt, stream=False):
    if not stream:
        return (await agent.run(prompt)).output
    async with agent.run_stream(prompt) as result:
        return await result.get_output()


async def converse(agent, prompts):
    history = None
    for prompt in prompts:
        history = (await agent.run(prompt, message_history=history)).all_messages()


async def complete(prompt):
    return (await model_request(MODEL, [ModelRequest.user_text_prompt(prompt)], instrument=True)).text


async def embed(text):
    return (await Embedder("openai:text-embedding-3-small").embed_query(text)).embeddings


class Finding(BaseModel):
    note: str
    score: int


def with_researcher(**options):
    async def app(kit):
        async def answer(question):
            return await run(agent("researcher", RESEARCHER, [lookup], **options), question)

        await run_lead(kit, [research_tool(answer)])

    return app


def approval(resume):
    async def sign(building: str) -> str:
        """Sign the lease."""
        return "Signed."

    async def app(kit):
        tools = [*dispatch_tools(kit), Tool(sign, requires_approval=True)]
        signer = agent("lead", LEAD, tools, output_type=[str, DeferredToolRequests])
        result = await signer.run(QUESTION)
        if resume:
            approved = DeferredToolResults(approvals={call.tool_call_id: True for call in result.output.approvals})
            await signer.run(message_history=result.all_messages(), deferred_tool_results=approved)

    return app


def scenarios():
    story = "Workers return structured output through the framework's output tool."
    endings = {topic: [use("final_result", {"note": RESULTS[topic], "score": 4})] for topic in TOPICS}
    yield "structured", Scenario(story, with_researcher(output_type=Finding), fan_out(**endings))
    story = "A worker's model call fails, and its fallback model answers."
    app = with_researcher(model=FallbackModel(MODEL, "openai-chat:gpt-4o"))
    yield "model-recovers", Scenario(story, app, fan_out(transit=[ERROR, say(RESULTS["transit"])]))
    asking = [ask(*TOPICS), use("sign", "Harbour Street")]
    story = "The workers return; the lead asks for approval to sign, and waits."
    yield "paused", Scenario(story, approval(resume=False), [lead(*asking), *workers()], facts=PAUSED)
    story = "The lead asks for approval to sign, gets it, and answers in a second trace."
    actors = [lead(*asking, say(VERDICT)), *workers()]
    yield "resumed", Scenario(story, approval(resume=True), actors, facts=PAUSED | {"runs": 2})
