"""Imports a trace file from the browser."""

import asyncio
import base64
import io

from dash import Dash, Input, Output, State, dcc, html
from dash.development.base_component import Component
from dash.exceptions import PreventUpdate

from dashboard import text
from dashboard.components.basics import attributes, card, link, muted
from dashboard.components.controls import field
from dashboard.context import Context
from store import StoreError

LARGEST_MB = 32
MOST_PROBLEMS = 10
_TOO_LARGE = f"That file is over {LARGEST_MB} MB. Compress it, or use fanwatch import."


def form(context: Context) -> Component:
    token = field("Ingest token", dcc.Input("", id="upload-token", type="password", autoComplete="off"))
    prompt = [html.Button("Choose a file", className="button"), muted(f"or drop one here, up to {LARGEST_MB} MB")]
    drop = dcc.Upload(prompt, id="upload", max_size=LARGEST_MB * 10**6, className="drop", className_active="drop over")
    return card(
        "Upload a file",
        token if context.is_ingest_token else None,
        html.Div(drop, **attributes(data_largest=str(LARGEST_MB * 10**6), data_too_large=_TOO_LARGE)),
        html.Div(id="upload-result", role="status", disable_n_clicks=True),
        about="OTLP, Jaeger or Tempo; plain, .gz or .zst. It fires no alerts.",
        width="narrow",
    )


def register(app: Dash, context: Context) -> None:
    @app.callback(
        Output("upload-result", "children"),
        Output("upload", "contents"),  # emptied, so that the same file can be chosen again
        Input("upload", "contents"),
        State("upload", "filename"),
        State("upload-token", "value", allow_optional=True),
        prevent_initial_call=True,
    )
    async def uploaded(data_url: str | None, name: str, token: str | None) -> tuple[Component, None]:
        if data_url is None:
            raise PreventUpdate
        return await asyncio.to_thread(_import, context, name, data_url, token or ""), None


def _import(context: Context, name: str, data_url: str, token: str) -> Component:
    if context.is_ingest_token and not context.is_ingest_token(token):
        return _result("Nothing was stored: writing needs the ingest token.", is_whole=False)
    try:
        imported = context.import_file(name, io.BytesIO(base64.b64decode(data_url.partition(",")[2])))
    except StoreError as error:
        return _result(str(error), is_whole=False)
    problems = [html.Small(text.clip(problem, 500)) for problem in imported.problems[:MOST_PROBLEMS]]
    if len(imported.problems) > MOST_PROBLEMS:
        problems.append(html.Small(f"and {len(imported.problems) - MOST_PROBLEMS:,} more"))
    runs = [link("See runs", f"{context.prefix}/runs?kind=all")] if imported.spans else []
    stored = f"Stored {text.count(imported.spans, 'span')} from {text.clip(name, 80)}."
    return _result(stored, *problems, *runs, is_whole=bool(imported.spans) and not problems)


def _result(sentence: str, *details: Component, is_whole: bool) -> Component:
    look = "good icon-check" if is_whole else "warn icon-info"
    return html.Div(html.Div([sentence, *details], className="stack"), className=f"callout {look}")
