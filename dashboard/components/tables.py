"""Tables and paging. The browser gets one page of rows: Dash's renderer slows with each component."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from dash import html
from dash.development.base_component import Component

from dashboard import text
from dashboard.address import Address
from dashboard.components.basics import attributes
from dashboard.page import Node

Item = TypeVar("Item")
Cell = Node | list[Node]


@dataclass(frozen=True)
class Column:
    title: Component | str
    style: str | None = None  # "number" aligns right, "main" takes the spare width, "extra" is hidden on a phone


@dataclass(frozen=True)
class Row:
    cells: Sequence[Cell]
    style: str | None = None


def table(columns: Sequence[Column], rows: Iterable[Row]) -> Component:
    head = html.Thead(html.Tr([html.Th(column.title, className=column.style) for column in columns]))
    body = [
        html.Tr(
            [html.Td(cell, className=column.style) for column, cell in zip(columns, row.cells, strict=True)],
            className=row.style,
        )
        for row in rows
    ]
    return html.Div(html.Table([head, html.Tbody(body)]), className="table")


def two_lines(first: Node, second: str | None) -> list[Node]:
    return [first, html.Small(text.clip(second), title=text.clip(second, 600)) if second else None]


def page_number(at: Address, parameter: str, total: int, size: int, default: int = 1) -> int:
    """The page that the address asks for, or the nearest one that exists."""
    return max(1, min(at.number(parameter, default), -(-total // size)))


def pager(at: Address, parameter: str, page: int, total: int, size: int) -> Component | None:
    if total <= size:
        return None
    last = -(-total // size)
    steps = [
        html.A(
            label,
            href=str(at.having(**{parameter: min(max(to, 1), last)})),
            className="button",
            **attributes(aria_disabled=None if to != page and 1 <= to <= last else "true"),
        )
        for label, to in (("First", 1), ("Previous", page - 1), ("Next", page + 1), ("Last", last))
        if last > 2 or label in ("Previous", "Next")
    ]
    position = html.Span(f"{(page - 1) * size + 1:,} to {min(page * size, total):,} of {total:,}")
    return html.Div([position, *steps], className="pager")


def paged(
    items: Sequence[Item], at: Address, parameter: str, size: int, default: int = 1
) -> tuple[Sequence[Item], Component | None]:
    page = page_number(at, parameter, len(items), size, default)
    return items[(page - 1) * size : page * size], pager(at, parameter, page, len(items), size)
