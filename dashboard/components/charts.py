"""Charts drawn by the stylesheet: they follow the theme, can hold links, and need no plotting bundle."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from urllib.parse import quote

from dash import html
from dash.development.base_component import Component

from dashboard import text
from dashboard.address import Address
from dashboard.components.basics import attributes

Amount = int | float | Decimal
Parts = Iterable[tuple[str, Amount]]  # (the name of a colour in the theme, its amount)


def position(part: Amount, whole: Amount) -> str:
    return f"{min(max(text.ratio(part, whole), 0), 1):.2%}"


def _stripes(direction: str, parts: Parts, scale: Amount) -> str:
    stops, reached = [], 0.0
    for colour, amount in parts:
        if amount:
            stops.append(f"var(--{colour}) {position(reached, scale)} {position(reached + float(amount), scale)}")
            reached += float(amount)
    return f"linear-gradient(to {direction}, {', '.join([*stops, 'transparent 0 100%'])})"


def bar(parts: Parts, scale: Amount, limit: Amount | None = None) -> Component:
    """Amounts side by side, with a tick at the limit."""
    style = {"backgroundImage": _stripes("right", parts, scale)}
    if limit is None:
        return html.Div(className="bar", style=style)
    return html.Div(className="bar limited", style=style | {"--limit": position(limit, scale)})


def key(colour: str, label: str, to: Address | None = None) -> Component:
    style = {"--key": f"var(--{colour})"}
    if to is None:
        return html.Span(label, className="key", style=style)
    return html.A(label, href=str(to), className="key", style=style)


def legend(keys: Iterable[Component]) -> Component:
    return html.Div(list(keys), className="legend")


def extent(start: Amount, end: Amount, whole: Amount) -> dict[str, str]:
    """The style that places a block on a track."""
    return {"left": position(start, whole), "width": position(float(end) - float(start), whole)}


def axis(labels: Iterable[str]) -> Component:
    return html.Div([html.Span(label) for label in labels], className="axis")


def time_axis(length_ns: int) -> Component:
    return axis(["0", text.duration(length_ns / 2), text.duration(length_ns)])


def plot(marks: Sequence[Component | None], levels: Sequence[str], below: Component) -> Component:
    """A frame with grid lines. `levels` label them, from the top down."""
    scale = html.Div([html.Span(level) for level in levels], className="levels")
    return html.Div([scale, html.Div(list(marks), className="canvas"), below], className="plot")


@dataclass(frozen=True)
class Stack:
    label: str
    parts: Mapping[str, int]  # by colour, from the bottom up
    description: str
    to: Address


def stacked_columns(stacks: Sequence[Stack]) -> Component:
    tallest = max(sum(stack.parts.values()) for stack in stacks)
    step = 2 * 10 ** max(len(str(tallest)) - 2, 0)  # so that the top and its half are round numbers
    top = max(2, tallest + -tallest % step)
    columns = [
        html.A(
            href=str(stack.to),
            className="column",
            style={"backgroundImage": _stripes("top", stack.parts.items(), top)},
            **attributes(aria_label=f"{stack.label}\n{stack.description}"),
        )
        if any(stack.parts.values())
        else html.Span(className="column")
        for stack in stacks
    ]
    labels = axis(stacks[index].label for index in sorted({0, len(stacks) // 2, len(stacks) - 1}))
    return plot(columns, [text.compact(top), text.compact(top // 2), "0"], labels)


def steps(points: Sequence[tuple[Amount, Amount]], width: Amount, height: Amount) -> Component:
    """A running total: level between points, with the area under it shaded."""
    line = "M0 1000" + "".join(
        f"H{1000 * text.ratio(x, width):.1f}V{1000 - 1000 * text.ratio(y, height):.1f}" for x, y in points
    )
    shape = (
        '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 1000 1000" preserveAspectRatio="none">'
        f'<path d="{line}H1000V1000Z" opacity=".12"/>'
        f'<path d="{line}H1000" fill="none" stroke="black" stroke-width="2" vector-effect="non-scaling-stroke"/></svg>'
    )
    return html.Div(className="steps", style={"maskImage": f'url("data:image/svg+xml,{quote(shape)}")'})
