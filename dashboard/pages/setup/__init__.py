"""How to send traces, and what became of those that were sent."""

from dash import dcc, html
from dash.development.base_component import Component

from dashboard.address import Address
from dashboard.components.basics import card, facts, heading, link, muted
from dashboard.components.controls import parameter_switch
from dashboard.context import Context
from dashboard.page import Node, Page
from dashboard.pages.setup import arrivals, upload
from dashboard.pages.setup.senders import SENDERS


def render(context: Context, at: Address) -> Page:
    regions = [
        heading("Setup"),
        _endpoint(context, at),
        upload.form(context),
        arrivals.services(context, at),
        arrivals.rejections(context, at),
        arrivals.unpriced_models(context, at),
        _senders(at),
    ]
    return Page("Setup", regions)


def first_steps(context: Context, at: Address, title: str) -> Page | None:
    """What a page shows while the store holds no run."""
    if context.store.runs.any():
        return None
    about: list[Node] = [
        "No runs yet. Send your first trace and this page fills by itself, or ",
        link("upload a trace file", f"{at.to('/setup')}#upload-a-file"),
        ". Or run ",
        html.Code("fanwatch demo"),
        " to look around first.",
    ]
    has_spans = context.store.spans.stats().spans > 0
    regions = [
        heading(title, about),
        arrivals.services(context, at) if has_spans else None,
        arrivals.rejections(context, at),
        _endpoint(context, at, width=""),
        _senders(at),
    ]
    return Page(title, regions)


def _endpoint(context: Context, at: Address, width: str = "wide") -> Component:
    variables = {
        "OTEL_EXPORTER_OTLP_ENDPOINT": at.origin + at.prefix,
        "OTEL_EXPORTER_OTLP_PROTOCOL": "http/protobuf",
        "OTEL_SERVICE_NAME": "my-agent",
        "OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT": "10000",  # at the default, a long prompt pushes out the token counts
    }
    if context.is_ingest_token:
        variables["OTEL_EXPORTER_OTLP_HEADERS"] = '"authorization=Bearer%20$FANWATCH_INGEST_TOKEN"'
    endpoints: dict[str, Node] = {
        "OTLP over HTTP": html.Code(f"{at.origin}{at.prefix}/v1/traces"),
        "OTLP over gRPC": f"Port {context.grpc_port}" if context.grpc_port else "Off",
    }
    return card(
        "Endpoint",
        _snippet("\n".join(f"export {name}={value}" for name, value in variables.items())),
        facts(endpoints),
        about="Set these where your agent runs. Any OpenTelemetry exporter reads them.",
        width=width,
    )


def _senders(at: Address) -> Component:
    chosen = at.choice("sender", SENDERS, next(iter(SENDERS)))
    names = {key: sender.name for key, sender in SENDERS.items()}
    sender = SENDERS[chosen]
    steps = [muted(sender.note) if sender.note else None, *map(_snippet, filter(None, [sender.install, sender.code]))]
    columns = [parameter_switch(at, "sender", names, chosen), html.Div(steps)]
    return card("Switch tracing on", html.Div(columns, className="senders"))


def _snippet(code: str) -> Component:
    copy = dcc.Clipboard(content=code, title="Copy", className="copy")
    return html.Div([html.Pre(code, className="quote", tabIndex=0), copy], className="snippet")
