import asyncio

from crewai import LLM, Agent, Crew, Process, Task
from crewai.tools import tool
from openinference.instrumentation.crewai import CrewAIInstrumentor
from openinference.instrumentation.openai import OpenAIInstrumentor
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
    Reply,
    Scenario,
    lead,
    say,
    worker,
    workers,
)

PACKAGES = ["crewai", "openinference-instrumentation-crewai", "openinference-instrumentation-openai"]


def instrument(provider, content):
    CrewAIInstrumentor().instrument(tracer_provider=provider)
    OpenAIInstrumentor().instrument(tracer_provider=provider)


@tool
def lookup(topic: str) -> str:
    """Read the survey of the building."""
    return f"The survey has two pages on {topic}."


def agent(role, backstory, retries=0, **options):
    model = LLM("openai/gpt-4o-mini")
    return Agent(role=role, goal="Help the move.", backstory=backstory, llm=model, max_retry_limit=retries, **options)


def analysts(retries=0):
    return [agent(f"{topic} analyst", RESEARCHER, retries, tools=[lookup]) for topic in TOPICS]


def task(description, **options):
    return Task(description=description, expected_output="A sentence.", **options)


def in_turn(side_by_side):
    async def app(kit):
        team = analysts()
        tasks = [task(TASKS[t], agent=a, async_execution=side_by_side) for t, a in zip(TOPICS, team, strict=True)]
        writer = agent("writer", LEAD)
        tasks.append(task(QUESTION, agent=writer, context=tasks[:]))
        await asyncio.to_thread(Crew(name="office_move", agents=[*team, writer], tasks=tasks).kickoff)

    return app


def managed(retries=0):
    async def app(kit):
        manager = agent("lead", LEAD, allow_delegation=True)
        options = {"process": Process.hierarchical, "manager_agent": manager}
        await asyncio.to_thread(
            Crew(name="office_move", agents=analysts(retries), tasks=[task(QUESTION)], **options).kickoff
        )

    return app


def delegate(*topics, tasks=TASKS):
    arguments = [
        {"task": tasks[topic], "context": "An office move.", "coworker": f"{topic} analyst"} for topic in topics
    ]
    return Reply(tools=[(("delegate",), each) for each in arguments])


def managing(*further, **endings):
    return [lead(delegate(*TOPICS), *further, say(VERDICT)), *workers(**endings)]


def scenarios():
    actors = [lead(say(VERDICT)), *(worker(topic, depth=0) for topic in TOPICS)]
    yield "sequential", Scenario("A crew runs four tasks in turn.", in_turn(False), actors, facts=SINGLE)
    story = "A crew runs three tasks side by side, then a writer reads their results."
    yield "async-tasks", Scenario(story, in_turn(True), [lead(say(VERDICT)), *workers()])
    yield "clean", Scenario("A manager delegates to three coworkers, and all return.", managed(), managing())
    story = "A coworker's model call fails; the agent starts over by itself and answers."
    actors = managing(transit=[ERROR, say(RESULTS["transit"])])
    yield "model-recovers", Scenario(story, managed(retries=2), actors)
    story = "A coworker fails; the manager sends its task again in other words, and it succeeds."
    actors = [
        *managing(delegate("transit", tasks={"transit": REWORDED}), transit=[ERROR]),
        worker("transit", task=REWORDED),
    ]
    yield "retried-reworded", Scenario(story, managed(), actors)
    story = "A coworker fails; the manager sends the same task again, and it succeeds."
    actors = [*managing(delegate("transit"), transit=[ERROR]), worker("transit")]
    yield "retried-nocontent", Scenario(story, managed(), actors)
    story = "Two coworkers fail, and the manager sends only one of the tasks again."
    actors = [*managing(delegate("transit"), transit=[ERROR], safety=[ERROR]), worker("transit")]
    yield "two-failed-one-retried", Scenario(story, managed(), actors, 1)
    story = "A coworker's first model call fails, and the manager answers without it."
    actors = managing(transit=[ERROR])
    del actors[2].replies[0]
    yield "swallowed-first-call", Scenario(story, managed(), actors, 1)
