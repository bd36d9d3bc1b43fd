"""All that one span carries: error, messages, attributes, events and links."""

import json
from typing import Any

from dash import html
from dash.development.base_component import Component

from dashboard import text
from dashboard.address import Address
from dashboard.components.basics import card, facts, muted
from dashboard.components.tables import paged
from dashboard.components.waterfall import STATUS_ERROR
from dashboard.messages import Message, split_messages, written
from dashboard.page import Node

LONGEST_TEXT = 20_000
ATTRIBUTES_A_PAGE = 60
MOST_MESSAGES = 40
MOST_EVENTS = 30


def span_detail(span: dict[str, Any] | None, at: Address) -> Component:
    """`span` is a row of SPAN_SCHEMA."""
    if span is None:
        return card("Span", muted("This span has not arrived, or is no longer kept."), width="half")
    conversations, others = split_messages(json.loads(span["attributes"] or "{}"))
    shown, pager = paged(sorted(others.items()), at, "attributes_page", ATTRIBUTES_A_PAGE)
    events, links = json.loads(span["events"] or "[]"), json.loads(span["links"] or "[]")
    error = text.clip(span["status_message"] or "It ended with an error.", 2000)
    identity: dict[str, Node] = {
        "Started": text.moment(span["start_ns"]),
        "Took": text.duration(span["end_ns"] - span["start_ns"]),
        "Trace id": html.Code(span["trace_id"]),
        "Span id": html.Code(f"{span['span_id']:016x}"),
    }
    return card(
        "Span",
        html.Strong(text.clip(span["name"])),
        html.P(error, className="callout bad icon-cross") if span["status"] == STATUS_ERROR else None,
        facts(identity),
        *(_conversation(name, messages) for name, messages in list(conversations.items())[:MOST_MESSAGES]),
        _section(f"Attributes · {len(others):,}", _values(dict(shown)), pager) if others else None,
        _events(events, span["start_ns"]) if events else None,
        _section(f"Links · {len(links):,}", _as_json(links), is_open=False) if links else None,
        _section("Resource", _as_json(json.loads(span["resource"] or "{}")), is_open=False),
        _section("Scope", _as_json(json.loads(span["scope"] or "{}")), is_open=False),
        width="half",
    )


def _section(title: str, *body: Component | None, is_open: bool = True) -> Component:
    return html.Details([html.Summary(title), *body], open=is_open)


def _long(words: str) -> str:
    rest = len(words) - LONGEST_TEXT
    return words if rest <= 0 else f"{words[:LONGEST_TEXT]}… ({rest:,} more characters; `fanwatch export` has them)"


def _as_json(value: object) -> Component:
    return html.Pre(_long(json.dumps(value, indent=2, ensure_ascii=False)), className="quote")


def _values(values: dict[str, Any]) -> Component:
    return facts({text.clip(name): _long(written(value)) for name, value in values.items()}, "facts values")


def _conversation(name: str, messages: list[Message]) -> Component:
    earlier = len(messages) - MOST_MESSAGES
    turns = [
        html.Div([html.H3(text.clip(message.role, 40)), _long(message.text)], className="quote")
        for message in messages[-MOST_MESSAGES:]
    ]
    left_out = muted(f"{text.count(earlier, 'earlier message')} left out.") if earlier > 0 else None
    return _section(f"{text.clip(name, 80)} · {text.count(len(messages), 'message')}", left_out, *turns)


def _events(events: list[dict[str, Any]], start_ns: int) -> Component:
    parts = []
    for event in sorted(events, key=lambda event: event.get("name") != "exception")[:MOST_EVENTS]:
        title = f"{text.clip(event.get('name', ''), 80)} at {text.duration(event.get('time_ns', 0) - start_ns)}"
        lines = "\n".join(f"{name}: {written(value)}" for name, value in event.get("attributes", {}).items())
        parts.append(html.Div([html.H3(title), html.Pre(_long(lines))], className="quote"))
    later = len(events) - MOST_EVENTS
    return _section(f"Events · {len(events):,}", *parts, muted(f"{later:,} more left out.") if later > 0 else None)
