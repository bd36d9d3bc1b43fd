"""Records captures: python record.py FRAMEWORK [SCENARIO ...]. With no scenario, those that have no file yet."""

import asyncio
import gzip
import json
import os
import subprocess
import sys
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

from model import Model
from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from scenarios import scenarios
from scrub import scrub

CAPTURES = Path(__file__).parent.parent
NO_REPORTING_HOME = {
    "AGNO_TELEMETRY": "false",
    "CREWAI_DISABLE_TELEMETRY": "true",
    "CREWAI_DISABLE_VERSION_CHECK": "true",
    "CREWAI_TRACING_ENABLED": "false",
    "HF_HUB_OFFLINE": "1",
    "LANGSMITH_TRACING": "false",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
}


def loopback_only(event, arguments):
    """Stops any framework that would report home despite its switches, before it looks a name up."""
    if event == "socket.getaddrinfo" and arguments[0] not in ("127.0.0.1", b"127.0.0.1"):
        raise OSError(f"The recorder talks only to its own model server, not to {arguments[0]}.")


def save(path, request, truth):
    scrub(request)
    path.parent.mkdir(exist_ok=True)
    path.with_suffix(".pb.gz").write_bytes(gzip.compress(request.SerializeToString(), mtime=0))
    truth_path = path.with_suffix(".truth.json")
    earlier = json.loads(truth_path.read_text()) if truth_path.exists() else {}
    limits = {key: earlier[key] for key in ("not_in_spans", "not_detected") if key in earlier}
    truth_path.write_text(json.dumps(truth | {"not_in_spans": []} | limits, indent=1) + "\n")


def setup_of(name):
    return next((suffix for suffix in ("-nocontent", "-clipped") if name.endswith(suffix)), "")


def main(framework, *names):
    setup = setup_of(names[0]) if names else ""
    content = setup != "-nocontent"
    if setup == "-clipped":
        os.environ["OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT"] = "4096"
    model, exporter = Model(), InMemorySpanExporter()
    sys.addaudithook(loopback_only)
    os.environ.update(NO_REPORTING_HOME, OPENAI_BASE_URL=model.url, OPENAI_API_BASE=model.url, OPENAI_API_KEY="mock")
    os.environ.update(dict.fromkeys(["OPENINFERENCE_HIDE_INPUTS", "OPENINFERENCE_HIDE_OUTPUTS"], str(not content)))
    provider = TracerProvider(resource=Resource.create({"service.name": "office-move"}))
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    trace.set_tracer_provider(provider)
    kit = import_module(f"kits.{framework.replace('-', '_')}")
    kit.instrument(provider, content)
    packages = getattr(kit, "NODE_PACKAGES", None) or {
        name: version(name) for name in (*kit.PACKAGES, "openai", "opentelemetry-sdk")
    }

    known = scenarios(kit)
    names = names or [name for name in known if not (CAPTURES / framework / f"{name}.truth.json").exists()]
    later = [name for name in names if setup_of(name) != setup]
    for name in [name for name in names if name not in later]:
        scenario = known[name]
        model.load(scenario.actors, seed=f"{framework}/{name}")
        exporter.clear()
        try:
            exported = asyncio.run(scenario.app(kit))  # an app in another process returns its own export
        except Exception as error:
            print(f"{name}: NOT RECORDED, the app raised {error!r:.400}")
            continue
        unplayed = [actor.name for actor in scenario.actors if actor.served < len(actor.replies)]
        if unplayed or model.unscripted:
            print(f"{name}: NOT RECORDED, off script. Unplayed: {unplayed}. Unscripted: {model.unscripted!r:.400}")
            continue
        spans = exporter.get_finished_spans()
        request = ExportTraceServiceRequest.FromString(exported) if exported else encode_spans(spans)
        save(CAPTURES / framework / name, request, {"packages": packages} | scenario.truth())
        print(f"{name}: recorded")
    if later:  # instrumentation is set up once a process
        subprocess.run([sys.executable, __file__, framework, *later], check=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
