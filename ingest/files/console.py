"""Spans as the Python SDK's `ConsoleSpanExporter` prints them."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import Any

import msgspec

from ingest import fields
from ingest.otlp_json import KINDS, STATUSES, Row

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class _Context(msgspec.Struct):
    trace_id: str
    span_id: str


class _Status(msgspec.Struct):
    status_code: str = "UNSET"
    description: str | None = None


class _Event(msgspec.Struct):
    name: str = ""
    timestamp: datetime | None = None
    attributes: dict[str, Any] | None = None


class _Link(msgspec.Struct):
    context: _Context
    attributes: dict[str, Any] | None = None


class _Span(msgspec.Struct):
    context: _Context
    name: str = ""
    kind: str = ""
    parent_id: str | None = None
    start_time: datetime | None = None
    end_time: datetime | None = None
    status: _Status = msgspec.field(default_factory=_Status)
    attributes: dict[str, Any] | None = None
    events: list[_Event] | None = None
    links: list[_Link] | None = None
    resource: dict[str, Any] | None = None


_parse = msgspec.json.Decoder(_Span).decode


def rows(text: bytes) -> Iterator[Row]:
    span = _parse(text)
    resource = span.resource or {}  # early versions print the attributes alone
    events = [fields.event(e.name, _time(e.timestamp), _attributes(e.attributes), 0) for e in span.events or ()]
    links = [fields.link(*_ids(link.context), _attributes(link.attributes), None, 0, 0) for link in span.links or ()]
    yield (
        None,
        *_ids(span.context),
        _hex(span.parent_id or ""),
        span.name,
        KINDS.get(span.kind.removeprefix("SpanKind."), 0),
        _time(span.start_time),
        _time(span.end_time),
        STATUSES.get(span.status.status_code, 0),
        span.status.description or "",
        0,
        fields.dumps(_attributes(span.attributes)),
        fields.array([*events]),
        fields.array([*links]),
        fields.dumps(_attributes(msgspec.convert(resource.get("attributes", resource), dict[str, Any]))),
        "{}",
        fields.extra(fields.origin_extra(str(resource.get("schema_url") or ""), 0, None, 0), None, 0, 0, 0),
    )


def _ids(context: _Context) -> tuple[str, str]:
    return _hex(context.trace_id), _hex(context.span_id)


def _hex(identifier: str) -> str:
    return identifier.lower().removeprefix("0x")


def _time(moment: datetime | None) -> int:
    if moment is None:
        return 0
    return fields.time((moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH) // timedelta(microseconds=1) * 1000)


def _attributes(attributes: dict[str, Any] | None) -> fields.Attributes:
    fields.check_count(len(attributes or ()))
    return {key: fields.plain(value) for key, value in (attributes or {}).items()}
