"""The server's three roles. They meet only in the store, so each can start without the others."""

import asyncio
from collections.abc import Collection, Iterator
from contextlib import AsyncExitStack, ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial

from fastapi import FastAPI, Request, Response
from starlette.routing import Route

from dashboard.context import Context
from fanwatch import metrics
from fanwatch.alerts.alerter import Alerter
from fanwatch.alerts.rules import SEVERITY
from fanwatch.alerts.transport import Destination
from fanwatch.api.app import add_api
from fanwatch.errors import UserError
from fanwatch.importing import import_upload
from fanwatch.retention import Janitor
from fanwatch.server.credentials import Credentials, Right
from fanwatch.server.membership import membership
from fanwatch.server.pages import Pages
from fanwatch.server.ports import Ports
from fanwatch.settings import ROLES, Settings
from fanwatch.workspace import Workspace
from ingest.grpc import start_grpc
from ingest.http import otlp_router, refusal_response
from ingest.receiver import Receiver
from store.location import is_url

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


def check(settings: Settings, destinations: Collection[str]) -> None:
    if not is_url(settings.db) and (settings.roles != ROLES or settings.share != (1, 1)):
        raise UserError("One process holds a DuckDB store, so it has every role. --roles and --share need ClickHouse.")
    if "audit" in settings.roles and "web" not in settings.roles and destinations and not settings.public_url:
        raise UserError("This auditor serves no pages for its alerts to link to. Set public_url to the dashboard's.")


async def start(parts: Parts, ports: Ports, *, demo: bool) -> int | None:
    """Those that the settings name. Gives the gRPC port, if there is one."""
    workspace, settings = parts.workspace, parts.workspace.settings
    ingest = await _start_ingest(parts, ports) if "ingest" in settings.roles else None
    duties = partial(_leading, parts, settings.public_url or ports.url) if "audit" in settings.roles else None
    parts.stack.enter_context(membership(workspace.store, ingests=ingest is not None, duties=duties))
    if duties:
        workspace.start_auditor()
    if not ingest:
        parts.app.add_api_route("/v1/traces", _turn_away, methods=["POST"], include_in_schema=False)
    _add_metrics(parts, ingest)
    if "web" in settings.roles:
        _start_web(parts, ingest.grpc_port if ingest else settings.grpc_port, demo=demo)
    return ingest.grpc_port if ingest else None


@contextmanager
def _leading(parts: Parts, public_url: str) -> Iterator[None]:
    """Alerts and retention, which one auditor does for all."""
    store, settings = parts.workspace.store, parts.workspace.settings
    alerter = Alerter(store, settings, parts.destinations, public_url=public_url)
    with ExitStack() as stack:
        parts.workspace.auditor.listeners.append(alerter.wake)
        stack.callback(parts.workspace.auditor.listeners.remove, alerter.wake)
        for service in (Janitor(store, settings.retention), alerter):
            service.start()
            stack.callback(service.stop)
        yield


async def _turn_away(request: Request) -> Response:
    """With a status that exporters retry, so that a wrong route loses nothing at once."""
    reason = "This fanwatch server does not have the ingest role. Send spans to one that does."
    return refusal_response(request.headers.get("content-type", ""), 503, reason)


async def _start_ingest(parts: Parts, ports: Ports) -> Ingest:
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


def _add_metrics(parts: Parts, ingest: Ingest | None) -> None:
    """The store's figures are the web role's, so that the others still answer while the store is away."""
    store = parts.workspace.store if "web" in parts.workspace.settings.roles else None
    figures = metrics.Metrics(store, list(parts.destinations), ingest.receiver.stats if ingest else None)

    @parts.app.get("/metrics", response_class=Response)
    def get_metrics() -> Response:
        """For Prometheus."""
        return Response(figures.render(), media_type=metrics.CONTENT_TYPE)


def _start_web(parts: Parts, grpc_port: int | None, *, demo: bool) -> None:
    """The API and the pages."""
    store, settings, credentials = parts.workspace.store, parts.workspace.settings, parts.credentials
    add_api(parts.app)
    context = Context(
        store=store,
        import_file=partial(import_upload, parts.workspace),
        prefix=settings.path_prefix,
        grpc_port=grpc_port,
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
