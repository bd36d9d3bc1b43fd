from llama_index.core.agent.workflow import FunctionAgent
from llama_index.llms.openai import OpenAI
from openinference.instrumentation.llama_index import LlamaIndexInstrumentor

PACKAGES = ["llama-index-core", "openinference-instrumentation-llama-index"]


def instrument(provider, content):
    LlamaIndexInstrumentor().instrument(tracer_provider=provider)


def agent(name, instructions, tools):
    model = OpenAI("gpt-4o-mini", max_retries=0)
    return FunctionAgent(name=name, system_prompt=instructions, tools=tools, llm=model, streaming=False)


async def run(agent, prompt, stream=False):
    agent.streaming = stream
    return str(await agent.run(prompt))
