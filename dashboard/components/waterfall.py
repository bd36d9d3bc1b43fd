"""Spans as a tree over time."""

from collections import defaultdict
from typing import NamedTuple

import polars as pl
from dash import html
from dash.development.base_component import Component

from dashboard import text
from dashboard.address import Address
from dashboard.components import charts
from dashboard.components.basics import attributes
from dashboard.components.tables import paged

SPANS_A_PAGE = 40
DEEPEST_INDENT = 8
STATUS_ERROR = 2


class Outline(NamedTuple):
    trace_id: str
    span_id: int
    parent_id: int
    name: str
    start_ns: int
    end_ns: int
    status: int

    @property
    def reference(self) -> str:
        return f"{self.trace_id}:{self.span_id:016x}"


class Waterfall:
    def __init__(self, spans: pl.DataFrame, at: Address) -> None:
        """`spans` has the columns of `Outline`, in order of start."""
        self._at = at
        self._spans = spans.select(Outline._fields)
        self._order = _tree_order(self._spans)

    def __len__(self) -> int:
        return len(self._order)

    def first_of_interest(self) -> str:
        """The first span that failed, else the first."""
        failed = (self._spans["status"] == STATUS_ERROR).arg_true()
        return Outline(*self._spans.row(failed[0] if len(failed) else self._order[0][0])).reference

    def draw(self, selected: str | None) -> list[Component | None]:
        """Opens at the page that holds the selected span."""
        shown, pager = paged(self._order, self._at, "spans_page", SPANS_A_PAGE, self._page_of(selected))
        timed = self._spans.filter(pl.col("start_ns") > 0)  # a span sent with no time would flatten the rest
        start, end = timed.select(pl.min("start_ns"), pl.max("end_ns")).fill_null(0).row(0)
        rows = [self._row(Outline(*self._spans.row(row)), depth, start, end - start, selected) for row, depth in shown]
        return [html.Div([charts.time_axis(end - start), *rows], className="waterfall"), pager]

    def _page_of(self, reference: str | None) -> int:
        trace_id, _, span_hex = (reference or "").partition(":")
        if not span_hex:
            return 1
        row = ((self._spans["trace_id"] == trace_id) & (self._spans["span_id"] == int(span_hex, 16))).arg_true()
        return [index for index, _ in self._order].index(row[0]) // SPANS_A_PAGE + 1 if len(row) else 1

    def _row(self, span: Outline, depth: int, start_ns: int, length_ns: int, selected: str | None) -> Component:
        failed = span.status == STATUS_ERROR
        name = html.Span(
            text.clip(span.name, 120) or "(unnamed)",
            className="icon-cross" if failed else None,
            style={"paddingLeft": 12 * min(depth, DEEPEST_INDENT)},
        )
        extent = charts.extent(span.start_ns - start_ns, span.end_ns - start_ns, length_ns)
        took = html.Small(("error · " if failed else "") + text.duration(span.end_ns - span.start_ns))
        return html.A(
            [name, took, html.I(style={"--left": extent["left"], "--width": extent["width"]})],
            href=f"{self._at.having(span=span.reference)}#span",
            className="bad" if failed else None,
            **attributes(aria_current="true" if span.reference == selected else None),
        )


def _tree_order(spans: pl.DataFrame) -> list[tuple[int, int]]:
    """(row, depth), each span after its parent. Orphans and the members of a cycle start trees of their own."""
    rows = spans.select("trace_id", "span_id", "parent_id").with_row_index("row")
    parents = rows.select("trace_id", parent_id="span_id", parent_row="row")
    parent_rows = rows.join(parents, on=["trace_id", "parent_id"], how="left", maintain_order="left")["parent_row"]
    children = defaultdict(list)
    for row, parent in enumerate(parent_rows.to_list()):
        children[parent].append(row)
    depths: dict[int, int] = {}
    for root in [*children[None], *range(len(spans))]:
        stack = [(root, 0)]
        while stack:
            row, depth = stack.pop()
            if row not in depths:
                depths[row] = depth
                if row in children:
                    stack += [(child, depth + 1) for child in reversed(children[row])]
    return list(depths.items())
