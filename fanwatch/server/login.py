"""Signing in with a browser: the viewer token, typed once, is exchanged for a cookie."""

from html import escape
from importlib.resources import files
from string import Template
from urllib.parse import parse_qsl, quote, urlsplit

from fastapi import APIRouter
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

from fanwatch.server.credentials import SESSION_SECONDS, Credentials, Right
from fanwatch.settings import Settings

_PAGE = Template(files(__package__).joinpath("login.html").read_text(encoding="utf-8"))


class Login:
    def __init__(self, settings: Settings, credentials: Credentials, port: int) -> None:
        self._credentials = credentials
        self._prefix = settings.path_prefix
        self._has_tls = (settings.public_url or "").startswith("https:")
        public_port = (urlsplit(settings.public_url).port or 0) if settings.public_url else port
        self._cookie = f"fanwatch_session_{public_port}"  # browsers share cookies among the ports of a host

    def router(self) -> APIRouter:
        router = APIRouter(include_in_schema=False)
        router.add_api_route("/login", self._go_home, methods=["GET"])
        router.add_api_route("/login", self._sign_in, methods=["POST"])
        router.add_api_route("/logout", self._sign_out, methods=["POST"])
        return router

    def has_session(self, request: Request) -> bool:
        return self._credentials.is_session(request.cookies.get(self._cookie, ""))

    def page(self, request: Request) -> Response:
        """Shown in place of the page that was asked for, to which it leads back."""
        path, query = request.scope["raw_path"], request.scope["query_string"]
        return self._form((path + b"?" + query if query else path).decode("latin-1"), problem="")

    def _form(self, destination: str, problem: str) -> Response:
        page = _PAGE.substitute(prefix=escape(self._prefix), next=escape(destination), problem=problem)
        return HTMLResponse(page, 401, {"www-authenticate": "Bearer"})

    async def _sign_in(self, request: Request) -> Response:
        form = dict(parse_qsl((await request.body()).decode("latin-1")))
        destination = form.get("next", "/")
        if not self._credentials.allows(Right.VIEW, form.get("token", "").strip()):
            return self._form(destination, problem="That is not the viewer token.")
        response = self._redirect(destination)
        response.set_cookie(
            self._cookie,
            self._credentials.new_session(),
            max_age=SESSION_SECONDS,
            path=self._prefix or "/",
            secure=self._has_tls or request.headers.get("x-forwarded-proto") == "https",
            httponly=True,
            samesite="lax",  # so that the link in an alert opens signed in
        )
        return response

    async def _sign_out(self) -> Response:
        response = self._redirect("/")
        response.delete_cookie(self._cookie, path=self._prefix or "/")
        return response

    async def _go_home(self) -> Response:
        return self._redirect("/")

    def _redirect(self, destination: str) -> Response:
        """Always to a page of this server: a single leading slash, and nothing that a browser reads as a second."""
        return RedirectResponse(f"{self._prefix}/{quote(destination.lstrip('/'), safe='/?&=%+')}", 303)
