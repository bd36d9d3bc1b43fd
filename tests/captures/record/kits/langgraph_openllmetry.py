import os

from opentelemetry.instrumentation.langchain import LangchainInstrumentor

from kits.langgraph import *  # noqa: F403

PACKAGES = ["langgraph", "langchain", "langchain-openai", "opentelemetry-instrumentation-langchain"]


def instrument(provider, content):
    os.environ["TRACELOOP_TRACE_CONTENT"] = str(content).lower()
    LangchainInstrumentor().instrument(tracer_provider=provider)
