import json
import shutil
import subprocess
from pathlib import Path

import grpc
import pytest
from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter as GrpcExporter
from opentelemetry.exporter.otlp.proto.http import Compression
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter as HttpExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.trace import StatusCode

from tests.servers import wait_for

NPM_PACKAGES = [
    "@opentelemetry/api@1.9.0",
    "@opentelemetry/sdk-trace-base@2.2.0",
    *(f"@opentelemetry/exporter-trace-otlp-{protocol}@0.208.0" for protocol in ("http", "proto", "grpc")),
]
PYTHON_EXPORTERS = {
    "http": lambda to: HttpExporter(f"{to.url}/v1/traces"),
    "http-gzip": lambda to: HttpExporter(f"{to.url}/v1/traces", compression=Compression.Gzip),
    "http-deflate": lambda to: HttpExporter(f"{to.url}/v1/traces", compression=Compression.Deflate),
    "grpc": lambda to: GrpcExporter(f"http://127.0.0.1:{to.grpc_port}"),
    "grpc-gzip": lambda to: GrpcExporter(f"http://127.0.0.1:{to.grpc_port}", compression=grpc.Compression.Gzip),
}


def send_from_python(exporter):
    provider = TracerProvider(shutdown_on_exit=False)
    provider.add_span_processor(BatchSpanProcessor(exporter, schedule_delay_millis=60_000, max_export_batch_size=2))
    tracer, attributes = provider.get_tracer("test"), {"tokens": 1000, "ratio": 0.5, "tags": ["a"], "cut": "cut \ufffd"}
    with tracer.start_as_current_span("lead"), tracer.start_as_current_span("worker", attributes=attributes) as worker:
        worker.set_status(StatusCode.ERROR, "boom")
    return provider


def assert_received(endpoint):
    lead, worker = endpoint.spans.sort("name").rows(named=True)
    assert (worker["trace_id"], worker["parent_id"], lead["parent_id"]) == (lead["trace_id"], lead["span_id"], 0)
    assert (worker["status"], worker["status_message"]) == (2, "boom")
    attributes = json.loads(worker["attributes"])
    assert attributes.pop("cut").startswith("cut \ufffd")
    assert attributes == {"tokens": 1000, "ratio": 0.5, "tags": ["a"]}


@pytest.mark.parametrize("name", PYTHON_EXPORTERS)
def test_python(endpoint, name):
    send_from_python(PYTHON_EXPORTERS[name](endpoint)).shutdown()
    assert_received(endpoint)


@pytest.mark.parametrize("name", ["http", "grpc"])
def test_python_retries_until_the_store_is_back(endpoint, name):
    endpoint.failure = OSError("No space left on device")
    provider = send_from_python(PYTHON_EXPORTERS[name](endpoint))
    wait_for(lambda: endpoint.busy_answers)
    endpoint.failure = None
    wait_for(lambda: endpoint.frames)
    provider.shutdown()
    assert_received(endpoint)


def test_javascript(endpoint, tmp_path):
    install = ["npm", "install", "--prefix", tmp_path, "--no-package-lock", "--ignore-scripts", "--no-audit"]
    subprocess.run([*install, "--prefer-offline", *NPM_PACKAGES], check=True)
    script = shutil.copy(Path(__file__).with_name("export_spans.mjs"), tmp_path)
    http_url, grpc_url = f"{endpoint.url}/v1/traces", f"http://127.0.0.1:{endpoint.grpc_port}"
    for protocol, url in {"http": http_url, "proto": http_url, "grpc": grpc_url}.items():
        endpoint.frames.clear()
        subprocess.run(["node", script, protocol, url], check=True)
        assert_received(endpoint)
