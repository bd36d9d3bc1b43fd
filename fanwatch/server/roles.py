"""The server's three roles. They meet only in the store, so each can start without the others."""

import asyncio
from contextlib import AsyncExitStack
from dataclasses import dataclass
from functools import partial

from fastapi import FastAPI, Response
from starlette.routing import Route

from dashboard.context import Context
from fanwatch import metrics
from fanwatch.alerts.alerter import Alerter
from fanwatch.alerts.rules import SEVERITY
from fanwatch.alerts.transport import Destination
from fanwatch.api.app import add_api
from fanwatch.importing import import_upload
from fanwatch.retention import Janitor
from fanwatch.server.credentials import Credentials, Right
from fanwatch.server.pages import Pages
from fanwatch.server.ports import Ports
from fanwatch.workspace import Workspace
from ingest.grpc import start_grpc
from ingest.http import otlp_router
from ingest.receiver import Receiver

_PAGES_LOAD_AFTER_SECONDS = 2  # unless someone asks sooner: senders who waited for the start go first


@dataclass(frozen=True)
class Parts:
    """What every role builds on. What a role starts, it leaves to `stack` to stop."""

    workspace: Workspace
    app: FastAPI
    credentials: Credentials
    destinations: dict[str, Destination]
    stack: AsyncExitStack


@dataclass(frozen=True)
class Ingest:
    receiver: Receiver
    grpc_port: int


def start_auditing(parts: Parts, public_url: str) -> None:
    """Audits, alerts and retention."""
    store, settings = parts.workspace.store, parts.workspace.settings
    alerter = Alerter(store, settings, parts.destinations, public_url=public_url)
    parts.workspace.auditor.listeners.append(alerter.wake)
    parts.workspace.start_auditor()
    for service in (alerter, Janitor(store, settings.retention)):
        service.start()
        parts.stack.callback(service.stop)


async def start_ingest(parts: Parts, ports: Ports) -> Ingest:
    """OTLP over HTTP and gRPC."""
    store, settings = parts.workspace.store, parts.workspace.settings
    receiver = Receiver(
        settings.ingest,
        store.spans.append,
        lambda rejection: store.intake.reject(rejection.reason, rejection.service, rejection.count),
        on_busy=store.spans.note_outage,
    )
    receiver.start()
    parts.stack.push_async_callback(asyncio.to_thread, receiver.close)
    parts.app.include_router(otlp_router(receiver))
    grpc = await start_grpc(receiver, ports.host, ports.grpc, parts.credentials.objection_to_sender)
    parts.stack.push_async_callback(grpc.stop)
    return Ingest(receiver, grpc.port)


def start_web(parts: Parts, ingest: Ingest, *, demo: bool) -> None:
    """The API, the metrics and the pages."""
    store, settings, credentials = parts.workspace.store, parts.workspace.settings, parts.credentials
    add_api(parts.app)
    figures = metrics.Metrics(store, list(parts.destinations), ingest.receiver.stats)

    @parts.app.get("/metrics", response_class=Response)
    def get_metrics() -> Response:
        """For Prometheus."""
        return Response(figures.render(), media_type=metrics.CONTENT_TYPE)

    context = Context(
        store=store,
        import_file=partial(import_upload, parts.workspace),
        prefix=settings.path_prefix,
        grpc_port=ingest.grpc_port,
        is_ingest_token=partial(credentials.allows, Right.INGEST) if credentials.guards(Right.INGEST) else None,
        has_login=credentials.guards(Right.VIEW),
        hourly_rate=settings.review_hourly_rate,
        destinations=list(parts.destinations),
        alert_rules=list(SEVERITY),
        demo=demo,
    )
    parts.app.router.default = pages = Pages(context)
    parts.app.router.routes.append(Route("/", pages, methods=["GET"]))  # the receiver answers a POST there
    parts.stack.callback(asyncio.get_running_loop().call_later(_PAGES_LOAD_AFTER_SECONDS, pages.load).cancel)
