"""Shows the page that the URL names and keeps it current, sending only what changed."""

import asyncio
import hashlib
import time
from typing import Any, TypedDict

import msgspec
from dash import ALL, ClientsideFunction, Dash, Input, Output, Patch, State, html, no_update

from dashboard import routes
from dashboard.address import Address
from dashboard.context import Context


class Shown(TypedDict):
    """What the browser holds, as it reports with each poll."""

    address: str
    place: str  # changes when the reader goes to another page, not when they filter or page through this one
    title: str
    revision: str
    digests: list[str]


def register(app: Dash, context: Context) -> None:
    @app.callback(
        Output("content", "children"),
        Output("shown", "data"),
        Input("url", "href"),
        Input("poll", "n_intervals"),
        Input("notice", "children"),
        State("shown", "data"),
        running=[(Output("poll", "disabled"), True, False)],  # else a poll would cancel a slow answer, for ever
    )
    async def show(href: str, _polls: int, _notice: object, shown: Shown | None) -> tuple[Any, Any]:
        return await asyncio.to_thread(_update, context, Address.parse(href, context.prefix), shown)

    in_browser: dict[str, list[Input | State]] = {  # see assets/navigation.js
        "pageShown": [Input("shown", "data")],
        "parameterChosen": [Input({"parameter": ALL}, "value"), State("shown", "data")],
    }
    for name, arguments in in_browser.items():
        function = ClientsideFunction("fanwatch", name)
        app.clientside_callback(function, *arguments, prevent_initial_call=True)  # type: ignore[no-untyped-call]


def _update(context: Context, at: Address, shown: Shown | None) -> tuple[Any, Any]:
    revision = f"{context.store.revision}@{time.time() // 60}"  # "3 min ago" and "last hour" move with the clock
    if shown and (shown["address"], shown["revision"]) == (str(at), revision):
        return no_update, no_update
    page = routes.render(context, at)
    regions = msgspec.to_builtins(list(page.regions), enc_hook=lambda component: component.to_plotly_json())
    digests = [_digest(region) for region in regions]
    now_shown = Shown(address=str(at), place=routes.place(at), title=page.title, revision=revision, digests=digests)
    if not shown or shown["place"] != now_shown["place"] or len(shown["digests"]) != len(digests):
        # Under a new id, Dash starts afresh instead of carrying one page's half-typed text into the next.
        return html.Div(regions, className="page", id=_digest(now_shown["place"]), disable_n_clicks=True), now_shown
    if digests == shown["digests"]:
        return no_update, now_shown
    patch = Patch()
    for position, region in enumerate(regions):
        if digests[position] != shown["digests"][position]:
            patch["props"]["children"][position] = region
    return patch, now_shown


def _digest(value: object) -> str:
    return hashlib.blake2b(msgspec.json.encode(value), digest_size=8).hexdigest()
