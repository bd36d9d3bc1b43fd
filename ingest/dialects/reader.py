"""From stored spans to neutral ones, through every dialect that each span speaks."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from typing import Any

import msgspec
import polars as pl

from fanout.frame import latest_copies
from fanout.report import Trace
from fanout.span import AGENT, HANDOFF, OTHER, TOOL, Kind, Source, Span
from fanout.tags import TAG_NAMES, Tags, read_tags
from ingest.dialects import DIALECTS
from ingest.dialects.base import READERS, Attributes, Dialect, Reader, json_object, name, tokens
from ingest.dialects.failures import ERROR, OK, read_failure
from ingest.dialects.messages import CapturedText
from ingest.mapping import TagMapping

_REMOTE_PARENT = 0x200
_HANDOFF = re.compile(r"transfer_(?:back_)?to_|handoff(?: to |_to_|$)", re.I)
_COLUMNS = ("span_id", "parent_id", "name", "start_ns", "end_ns", "status", "status_message", "attributes", "events")
_SPANS_AT_ONCE = 4096  # as Python objects
_decode = msgspec.json.Decoder().decode


@dataclass(frozen=True, slots=True)
class _Plan:
    """How to read spans that have one set of attribute keys. Working it out once is what makes reading quick."""

    dialects: frozenset[str]
    reads: list[tuple[str, str, Reader]]  # attribute, field, reader: the last to give a value wins
    terms: list[tuple[str, str, Callable[[object], str | int | None]]]  # attribute, term, reader: the last wins
    refiners: list[Callable[[Span, Attributes], None]]
    renames: dict[str, str]
    tags: list[str]
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    has_error_type: bool


class SpanReader:
    def __init__(self, mapping: TagMapping) -> None:
        self._mapping = mapping
        self._plan = lru_cache(maxsize=4096)(self._make_plan)

    def traces(self, frame: pl.DataFrame) -> Iterator[tuple[Trace, list[Span]]]:
        """Each trace's distinct spans, in time order."""
        frame = latest_copies(frame).sort(
            "trace_id", "start_ns", "end_ns", "span_id", descending=[False, False, True, False]
        )
        origins = frame.select("resource", "scope")
        distinct = origins.unique().with_row_index("source")
        sources = [self._source(resource, scope) for _, resource, scope in distinct.iter_rows()]
        rows = frame.select(
            *_COLUMNS,
            (pl.col("flags") & _REMOTE_PARENT) > 0,
            pl.col("extra").str.contains('"dropped_attributes_count"', literal=True).fill_null(False),
            origins.join(distinct, on=["resource", "scope"], how="left", nulls_equal=True, maintain_order="left")[
                "source"
            ],
        ).iter_rows(buffer_size=_SPANS_AT_ONCE)
        summary = pl.len(), pl.col("start_ns").min(), pl.col("end_ns").max()
        for trace_id, count, start, end in frame.group_by("trace_id", maintain_order=True).agg(summary).iter_rows():
            dialects: set[str] = set()
            spans = self._read(trace_id, islice(rows, count), sources, dialects)
            yield Trace(trace_id, count, start, end, spans[0].source.service, sorted(dialects)), spans

    def _read(
        self, trace_id: str, rows: Iterator[tuple[Any, ...]], sources: list[Source], seen: set[str]
    ) -> list[Span]:
        spans, last_plan = [], None
        for (
            span_id,
            parent_id,
            span_name,
            start,
            end,
            status,
            message,
            encoded,
            events,
            remote,
            clipped,
            origin,
        ) in rows:
            source = sources[origin]
            span = Span(trace_id, span_id, parent_id, span_name, start, end, source, remote, clipped)
            attributes = _decode(encoded) if encoded else {}
            exception = _read_events(events, attributes) if events else _NO_EXCEPTION
            plan = self._plan(source.scope, *attributes)
            for key, field, read in plan.reads:
                if (value := read(attributes[key])) is not None:
                    setattr(span, field, value)
            if plan.terms:
                span.add_terms({term: read(attributes[key]) for key, term, read in plan.terms})
            if plan.tags:
                span.tags = self._tags(attributes, plan)
            if plan.inputs or plan.outputs:
                span.content = CapturedText(attributes, plan.inputs, plan.outputs)
            if status == ERROR or message or events or plan.has_error_type:
                error_type = name(attributes.get("error.type")) if status != OK else None
                read_failure(
                    span, ERROR if error_type else status, message or "", exception[0] or error_type or "", exception[1]
                )
            for refine in plan.refiners:
                refine(span, attributes)
            _finish(span)
            if plan is not last_plan:
                seen |= plan.dialects
                last_plan = plan
            spans.append(span)
        return spans

    def _tags(self, attributes: Attributes, plan: _Plan) -> Tags | None:
        if plan.renames or self._mapping.values:
            self._mapping.apply(attributes, plan.renames)
        return read_tags(attributes, plan.tags) or None

    def _source(self, resource: str | None, scope: str | None) -> Source:
        attributes = json_object(resource)
        environment = attributes.get("deployment.environment.name") or attributes.get("deployment.environment")
        return Source(
            service=name(attributes.get("service.name")) or "unknown",
            environment=name(environment) or "",
            clock=resource or "",
            scope=name(json_object(scope).get("name")) or "",
            tags=self._tags(attributes, self._plan("", *attributes)),
        )

    def _make_plan(self, scope: str, *keys: str) -> _Plan:
        spoken = [d for d in DIALECTS if scope.startswith(d.scopes) or any(key.startswith(d.signs) for key in keys)]
        renames = self._mapping.renames(keys)
        tags = [key for key in keys if key in TAG_NAMES] + list(renames)
        reads = [read for dialect in spoken for read in _reads(dialect) if read[0] in keys]
        terms = [read for dialect in spoken for read in _term_reads(dialect) if read[0] in keys]

        def present(places: Iterator[str]) -> tuple[str, ...]:
            return tuple(p for p in places if p in keys or (p.endswith(".") and any(k.startswith(p) for k in keys)))

        return _Plan(
            dialects=frozenset([dialect.name for dialect in spoken] + (["fanout"] if tags else [])),
            reads=reads[::-1],
            terms=terms[::-1],
            refiners=[dialect.refine for dialect in spoken if dialect.refine],
            renames=renames,
            tags=tags,
            inputs=present(place for dialect in spoken for place in dialect.inputs),
            outputs=present(place for dialect in spoken for place in dialect.outputs),
            has_error_type="error.type" in keys,
        )


def _reads(dialect: Dialect) -> Iterator[tuple[str, str, Reader]]:
    for key, kinds in dialect.kinds.items():
        yield key, "kind", _kind_reader(kinds)
    for field, keys in dialect.fields.items():
        yield from ((key, field, READERS[field]) for key in keys)


def _term_reads(dialect: Dialect) -> Iterator[tuple[str, str, Callable[[object], str | int | None]]]:
    for term, keys in dialect.terms.items():
        yield from ((key, term, tokens if term.endswith("_tokens") else name) for key in keys)


def _kind_reader(kinds: Mapping[str, Kind]) -> Reader:
    return lambda value: (kinds.get(value) or kinds.get(value.strip().lower())) if type(value) is str else None


_NO_EXCEPTION = "", ""
_MESSAGE_EVENTS = ("gen_ai.system.message", "gen_ai.user.message", "gen_ai.assistant.message", "gen_ai.tool.message")


def _read_events(events: str, attributes: Attributes) -> tuple[str, str]:
    """Older senders put content in events: it joins the attributes. Returns the last exception's type and message."""
    exception, messages = _NO_EXCEPTION, []
    for event in _decode(events):
        event_name, held = event.get("name", ""), event.get("attributes") or {}
        if event_name == "exception":
            exception = name(held.get("exception.type")) or "", name(held.get("exception.message")) or ""
        elif event_name == "gen_ai.choice":
            attributes["gen_ai.choice"] = {"role": "assistant", **held}
        elif event_name in _MESSAGE_EVENTS:
            messages.append({**held, "role": event_name.split(".")[1]})
        elif event_name.startswith(("gen_ai.content.", "gen_ai.client.inference.")):
            attributes.update(held | attributes)
    if messages:
        attributes.setdefault("gen_ai.input.messages", messages)
    return exception


def _finish(span: Span) -> None:
    """What holds in every dialect."""
    if span.cache_read or span.cache_write or span.reasoning:
        _include_the_parts(span)
    if span.kind is TOOL and span.label and _HANDOFF.match(span.label):
        span.kind = HANDOFF
    if (tags := span.tags) is not None:
        if "cost_usd" in tags:
            span.cost = tags["cost_usd"]
        if "marker" in tags:
            span.announces_parent = True
    if span.announces_parent or not span.end:
        span.absent = not span.announces_parent
        span.kind = AGENT if span.absent and span.kind is AGENT else OTHER
        span.tokens_in = span.tokens_out = span.cost = None
    if span.end < span.start:
        span.end = span.start


def _include_the_parts(span: Span) -> None:
    """Input includes cache and output includes reasoning. Arithmetic shows the senders that leave them out."""
    tokens_in, tokens_out, cached = span.tokens_in or 0, span.tokens_out or 0, span.cache_read + span.cache_write
    unexplained = (span.tokens_total or 0) - tokens_in - tokens_out
    both = unexplained == cached + span.reasoning
    if cached and (cached > tokens_in or both or unexplained == cached):
        span.tokens_in = tokens_in + cached
    if span.reasoning and (span.reasoning > tokens_out or both or unexplained == span.reasoning):
        span.tokens_out = tokens_out + span.reasoning
