"""One trace's spans as a forest. Nothing here recurses, so depth has no limit."""

from collections.abc import Iterable, Iterator
from typing import Final

from fanout.span import AGENT, CALL, CHECK, HANDOFF, NODE, OTHER, TOOL, Span, in_time_order
from fanout.tags import Tags, names_gate, names_lead, names_worker

# What a span holds. The "own" bits stop at the next agent, tool, gate or tagged worker down.
OWN_CALL: Final = 1
OWN_TOOL: Final = 2
OWN_AGENT: Final = 4
OWN_HANDOFF: Final = 8
ANY_CALL: Final = 16
ANY_WORKER: Final = 32  # an agent or a tagged worker
ANY_USAGE: Final = 64
ANY_TAG: Final = 128
_ANY: Final = ANY_CALL | ANY_WORKER | ANY_USAGE | ANY_TAG
_OF_A_RUN: Final = ANY_CALL | ANY_WORKER | ANY_TAG

UNKNOWN_PARENT: Final = -1


def grow(spans: list[Span]) -> list[Span]:
    """Link `spans`, which come in time order, and return their tops. Adds a stand-in for each announced span."""
    by_id = {span.span_id: span for span in spans}
    for marker in [span for span in spans if span.announces_parent]:
        _announce(marker, by_id, spans)
    tops = []
    for span in spans:
        if (parent := by_id.get(span.parent_id)) is None:
            tops.append(span)
        else:
            span.parent = parent
            if span.kind is NODE and parent.kind is OTHER:
                parent.kind, parent.label = AGENT, parent.label or parent.name  # a graph
            if parent.children is None:
                parent.children = [span]
            else:
                parent.children.append(span)
    return tops


def _announce(marker: Span, by_id: dict[int, Span], spans: list[Span]) -> None:
    """Move a start marker's tags to the span that it announces."""
    tags: Tags = marker.tags or {}
    marker.tags = None
    if not marker.parent_id:
        return
    if tags.pop("marker", None) and not names_worker(tags):
        tags.setdefault("role", "lead")
    if (announced := by_id.get(marker.parent_id)) is None:
        announced = by_id[marker.parent_id] = stand_in(marker)
        announced.name, announced.label = tags.get("task", marker.name), marker.label
        spans.append(announced)
    if announced.tags and names_lead(announced.tags) and names_worker(tags):
        return  # it was put beside the worker, not under it
    if announced.tags and "role" in announced.tags:
        tags.pop("role", None)
    announced.tags = tags | (announced.tags or {}) or None


def stand_in(child: Span) -> Span:
    """For the parent of `child`, which has not arrived."""
    parent_id = child.parent_id if child.parent_id > 0 else child.span_id
    parent = Span(child.trace_id, parent_id, UNKNOWN_PARENT, "", child.start, child.start, child.source, absent=True)
    parent.session = child.session
    return parent


def top_down(tops: list[Span]) -> list[Span]:
    """Parents before children."""
    order = list(tops)
    for span in order:
        if span.children:
            order += span.children
    return order


def cut_cycles(spans: list[Span], reached: list[Span]) -> Iterator[Span]:
    """Make the earliest span of each parent cycle a root, and yield it."""
    seen = set(reached)
    for span in spans:
        path: dict[Span, int] = {}
        step: Span | None = span
        while step is not None and step not in seen:
            seen.add(step)
            path[step] = len(path)
            step = step.parent
        if step is not None and step in path:
            root = min(list(path)[path[step] :], key=in_time_order)
            detach([root])
            root.parent_id = 0
            yield root


def detach(spans: list[Span]) -> None:
    parents = {span.parent for span in spans if span.parent is not None}
    for span in spans:
        span.parent = None
    for parent in parents:
        parent.children = [child for child in parent.children or () if child.parent is parent]


def attach(span: Span, parent: Span) -> None:
    """Hang a surveyed span under another."""
    span.parent = parent
    if parent.children is None:
        parent.children = []
    parent.children.append(span)
    while (above := span.parent) is not None:
        holds = above.holds | shows(span)
        if holds == above.holds and span.last_end <= above.last_end:
            return
        above.holds, above.last_end = holds, max(above.last_end, span.last_end)
        span = above


def shows(span: Span) -> int:
    """What `span` and everything under it add to its parent's `holds`."""
    kind, bits = span.kind, span.holds
    if kind is CALL:
        bits |= ANY_CALL if span.aside else ANY_CALL | OWN_CALL
    elif kind is TOOL:
        bits = bits & _ANY | OWN_TOOL
    elif kind is AGENT:
        bits = bits & _ANY | OWN_AGENT | ANY_WORKER
    elif kind is HANDOFF:
        bits |= OWN_HANDOFF
    elif kind is CHECK:
        bits &= _ANY
    if span.tokens_in is not None or span.tokens_out is not None:
        bits |= ANY_USAGE
    if tags := span.tags:
        bits |= ANY_TAG
        if names_worker(tags):
            bits = bits & _ANY | ANY_WORKER
        elif names_gate(tags):
            bits &= _ANY
    return bits


def survey(order: list[Span]) -> None:
    """Fill in `holds` and `last_end`, given parents before children."""
    for span in reversed(order):
        if span.end > span.last_end:
            span.last_end = span.end
        if (parent := span.parent) is not None:
            parent.holds |= shows(span)
            if span.last_end > parent.last_end:
                parent.last_end = span.last_end


def is_of_a_run(span: Span) -> bool:
    return bool(shows(span) & _OF_A_RUN)


def ancestors(span: Span) -> Iterator[Span]:
    while (parent := span.parent) is not None:
        yield (span := parent)


def descendants(span: Span) -> Iterator[Span]:
    """The nearest first."""
    found = list(span.children or ())
    for inner in found:
        yield inner
        found += inner.children or ()


def release(spans: Iterable[Span]) -> None:
    for span in spans:
        span.parent = span.children = span.owner = None
