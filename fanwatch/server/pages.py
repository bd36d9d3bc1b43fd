"""The dashboard, loaded beside the running server because Dash is slow to import."""

import asyncio
import gc

from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from dashboard.context import Context

_NOT_PAGES = ("/api/", "/v1/", "/admin/")


class Pages:
    """Answers whatever no route does."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._loading: asyncio.Task[ASGIApp] | None = None

    def load(self) -> "asyncio.Task[ASGIApp]":
        if self._loading is None:
            self._loading = asyncio.create_task(asyncio.to_thread(self._create))
        return self._loading

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["path"].startswith(_NOT_PAGES):
            await JSONResponse({"detail": "There is no such route. /openapi.json lists them."}, 404)(
                scope, receive, send
            )
        else:
            app = await asyncio.shield(self.load())
            await app(scope, receive, send)

    def _create(self) -> ASGIApp:
        from dashboard.app import create_app

        app = create_app(self._context)
        gc.freeze()  # as at the server's start
        return app
