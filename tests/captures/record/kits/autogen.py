import os

from apps import job, lookup
from autogen_agentchat.agents import AssistantAgent
from autogen_agentchat.teams import RoundRobinGroupChat
from autogen_agentchat.tools import AgentTool
from autogen_ext.models.openai import OpenAIChatCompletionClient
from opentelemetry.instrumentation.openai import OpenAIInstrumentor
from script import QUESTION, RESEARCHER, SINGLE, TASKS, TOPICS, Scenario, worker

PACKAGES = ["autogen-agentchat", "opentelemetry-instrumentation-openai"]


def instrument(provider, content):
    os.environ["TRACELOOP_TRACE_CONTENT"] = str(content).lower()
    OpenAIInstrumentor().instrument(tracer_provider=provider)


def agent(name, instructions, tools):
    client = OpenAIChatCompletionClient(model="gpt-4o-mini")
    return AssistantAgent(
        name,
        client,
        system_message=instructions,
        tools=tools,
        max_tool_iterations=5,
        description="Answers one question.",
    )


def as_tool(agent):
    return AgentTool(agent, return_value_as_last_message=True)


async def run(agent, prompt, stream=False):
    agent._model_client_stream = stream
    return (await agent.run(task=prompt)).messages[-1].content


async def round_robin(kit):
    members = [agent(topic, f"{RESEARCHER} {TASKS[topic]}", [lookup]) for topic in TOPICS]
    with job():
        await RoundRobinGroupChat(members, max_turns=3).run(task=QUESTION)


def scenarios():
    story = "Three agents of a group chat speak in turn."
    yield "round-robin", Scenario(story, round_robin, [worker(topic, depth=0) for topic in TOPICS], facts=SINGLE)
