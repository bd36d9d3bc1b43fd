"""What a button does: a plain function that runs off the event loop and answers with a notice."""

import asyncio
import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from dash import Dash, Input, Output, State, html, remount
from dash.development.base_component import Component

from dashboard.address import Address
from dashboard.components.basics import attributes
from dashboard.context import Context

log = logging.getLogger(__name__)


class Refused(Exception):
    """The reader's input cannot be used. The message says why."""


@dataclass(frozen=True)
class Action:
    name: str
    perform: Callable[..., str]  # (context, address, the button's choice, *the fields' values) -> notice
    fields: Sequence[tuple[str, str]] = ()  # (id, property)

    def button(self, label: str, choice: str = "", style: str = "") -> Component:
        """A press is written to the shell's store named after the action, by assets/navigation.js.

        Listening to `n_clicks` would repeat the action: Dash reports it again whenever the page refreshes.
        """
        press = attributes(data_action=self.name, data_choice=choice)
        return html.Button(label, className=f"button {style}", **press)


def register(app: Dash, context: Context, action: Action) -> None:
    @app.callback(
        Output("notice", "children", allow_duplicate=True),
        Input(action.name, "data"),
        State("url", "href"),
        *[State(field, name, allow_optional=True) for field, name in action.fields],
        prevent_initial_call=True,
    )
    async def pressed(press: dict[str, str], href: str, *values: object) -> Component:
        at = Address.parse(href, context.prefix)
        try:
            return _notice(await asyncio.to_thread(action.perform, context, at, press["choice"], *values), "good")
        except Refused as refusal:
            return _notice(str(refusal), "bad")
        except Exception:
            log.exception("The dashboard could not do %r", action.name)
            return _notice("That did not work. The server's log has the cause.", "bad")


def _notice(message: str, tone: str) -> Component:
    notice: Component = remount(html.P(message, className=f"toast {tone}"))  # a new element restarts the fade
    return notice
