from agent_framework import Agent, Message
from agent_framework.observability import enable_instrumentation
from agent_framework.openai import OpenAIChatCompletionClient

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
