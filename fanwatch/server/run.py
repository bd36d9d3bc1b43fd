"""Starts the server, and stops it in the order that loses nothing."""

import asyncio
import gc
import logging
import os
import signal
from collections.abc import Callable
from contextlib import AbstractContextManager, AsyncExitStack

import uvicorn
from starlette.types import ASGIApp
from uvicorn.loops.auto import auto_loop_factory

from fanwatch.address_file import ServerAddress, published
from fanwatch.alerts.destinations import open_destinations
from fanwatch.api.app import create_app
from fanwatch.server import roles
from fanwatch.server.admin import Admin
from fanwatch.server.credentials import Credentials
from fanwatch.server.guard import Guard
from fanwatch.server.login import Login
from fanwatch.server.ports import Ports
from fanwatch.server.welcome import welcome
from fanwatch.settings import Settings
from fanwatch.workspace import Workspace
from store import Store
from store.peers import EVERY_TRACE, Share

DRAIN_SECONDS = 20
_KEEP_ALIVE_SECONDS = 120  # above proxies' and exporters' idle times, so that they close first and no batch races it

Demo = Callable[[Store], AbstractContextManager[object]]


def serve(
    settings: Settings, ports: Ports, reread: Callable[[], Settings] | None = None, demo: Demo | None = None
) -> None:
    """Until SIGTERM or Ctrl-C."""
    logging.basicConfig(format="%(asctime)s %(levelname)s %(name)s: %(message)s", level=logging.WARNING)
    with asyncio.Runner(loop_factory=auto_loop_factory()) as runner:
        runner.run(_serve(settings, ports, reread, demo))


async def _serve(settings: Settings, ports: Ports, reread: Callable[[], Settings] | None, demo: Demo | None) -> None:
    destinations = open_destinations(settings)
    roles.check(settings, destinations)
    credentials = Credentials(settings)
    login = Login(settings, credentials, ports.http_port)

    async with AsyncExitStack() as stack:  # unwinds from the ports inward: the store closes last
        share = Share(*settings.share) if "audit" in settings.roles else EVERY_TRACE
        workspace = stack.enter_context(Workspace(settings, create=True, reread=reread, share=share))
        app = create_app(workspace)
        http = _http_server(Guard(app, settings, credentials, login))
        parts = roles.Parts(workspace, app, credentials, destinations, stack)

        grpc_port = await roles.start(parts, ports, demo=demo is not None)
        admin = Admin(workspace)
        stack.push_async_callback(asyncio.to_thread, admin.close)
        app.include_router(admin.router())
        app.include_router(login.router())
        if demo:
            await asyncio.to_thread(stack.enter_context, demo(workspace.store))

        address = ServerAddress(ports.url, grpc_port, credentials.admin_token, os.getpid())
        print(welcome(settings, address, demo=demo is not None), flush=True)
        stack.enter_context(published(settings.db, address))
        workspace.store.spans.note_outage()  # quiet counts from the moment that senders are heard
        gc.freeze()  # spares every later collection a walk over the loaded libraries
        await http.serve([ports.http])


def _http_server(app: ASGIApp) -> uvicorn.Server:
    server = uvicorn.Server(
        uvicorn.Config(
            app,
            lifespan="off",
            ws="none",
            log_config=None,
            access_log=False,
            server_header=False,
            proxy_headers=False,
            timeout_keep_alive=_KEEP_ALIVE_SECONDS,
            timeout_graceful_shutdown=DRAIN_SECONDS,
        )
    )

    def stop(*_: object) -> None:
        server.should_exit = True

    # Uvicorn raises the signal again once it has drained, which must not end the process before the store is closed.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, stop)
    return server
