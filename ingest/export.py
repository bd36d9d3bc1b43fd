"""Stored spans back to OTLP JSON, which decodes to the same spans."""

from typing import Any

import msgspec
import polars as pl

from ingest.fields import present

_loads = msgspec.json.decode


def to_otlp_json(spans: pl.DataFrame) -> bytes:
    """One `ExportTraceServiceRequest` on one line. Spans keep their order."""
    groups: list[dict[str, Any]] = []
    previous = None
    for row in spans.iter_rows(named=True):
        extra = _loads(row["extra"] or "{}")
        shared = {key: value for key, value in extra.items() if key.startswith(("resource_", "scope_"))}
        if (origin := (row["resource"], row["scope"], shared)) != previous:
            groups.append(_group(_loads(row["resource"]), _loads(row["scope"]), shared))
            previous = origin
        groups[-1]["scopeSpans"][0]["spans"].append(_span(row, extra))
    return msgspec.json.encode({"resourceSpans": groups}) + b"\n"


def _group(resource: dict[str, Any], scope: dict[str, Any], extra: dict[str, Any]) -> dict[str, Any]:
    scope_spans = {
        "scope": present(
            name=scope.get("name"),
            version=scope.get("version"),
            attributes=_pairs(scope.get("attributes", {})),
            droppedAttributesCount=extra.get("scope_dropped_attributes_count"),
        ),
        **present(schemaUrl=extra.get("scope_schema_url")),
        "spans": [],
    }
    dropped = extra.get("resource_dropped_attributes_count")
    return present(
        resource=present(attributes=_pairs(resource), droppedAttributesCount=dropped),
        schemaUrl=extra.get("resource_schema_url"),
        scopeSpans=[scope_spans],
    )


def _span(row: dict[str, Any], extra: dict[str, Any]) -> dict[str, object]:
    return present(
        traceId=row["trace_id"],
        spanId=f"{row['span_id']:016x}",
        parentSpanId=row["parent_id"] and f"{row['parent_id']:016x}",
        traceState=extra.get("trace_state"),
        flags=row["flags"],
        name=row["name"],
        kind=row["kind"],
        startTimeUnixNano=str(row["start_ns"]),
        endTimeUnixNano=str(row["end_ns"]),
        attributes=_pairs(_loads(row["attributes"])),
        droppedAttributesCount=extra.get("dropped_attributes_count"),
        events=[_event(event) for event in _loads(row["events"] or "[]")],
        droppedEventsCount=extra.get("dropped_events_count"),
        links=[_link(link) for link in _loads(row["links"] or "[]")],
        droppedLinksCount=extra.get("dropped_links_count"),
        status=present(code=row["status"], message=row["status_message"]),
    )


def _event(event: dict[str, Any]) -> dict[str, object]:
    return present(
        timeUnixNano=str(event["time_ns"]),
        name=event["name"],
        attributes=_pairs(event["attributes"]),
        droppedAttributesCount=event.get("dropped_attributes_count"),
    )


def _link(link: dict[str, Any]) -> dict[str, object]:
    return present(
        traceId=link["trace_id"],
        spanId=link["span_id"],
        traceState=link.get("trace_state"),
        flags=link.get("flags"),
        attributes=_pairs(link["attributes"]),
        droppedAttributesCount=link.get("dropped_attributes_count"),
    )


def _pairs(attributes: dict[str, Any]) -> list[object]:
    return [{"key": key, "value": _value(value)} for key, value in attributes.items()]


def _value(value: object) -> object:
    match value:
        case str():
            return {"stringValue": value}
        case bool():
            return {"boolValue": value}
        case int():
            return {"intValue": str(value)}
        case float():
            return {"doubleValue": value}
        case list():
            return {"arrayValue": {"values": [_value(item) for item in value]}}
        case {"$double": "NaN" | "Infinity" | "-Infinity" as name, **others} if not others:
            return {"doubleValue": name}
        case {"$bytes": str(text), **others} if not others and _is_base64(text):
            return {"bytesValue": text}
        case dict():
            return {"kvlistValue": {"values": _pairs(value)}}
    return {}


def _is_base64(text: str) -> bool:
    """A sender's own map may have the key `$bytes`, and masking may have changed the text."""
    try:
        return msgspec.to_builtins(msgspec.convert(text, bytes)) == text  # type: ignore[no-any-return]
    except msgspec.ValidationError:
        return False
