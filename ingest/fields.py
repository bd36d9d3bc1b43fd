"""How the JSON columns of a span are spelled. Every decoder writes them through here, so they all agree."""

import base64
import math
from typing import Any

import msgspec

MAX_NESTING = 32
MAX_ATTRIBUTES = 20_000
TOO_DEEP = f"an attribute is nested more than {MAX_NESTING} levels deep"
TOO_MANY = f"it has more than {MAX_ATTRIBUTES:,} attributes, events or links"
_INT64 = range(-(2**63), 2**63)

Attributes = dict[str, Any]

_encode = msgspec.json.Encoder().encode


class BadSpanError(ValueError):
    """One span cannot be kept. The message completes "rejected because ..."."""


def dumps(value: object) -> str:
    return _encode(value).decode()


def double(value: float) -> object:
    if math.isfinite(value):
        return value
    return {"$double": "NaN" if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"}


def integer(value: float) -> object:
    """JavaScript calls any whole number an integer, however large."""
    if type(value) is int and value in _INT64:
        return value
    try:
        return double(float(value))
    except OverflowError:
        return double(math.inf if value > 0 else -math.inf)


def binary(value: bytes) -> object:
    return {"$bytes": base64.b64encode(value).decode()}


def deeper(depth: int) -> int:
    if depth >= MAX_NESTING:
        raise BadSpanError(TOO_DEEP)
    return depth + 1


def plain(value: object, depth: int = 0) -> object:
    """A value from a format that holds attributes as ordinary JSON."""
    if isinstance(value, list):
        depth = deeper(depth)
        return [plain(item, depth) for item in value]
    if isinstance(value, dict):
        depth = deeper(depth)
        return {key: plain(item, depth) for key, item in value.items()}
    return integer(value) if type(value) is int else value


def check_count(count: int) -> None:
    if count > MAX_ATTRIBUTES:
        raise BadSpanError(TOO_MANY)


def array(items: list[object]) -> str | None:
    check_count(len(items))
    return dumps(items) if items else None


def time(nanoseconds: int | None) -> int:
    """A time that fits the wire's 64 bits. Whether it is one to keep is checked later, on the frame."""
    return min(max(nanoseconds or 0, 0), 2**64 - 1)


def present(**fields: object) -> dict[str, object]:
    return {name: value for name, value in fields.items() if value}


def event(name: str, time_ns: int, attributes: Attributes, dropped: int | None) -> dict[str, object]:
    return {"name": name, "time_ns": time_ns, "attributes": attributes, **present(dropped_attributes_count=dropped)}


def link(
    trace_id: str, span_id: str, attributes: Attributes, trace_state: str | None, flags: int | None, dropped: int | None
) -> dict[str, object]:
    rest = present(trace_state=trace_state, flags=flags, dropped_attributes_count=dropped)
    return {"trace_id": trace_id, "span_id": span_id, "attributes": attributes, **rest}


def scope(name: str | None, version: str | None, attributes: Attributes) -> str:
    return dumps(present(name=name, version=version, attributes=attributes))


def origin_extra(
    resource_url: str | None, resource_dropped: int | None, scope_url: str | None, scope_dropped: int | None
) -> dict[str, object]:
    """The part of `extra` that the spans of one resource and scope share."""
    return present(
        resource_schema_url=resource_url,
        resource_dropped_attributes_count=resource_dropped,
        scope_schema_url=scope_url,
        scope_dropped_attributes_count=scope_dropped,
    )


def extra(
    origin: dict[str, object], trace_state: str | None, attributes: int | None, events: int | None, links: int | None
) -> str | None:
    own = present(
        trace_state=trace_state,
        dropped_attributes_count=attributes,
        dropped_events_count=events,
        dropped_links_count=links,
    )
    return dumps(origin | own) if origin or own else None
