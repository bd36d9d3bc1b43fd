"""The dashboard as an ASGI application."""

from collections.abc import Awaitable, Callable

from dash import Dash
from fastapi import FastAPI, Request, Response
from fastapi.middleware.gzip import GZipMiddleware
from fastapi.responses import HTMLResponse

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
    )
    app.layout = shell.layout(context)
    live.register(app, context)
    upload.register(app, context)
    for action in routes.ACTIONS:
        actions.register(app, context, action)

    # Dash adds its own catch-all at start-up, an event that a mounted application never gets.
    @server.get("/{path:path}")
    async def any_page(path: str) -> HTMLResponse:
        index = app.index()  # type: ignore[no-untyped-call]
        return HTMLResponse(index, status_code=200 if routes.is_page(f"/{path}") else 404)

    @server.middleware("http")
    async def cache_assets(request: Request, answer: Callable[[Request], Awaitable[Response]]) -> Response:
        response = await answer(request)
        if "/assets/" in request.url.path and "m" in request.query_params and "etag" in response.headers:
            response.headers["cache-control"] = "public, max-age=31536000"  # Dash stamps their URLs with `m`
        return response

    server.add_middleware(GZipMiddleware, compresslevel=4)
    return server
