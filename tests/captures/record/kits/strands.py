import os

from apps import lookup
from script import LEAD, QUESTION, RESEARCHER, TASKS, TOPICS, VERDICT, Scenario, lead, say, workers
from strands import Agent, tool
from strands.models.openai import OpenAIModel
from strands.multiagent import GraphBuilder

PACKAGES = ["strands-agents"]


def instrument(provider, content):
    if not content:
        os.environ["OTEL_SEMCONV_STABILITY_OPT_IN"] = "gen_ai_unredacted_attributes="


def agent(name, instructions, tools):
    tools = [each if hasattr(each, "tool_spec") else tool(each) for each in tools]
    model = OpenAIModel(model_id="gpt-4o-mini")
    return Agent(model=model, name=name, system_prompt=instructions, tools=tools, callback_handler=None)


def as_tool(agent):
    return agent.as_tool(description="Answers one question.")


async def run(agent, prompt, stream=False):  # it always streams
    return str(await agent.invoke_async(prompt))


async def graph(kit):
    builder = GraphBuilder()
    builder.add_node(agent("writer", LEAD, []), "writer")
    for topic in TOPICS:
        builder.add_node(agent(topic, f"{RESEARCHER} {TASKS[topic]}", [lookup]), topic)
        builder.add_edge(topic, "writer")
    await builder.build().invoke_async(QUESTION)


def scenarios():
    story = "A Graph runs three agents side by side, then a writer reads their results."
    yield "graph", Scenario(story, graph, [lead(say(VERDICT)), *workers()])
