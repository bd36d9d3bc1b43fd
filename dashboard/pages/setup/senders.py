"""What switches tracing on, for each framework."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Sender:
    name: str
    install: str
    code: str
    note: str = ""


_PROVIDER = """\
from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

provider = TracerProvider()
provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
trace.set_tracer_provider(provider)

"""
_INSTALL = "pip install opentelemetry-sdk opentelemetry-exporter-otlp-proto-http"


def _openinference(name: str, *instrumentors: tuple[str, str]) -> Sender:
    packages = " ".join(f"openinference-instrumentation-{module.replace('_', '-')}" for module, _ in instrumentors)
    imports = [f"from openinference.instrumentation.{module} import {kind}" for module, kind in instrumentors]
    calls = [f"{kind}().instrument(tracer_provider=provider)" for _, kind in instrumentors]
    return Sender(name, f"{_INSTALL} {packages}", "\n".join(imports) + "\n" + _PROVIDER + "\n".join(calls))


SENDERS = {
    "tags": Sender(
        "Your own code",
        _INSTALL,
        _PROVIDER
        + """\
tracer = trace.get_tracer("my-agent")
with tracer.start_as_current_span("review", attributes={"fanout.role": "lead", "fanout.cap.usd": 2.0}):
    for name, passed in [("auth", False), ("billing", True)]:
        with tracer.start_as_current_span(name, attributes={"fanout.role": "worker"}) as worker:
            worker.set_attribute("fanout.contract.id", name)
            worker.set_attribute("fanout.gate.answer", "pass" if passed else "refuse")
            worker.set_attribute("fanout.merged", passed)""",
        "The tags work in any language, and beside any framework. This run hides a refusal.",
    ),
    "sdk": Sender(
        "fanwatch-sdk",
        'pip install "./sdk[otlp]"  # in a checkout of fanwatch',
        """\
import fanwatch_sdk as fw
from fanwatch_sdk import otlp

otlp.setup("my-agent")
files = {"auth.py": "login()\\nlogout()\\n", "billing.py": "charge()\\n"}
contracts = [fw.Contract(name, f"Count the lines of {name}", returns=["lines"], boundary=[name]) for name in files]
gate = fw.Gate(read=lambda contract: {"lines": files[contract.id].count("\\n")})
fit = fw.Fit(independent=True, discovered=True, exceeds_window=True, provable=True)

def count_lines(worker):  # your agent goes here
    return {"lines": len(files[worker.contract.id].splitlines())}

with fw.Run("count", fit=fit, cap=fw.Cap(usd=2)) as run:
    print(run.map(count_lines, contracts, gate=gate).merge(), run.disclose())""",
        "It sets the tags for you, and enforces the contracts, the gate and the cap.",
    ),
    "pydantic-ai": Sender("Pydantic AI", _INSTALL, f"from pydantic_ai import Agent\n{_PROVIDER}Agent.instrument_all()"),
    "openai-agents": _openinference("OpenAI Agents", ("openai_agents", "OpenAIAgentsInstrumentor")),
    "langgraph": _openinference("LangGraph", ("langchain", "LangChainInstrumentor")),
    "crewai": _openinference("CrewAI", ("crewai", "CrewAIInstrumentor"), ("openai", "OpenAIInstrumentor")),
    "smolagents": _openinference("smolagents", ("smolagents", "SmolagentsInstrumentor")),
    "google-adk": Sender(
        "Google ADK, Strands", _INSTALL, _PROVIDER.rstrip(), "They trace through the global provider."
    ),
    "agent-framework": Sender(
        "Agent Framework",
        _INSTALL,
        "from agent_framework.observability import enable_instrumentation\n"
        + _PROVIDER
        + "enable_instrumentation(enable_sensitive_data=True)",
    ),
    "agno": _openinference("Agno", ("agno", "AgnoInstrumentor")),
    "autogen": Sender(
        "AutoGen",
        f"{_INSTALL} opentelemetry-instrumentation-openai",
        "from opentelemetry.instrumentation.openai import OpenAIInstrumentor\n"
        + _PROVIDER
        + "OpenAIInstrumentor().instrument(tracer_provider=provider)",
    ),
    "llamaindex": _openinference("LlamaIndex", ("llama_index", "LlamaIndexInstrumentor")),
    "vercel-ai": Sender(
        "Vercel AI",
        "npm install @ai-sdk/otel @opentelemetry/{sdk-trace-node,resources,exporter-trace-otlp-http}",
        """\
import { OpenTelemetry } from "@ai-sdk/otel";
import { OTLPTraceExporter } from "@opentelemetry/exporter-trace-otlp-http";
import { detectResources, envDetector } from "@opentelemetry/resources";
import { BatchSpanProcessor, NodeTracerProvider } from "@opentelemetry/sdk-trace-node";
import { registerTelemetry } from "ai";

const provider = new NodeTracerProvider({
  resource: detectResources({ detectors: [envDetector] }),
  spanProcessors: [new BatchSpanProcessor(new OTLPTraceExporter())],
});
provider.register();
registerTelemetry(new OpenTelemetry());""",
        "A short-lived process must await provider.shutdown() before it exits.",
    ),
    "claude-code": Sender(
        "Claude Code",
        "",
        """\
export CLAUDE_CODE_ENABLE_TELEMETRY=1
export CLAUDE_CODE_ENHANCED_TELEMETRY_BETA=1
export OTEL_TRACES_EXPORTER=otlp
export OTEL_EXPORTER_OTLP_PROTOCOL=http/json""",
        "The same goes for the Claude Agent SDK.",
    ),
}
