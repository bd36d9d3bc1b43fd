from agno.agent import Agent
from agno.models.openai import OpenAIChat
from agno.team import Team
from apps import lookup
from openinference.instrumentation.agno import AgnoInstrumentor
from script import ERROR, LEAD, QUESTION, RESEARCHER, TASKS, TOPICS, VERDICT, Reply, Scenario, lead, say, workers

PACKAGES = ["agno", "openinference-instrumentation-agno"]
CANNOT_PLAY = ["retried-in-code"]  # a failed run returns its error as text and raises nothing


def instrument(provider, content):
    AgnoInstrumentor().instrument(tracer_provider=provider)


def agent(name, instructions, tools):
    model = OpenAIChat(id="gpt-4o-mini")
    return Agent(id=name, name=name, model=model, system_message=instructions, tools=tools, telemetry=False)


async def run(agent, prompt, stream=False):
    if stream:
        events = [event async for event in agent.arun(prompt, stream=True)]
        return "".join(event.content or "" for event in events if event.event == "RunContent")
    return (await agent.arun(prompt)).content


async def team(kit):
    members = [agent(topic, RESEARCHER, [lookup]) for topic in TOPICS]
    model = OpenAIChat(id="gpt-4o-mini")
    await run(Team(name="lead", members=members, model=model, system_message=LEAD, telemetry=False), QUESTION)


def leading():
    return lead(Reply(tools=[(("delegate",), {"member_id": t, "task": TASKS[t]}) for t in TOPICS]), say(VERDICT))


def scenarios():
    story = "A Team delegates to three members"
    yield "team", Scenario(f"{story}, and all return.", team, [leading(), *workers()])
    yield "team-swallowed", Scenario(f"{story}; one fails.", team, [leading(), *workers(transit=[ERROR])], 1)
