"""One module for each convention or framework. Conventions come first: their attributes win, and frameworks refine."""

from ingest.dialects import (
    agent_framework,
    anthropic,
    claude_code,
    crewai,
    genai,
    google_adk,
    langfuse,
    langgraph,
    llama_index,
    mlflow,
    openai_agents,
    openinference,
    openllmetry,
    pydantic_ai,
    smolagents,
    vercel_ai,
)

DIALECTS = [
    module.DIALECT
    for module in (
        genai,
        openinference,
        openllmetry,
        langfuse,
        mlflow,
        anthropic,
        pydantic_ai,
        openai_agents,
        langgraph,
        google_adk,
        agent_framework,
        smolagents,
        crewai,
        vercel_ai,
        claude_code,
        llama_index,
    )
]
