"""The one gate that every HTTP request passes. A route needs the viewer's right unless it is named here."""

from starlette.datastructures import MutableHeaders
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from fanwatch.server.credentials import Credentials, Right, bearer_token
from fanwatch.server.login import Login
from fanwatch.server.sites import Sites
from fanwatch.settings import Settings
from ingest.http import refusal_response

_MIB = 2**20
_LARGEST_FORM = _MIB
_LARGEST_CALLBACK = 64 * _MIB  # an upload on the Setup page
_SAFETY_HEADERS = {
    "content-security-policy": (
        "default-src 'self'; script-src 'self' 'unsafe-inline'; style-src 'self' 'unsafe-inline'; "
        "img-src 'self' data: blob:; font-src 'self' data:; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
    ),
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
    "cache-control": "no-store",
}


class Guard:
    def __init__(self, app: ASGIApp, settings: Settings, credentials: Credentials, login: Login) -> None:
        self._app = app
        self._prefix = settings.path_prefix
        self._sites = Sites(settings)
        self._credentials = credentials
        self._login = login

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_safely(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _SAFETY_HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        scope = _without_prefix(scope, self._prefix)
        await self._admit(Request(scope))(scope, receive, send_safely)

    def _admit(self, request: Request) -> ASGIApp:
        """The application, or the reply that refuses the request."""
        path: str = request.scope["path"]
        if path == "/healthz":
            return self._app
        if objection := self._sites.objection(request.method, request.headers):
            return _refusal(request, 403, objection)
        if request.method == "POST" and path in ("/login", "/logout"):
            return RequestBodyLimitMiddleware(self._app, _LARGEST_FORM)

        right = _right_needed(request.method, path)
        token = bearer_token(request.headers.get("authorization"))
        if self._credentials.allows(right, token) or (right is Right.VIEW and self._login.has_session(request)):
            if right in (Right.INGEST, Right.ADMIN):  # the receiver has limits of its own
                return self._app
            return RequestBodyLimitMiddleware(self._app, _LARGEST_CALLBACK if "/_dash" in path else _LARGEST_FORM)
        if right is Right.VIEW and request.method == "GET" and "text/html" in request.headers.get("accept", ""):
            return self._login.page(request)
        return _refusal(request, 403 if self._credentials.knows(token) else 401, right.demand)


def _right_needed(method: str, path: str) -> Right:
    if path.startswith("/v1/"):
        return Right.INGEST
    if path.startswith("/admin/"):
        return Right.ADMIN
    return Right.DELETE if method == "DELETE" and path.startswith("/api/v1/runs/") else Right.VIEW


def _refusal(request: Request, status: int, reason: str) -> Response:
    if request.scope["path"].startswith("/v1/"):
        response = refusal_response(request.headers.get("content-type", ""), status, reason)
    else:
        response = JSONResponse({"detail": reason}, status)
    if status == 401:
        response.headers["www-authenticate"] = "Bearer"
    return response


def _without_prefix(scope: Scope, prefix: str) -> Scope:
    """A proxy may pass its prefix on or strip it, and senders may come directly."""
    path: str = scope["path"]
    if not prefix or not f"{path}/".startswith(f"{prefix}/"):
        return scope
    raw_path = scope["raw_path"].removeprefix(prefix.encode())
    return {**scope, "path": path.removeprefix(prefix) or "/", "raw_path": raw_path or b"/"}
