import os

from strands import Agent, tool
from strands.models.openai import OpenAIModel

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
