import asyncio

from openinference.instrumentation.smolagents import SmolagentsInstrumentor
from scenarios import REWORDED
from script import (
    ERROR,
    LEAD,
    QUESTION,
    RESEARCHER,
    RESULTS,
    SINGLE,
    TASKS,
    TOPICS,
    VERDICT,
    Scenario,
    ask,
    lead,
    say,
    use,
    worker,
)
from smolagents import CodeAgent, OpenAIModel, ToolCallingAgent, tool
from smolagents.agents import EMPTY_PROMPT_TEMPLATES

PACKAGES = ["smolagents", "openinference-instrumentation-smolagents"]


def instrument(provider, content):
    SmolagentsInstrumentor().instrument(tracer_provider=provider)


@tool
def lookup(topic: str) -> str:
    """Read the survey of the building.

    Args:
        topic: What to look up.
    """
    if topic not in TASKS:
        raise LookupError(f"The survey has no page on {topic}.")
    return f"The survey has two pages on {topic}."


def agent(name, instructions, kind=ToolCallingAgent, **options):
    managed = {"task": "{{task}}", "report": "{{final_answer}}"}
    templates = EMPTY_PROMPT_TEMPLATES | {"system_prompt": instructions, "managed_agent": managed}
    options |= {"name": name, "description": "Answers one question.", "prompt_templates": templates}
    return kind([lookup], OpenAIModel("gpt-4o-mini"), verbosity_level=-1, **options)


def leading(kind=ToolCallingAgent):
    async def app(kit):
        team = [agent(f"{topic}_analyst", RESEARCHER) for topic in TOPICS]
        await asyncio.to_thread(agent("lead", LEAD, kind, managed_agents=team).run, QUESTION)

    return app


def answer(text):
    return use("final_answer", text)


def team(**endings):
    return [worker(topic, *endings.get(topic, [answer(RESULTS[topic])])) for topic in TOPICS]


def code(*lines):
    return say("\n".join(["<code>", *lines, "</code>"]))


def scenarios():
    actors = [lead(use("lookup", "parking"), use("lookup", "rent"), answer(VERDICT))]
    yield "single", Scenario("One agent uses a plain tool, which fails once.", leading(), actors, facts=SINGLE)
    story = "A worker's tool call fails; it goes on and answers."
    actors = [
        lead(ask(*TOPICS), answer(VERDICT)),
        *team(transit=[use("lookup", "parking"), answer(RESULTS["transit"])]),
    ]
    yield "tool-recovers", Scenario(story, leading(), actors)
    story = "A worker fails; the lead sends its task again in other words, and it succeeds."
    again = ask("transit", tasks={"transit": REWORDED})
    retry = worker("transit", answer(RESULTS["transit"]), task=REWORDED)
    actors = [lead(*map(ask, TOPICS), again, answer(VERDICT)), *team(transit=[ERROR]), retry]
    yield "retried-reworded", Scenario(story, leading(), actors)
    story = "A worker fails; the lead sends the same task again, and it succeeds."
    retry = worker("transit", answer(RESULTS["transit"]))
    actors = [lead(*map(ask, TOPICS), ask("transit"), answer(VERDICT)), *team(transit=[ERROR]), retry]
    yield "retried-nocontent", Scenario(story, leading(), actors)
    calls = [f"{topic} = {topic}_analyst(task={TASKS[topic]!r})" for topic in TOPICS]
    finish = code(f"final_answer({VERDICT!r})")
    story = "A code agent calls three workers"
    actors = [lead(code(*calls, "print(rent, transit, safety)"), finish), *team()]
    yield "code-agent", Scenario(f"{story} and prints their results.", leading(CodeAgent), actors)
    actors = [lead(code(*calls, "print(rent, safety)"), code("final_answer(rent + transit + safety)")), *team()]
    yield (
        "code-agent-variables",
        Scenario(f"{story}, prints two results, and answers from all three variables.", leading(CodeAgent), actors),
    )
    actors = [lead(code(*calls, "final_answer(rent + transit + safety)")), *team()]
    yield "code-agent-last", Scenario(f"{story} and answers in the same step.", leading(CodeAgent), actors)
