"""The main job: a stock exporter sends a fan-out, and a browser shows what its lead left out."""

from concurrent.futures import ThreadPoolExecutor

from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from playwright.sync_api import expect

FATES = {
    "search": {"fanout.gate.answer": "pass", "fanout.merged": True},
    "storage": {"fanout.gate.answer": "pass", "fanout.merged": True},
    "email": {"fanout.gate.answer": "pass", "fanout.merged": True},
    "auth": {"fanout.gate.answer": "refuse", "fanout.merged": False},
    "billing": {},
}
CALL = {
    "gen_ai.operation.name": "chat",
    "gen_ai.provider.name": "openai",
    "gen_ai.request.model": "gpt-4.1",
    "gen_ai.usage.input_tokens": 100_000,  # $0.20
    "gen_ai.usage.output_tokens": 5_000,  # $0.04
}


def fan_out(endpoint):
    provider = TracerProvider(resource=Resource.create({"service.name": "review-bot"}))
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(endpoint, timeout=60), max_export_batch_size=3))
    tracer = provider.get_tracer("review-bot")
    lead_tags = {"fanout.role": "lead", "fanout.run.id": "review/42", "fanout.cap.usd": 2.0}
    with tracer.start_as_current_span("review", attributes=lead_tags) as lead, ThreadPoolExecutor() as pool:

        def work(name):
            tags = {"fanout.role": "worker", "fanout.worker.id": name, "fanout.contract.id": name, **FATES[name]}
            with tracer.start_as_current_span(name, trace.set_span_in_context(lead), attributes=tags):
                tracer.start_span("chat gpt-4.1", attributes=CALL).end()

        list(pool.map(work, FATES))
    provider.shutdown()


def test_a_hidden_gap_is_flagged_in_the_browser(server, page):
    fan_out(f"{server.url}/v1/traces")
    assert server.wait_until_audited()["spans"] == 11
    run = server.run("review/42")
    assert (run["verdict"], run["missing_slices"], run["spend"]["usd"]) == ("hidden_gap", 2, 1.2)

    page.goto(f"{server.url}/runs")
    page.locator('a[href^="/runs/review%2F42"]').first.click()
    page.wait_for_url("**/runs/review%2F42*")
    for text in ("Reported success, but 2 of 5 slices are missing", "auth was refused", "billing was never read"):
        expect(page.get_by_text(text).first).to_be_visible()
    for dollars in ("$0.24", "$1.20", "$2.00"):
        expect(page.locator("body")).to_contain_text(dollars)
