"""The dashboard as an ASGI application."""

import logging
from collections.abc import Awaitable, Callable

from dash import Dash
from fastapi import FastAPI, Request, Response
from fastapi.middleware.gzip import GZipMiddleware

from dashboard import actions, live, routes, shell
from dashboard.context import Context
from dashboard.pages.setup import upload


def create_app(context: Context) -> FastAPI:
    """Mount it last, at the root: it answers every GET that nothing else does."""
    server = FastAPI(openapi_url=None)
    app = Dash(
        __name__,
        server=server,  # type: ignore[arg-type]
        title="fanwatch",
        update_title=None,
        index_string=shell.index_page(context),
        routes_pathname_prefix="/",
        requests_pathname_prefix=f"{context.prefix}/",
        include_pages_meta=False,
        suppress_callback_exceptions=True,  # a page's controls exist only while it is shown
        shared_storage=None,
        enable_mcp=False,
        add_log_handler=False,
        on_error=_log_failure,
    )
    app.layout = shell.layout(context)
    live.register(app, context)
    upload.register(app, context)
    for action in routes.ACTIONS:
        actions.register(app, context, action)

    server.middleware("http")(_serve)
    server.add_middleware(GZipMiddleware, compresslevel=4)
    return server


async def _serve(request: Request, answer: Callable[[Request], Awaitable[Response]]) -> Response:
    """Gives every page Dash's index, and lets browsers keep the assets.

    Dash adds a catch-all of its own at start-up, an event that a mounted application never gets.
    """
    path = request.scope["path"]
    is_index = request.method == "GET" and not path.startswith(("/_dash-", "/assets/"))
    if is_index:
        request.scope["path"] = "/"
    response = await answer(request)
    if is_index and not routes.is_page(path):
        response.status_code = 404
    if path.startswith("/assets/") and "m" in request.query_params and "etag" in response.headers:
        response.headers["cache-control"] = "public, max-age=31536000"  # `m` is the file's time
    return response


def _log_failure(error: Exception) -> None:
    logging.getLogger(__name__).error("A dashboard callback failed", exc_info=error)
    raise error  # Dash answers 500, but would log nothing
