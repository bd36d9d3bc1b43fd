"""Controls that change one parameter of the URL, and fields for forms."""

from collections.abc import Iterable, Mapping

from dash import dcc, html
from dash.development.base_component import Component

from dashboard import text
from dashboard.address import Address
from dashboard.components.basics import attributes
from dashboard.page import Node


def switch(name: str, options: Mapping[str, Address], chosen: str | None) -> Component:
    """A row of links, of which the one labelled `chosen` is current."""
    links = [
        html.A(label, href=str(to), **attributes(aria_current="true" if label == chosen else None))
        for label, to in options.items()
    ]
    return html.Div(links, className="switch", role="group", **attributes(aria_label=name))


def parameter_switch(at: Address, parameter: str, labels: Mapping[str, str], chosen: str) -> Component:
    options = {label: at.having(**{parameter: value}, page=None) for value, label in labels.items()}
    return switch(text.words(parameter), options, labels.get(chosen))


def dropdown(
    identity: str | dict[str, str], label: str, values: Iterable[str], chosen: str | None, placeholder: str
) -> Component:
    labels = dict(values) if isinstance(values, Mapping) else {value: value for value in values if value}
    if chosen is not None:
        labels.setdefault(chosen, chosen)
    menu = dcc.Dropdown(
        [{"label": text.clip(shown, 80), "value": value} for value, shown in labels.items()],
        chosen,
        id=identity,
        placeholder=placeholder,
        searchable=len(labels) > 9,
        maxHeight=340,
        persistence=isinstance(identity, str),  # a form's choice outlasts a refresh that brings new options
        persistence_type="memory",
    )
    return html.Div(menu, className="select", role="group", **attributes(aria_label=label))


def select(at: Address, parameter: str, values: Iterable[str], placeholder: str) -> Component:
    """`values` may map each value to its label."""
    return dropdown({"parameter": parameter}, text.words(parameter), values, at.get(parameter), placeholder)


def search(at: Address, parameter: str, placeholder: str) -> Component:
    box = dcc.Input(
        at.get(parameter) or "", id={"parameter": parameter}, type="search", debounce=True, placeholder=placeholder
    )
    return html.Label([html.Span(placeholder, className="unseen"), box], className="search icon-search")


def field(label: str, control: Component, style: str = "") -> Component:
    return html.Label([label, control], className=f"field {style}")


def toolbar(*controls: Node) -> Component:
    return html.Div(list(controls), className="toolbar")
