"""What has arrived lately, what was turned away, and why."""

import time
from typing import Any

from dash import html
from dash.development.base_component import Component

from dashboard import text
from dashboard.address import Address
from dashboard.components.basics import card, link, mark, when
from dashboard.components.tables import Column, Row, paged, table
from dashboard.context import Context

LATELY_DAYS = 7
ROWS_A_PAGE = 10
_WHEN_NOTHING_CAME = [
    "The exporter must reach the endpoint. From a container, localhost is the container itself.",
    "A gRPC exporter needs the gRPC port, and an HTTP exporter the HTTP one.",
    "A short program must flush before it exits: call shutdown() on the tracer provider.",
]


def _lately_ns() -> int:
    return time.time_ns() - LATELY_DAYS * text.DAY_NS


def services(context: Context, at: Address) -> Component:
    senders, stats = context.store.intake.services(_lately_ns()).to_dicts(), context.store.spans.stats()
    stored = f"{text.count(stats.spans, 'span')} stored"
    stored += f", {text.count(stats.pending, 'run')} waiting for an audit" if stats.pending else ""
    title = f"Arrived in the last {LATELY_DAYS} days"
    if not senders:
        hints = html.Ul([html.Li(hint) for hint in _WHEN_NOTHING_CAME], className="hints muted")
        return card(title, mark("pending", "Nothing yet. Already sent some?"), hints, about=stored)
    columns = [
        Column("Service"),
        Column("Read as", "prose"),
        *(Column(name, "number") for name in ("Spans", "Traces", "Runs", "Last arrival")),
    ]
    shown, pager = paged(senders, at, "services_page", ROWS_A_PAGE)
    return card(title, table(columns, [_service(sender, at) for sender in shown]), pager, about=stored)


def _service(sender: dict[str, Any], at: Address) -> Row:
    strays = sender["traces_in_no_run"]
    no_run = f"{text.count(strays, 'trace')} with no agent, model call or fanout tag: stored, but in no run"
    name = sender["service"] or "No service name"
    return Row(
        [
            link(name, at.to("/runs", service=sender["service"], kind="all")) if sender["runs"] else text.clip(name),
            [
                text.listed(sender["dialects"] or []) or mark("warning", "Nothing recognised"),
                html.Small(no_run) if strays else None,
            ],
            *(f"{sender[column]:,}" for column in ("spans", "traces", "runs")),
            when(sender["last_ns"]),
        ]
    )


def rejections(context: Context, at: Address) -> Component | None:
    refusals = context.store.intake.rejections().to_dicts()
    if not refusals:
        return None
    columns = [
        Column("Why", "prose"),
        Column("Service"),
        *(Column(name, "number") for name in ("Requests", "Spans", "Last")),
    ]
    shown, pager = paged(refusals, at, "rejections_page", ROWS_A_PAGE)
    rows = [
        Row(
            [
                refusal["reason"],
                refusal["service"] or text.NOTHING,
                f"{refusal['requests']:,}",
                f"{refusal['spans']:,}" if refusal["spans"] else "All",
                when(refusal["last_ns"]),
            ]
        )
        for refusal in shown
    ]
    return card("Rejected", table(columns, rows), pager, about="These were not stored")


def unpriced_models(context: Context, at: Address) -> Component | None:
    models = context.store.intake.unpriced_models(_lately_ns()).rows()
    if not models:
        return None
    shown, pager = paged(models, at, "models_page", ROWS_A_PAGE)
    rows = [Row([link(model, at.to("/runs", model=model, kind="all")), f"{calls:,}"]) for model, calls in shown]
    about = "Their calls count in tokens, but not in dollars. Add a price to fanwatch.toml, then run fanwatch reaudit."
    return card(
        "Unpriced models", table([Column("Model", "main"), Column("Calls", "number")], rows), pager, about=about
    )
