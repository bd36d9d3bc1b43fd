from openinference.instrumentation.langchain import LangChainInstrumentor

from kits.langgraph import *  # noqa: F403

PACKAGES = ["langgraph", "langchain", "langchain-openai", "openinference-instrumentation-langchain"]


def instrument(provider, content):
    LangChainInstrumentor().instrument(tracer_provider=provider)
