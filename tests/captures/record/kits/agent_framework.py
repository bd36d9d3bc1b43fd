from agent_framework import Agent, Message, WorkflowBuilder
from agent_framework.observability import enable_instrumentation
from agent_framework.openai import OpenAIChatCompletionClient
from apps import lookup
from script import LEAD, QUESTION, RESEARCHER, SINGLE, TASKS, TOPICS, Scenario, lead, say, worker, workers

PACKAGES = ["agent-framework-core", "agent-framework-openai"]


def instrument(provider, content):
    enable_instrumentation(enable_sensitive_data=content)


def client():
    return OpenAIChatCompletionClient(model="gpt-4o-mini")


def agent(name, instructions, tools):
    return Agent(client=client(), name=name, instructions=instructions, tools=tools)


def as_tool(agent):
    return agent.as_tool(description="Answers one question.")


async def run(agent, prompt, stream=False):
    if stream:
        return "".join([update.text async for update in agent.run(prompt, stream=True)])
    return (await agent.run(prompt)).text


async def complete(prompt):
    return (await client().get_response([Message("user", [prompt])])).text


def analysts():
    return [agent(topic, f"{RESEARCHER} {TASKS[topic]}", [lookup]) for topic in TOPICS]


async def chain(kit):
    stages = analysts()
    await WorkflowBuilder(start_executor=stages[0]).add_chain(stages).build().run(QUESTION)


async def branches(kit):
    planner = agent("planner", LEAD, [])
    await WorkflowBuilder(start_executor=planner).add_fan_out_edges(planner, analysts()).build().run(QUESTION)


def scenarios():
    story = "A workflow runs three agents in turn."
    yield "workflow-chain", Scenario(story, chain, [worker(topic, depth=0) for topic in TOPICS], facts=SINGLE)
    story = "A workflow fans out from a planner to three agents, whose results are its output."
    yield "workflow-branches", Scenario(story, branches, [lead(say("Three questions.")), *workers()])
