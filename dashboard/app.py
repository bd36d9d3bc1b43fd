"""The dashboard as an ASGI application."""

from dash import Dash, html
from fastapi import FastAPI

from dashboard.context import Context


def create_app(context: Context) -> FastAPI:
    """Mount it last, at the root: it answers every GET that nothing else does."""
    server = FastAPI(openapi_url=None)
    app = Dash(__name__, server=server, title="fanwatch", requests_pathname_prefix=f"{context.prefix}/")
    app.layout = html.Main("fanwatch")
    return server
