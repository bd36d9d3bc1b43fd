"""Traces downloaded from Jaeger's UI or API, with the tags that stand for OTLP fields turned back into them."""

from collections.abc import Iterator
from typing import Any

import msgspec

from ingest import fields
from ingest.otlp_json import KINDS, STATUSES, Row, faulty_row


class _Tag(msgspec.Struct):
    key: str
    type: str = "string"
    value: Any = None


class _Log(msgspec.Struct):
    timestamp: int = 0
    fields: list[_Tag] | None = None


class _Ids(msgspec.Struct, kw_only=True):
    trace_id: str = msgspec.field(name="traceID", default="")
    span_id: str = msgspec.field(name="spanID", default="")

    def padded(self) -> tuple[str, str]:
        """Jaeger leaves out leading zeros."""
        return self.trace_id.lower().zfill(32), self.span_id.lower().zfill(16)


class _Reference(_Ids, rename="camel"):
    ref_type: str = "CHILD_OF"


class _Process(msgspec.Struct, rename="camel"):
    service_name: str = ""
    tags: list[_Tag] | None = None


class _Span(_Ids, rename="camel"):
    operation_name: str = ""
    references: list[_Reference] | None = None
    parent_span_id: str = msgspec.field(name="parentSpanID", default="")
    start_time: int = 0
    duration: int = 0
    tags: list[_Tag] | None = None
    logs: list[_Log] | None = None
    process_id: str = msgspec.field(name="processID", default="")
    process: _Process | None = None


class _Trace(msgspec.Struct):
    spans: list[msgspec.Raw] | None = None
    processes: dict[str, _Process] | None = None
    data: "list[_Trace] | None" = None


def rows(text: bytes) -> Iterator[Row]:
    document = msgspec.json.decode(text, type=_Trace)
    for trace in document.data or [document]:
        if trace.spans is None:
            raise msgspec.ValidationError("a Jaeger trace has `spans`")
        resources = {name: _resource(process) for name, process in (trace.processes or {}).items()}
        for raw in trace.spans:
            try:
                yield _row(msgspec.json.decode(raw, type=_Span, strict=False), resources)
            except (fields.BadSpanError, msgspec.DecodeError) as error:
                yield faulty_row(str(error))


def _row(span: _Span, resources: dict[str, str]) -> Row:
    tags = _attributes(span.tags)
    trace_id, span_id = span.padded()
    references = span.references or []
    parent = next((ref for ref in references if ref.ref_type == "CHILD_OF" and ref.padded()[0] == trace_id), None)
    links = [fields.link(*ref.padded(), {}, None, 0, 0) for ref in references if ref is not parent]

    def take(*keys: str) -> str:
        return next((str(value) for value in [tags.pop(key, None) for key in keys] if value), "")

    failed = tags.get("error") in (True, "true") and take("error")
    status = STATUSES.get(take("otel.status_code").upper(), STATUSES["ERROR"] if failed else 0)
    kind, message = KINDS.get(take("span.kind").upper(), 0), take("otel.status_description")
    scope = take("otel.scope.name", "otel.library.name"), take("otel.scope.version", "otel.library.version")
    extra = fields.extra({}, take("w3c.tracestate"), 0, 0, 0)
    return (
        None,
        trace_id,
        span_id,
        parent.padded()[1] if parent else span.parent_span_id.lower().zfill(16),
        span.operation_name,
        kind,
        fields.time(span.start_time * 1000),
        fields.time((span.start_time + span.duration) * 1000),
        status,
        message,
        0,
        fields.dumps(tags),
        fields.array([*map(_event, span.logs or ())]),
        fields.array([*links]),
        _resource(span.process) if span.process else resources.get(span.process_id, "{}"),
        fields.scope(*scope, {}),
        extra,
    )


def _resource(process: _Process) -> str:
    return fields.dumps({"service.name": process.service_name, **_attributes(process.tags)})


def _event(log: _Log) -> object:
    attributes = _attributes(log.fields)
    return fields.event(str(attributes.pop("event", "")), fields.time(log.timestamp * 1000), attributes, 0)


def _attributes(tags: list[_Tag] | None) -> fields.Attributes:
    fields.check_count(len(tags or ()))
    return {tag.key: _value(tag) for tag in tags or ()}


def _value(tag: _Tag) -> object:
    """The stated type wins: a whole double is written `1`, and a large integer as text."""
    try:
        match tag.type.lower():
            case "float64":
                return fields.double(float(tag.value))
            case "int64":
                return fields.integer(int(tag.value))
            case "binary":
                return fields.binary(msgspec.convert(tag.value, bytes))
    except (TypeError, ValueError, OverflowError):
        pass
    return fields.plain(tag.value)
