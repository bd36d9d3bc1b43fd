"""OTLP's messages, redeclared so that a fault stays as small as what holds it.

Text is bytes, so that invalid UTF-8 can be mended. What can nest is left as bytes in its parent and parsed apart, so
that too deep a value costs only its own span.
"""

from collections.abc import Iterator
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import DecodeError

PATH_TO_SPANS = (0x0A, 0x12, 0x12)  # the tags of resource_spans, scope_spans and spans

_MESSAGES = {
    "Request": "ResourceSpans[] resource_spans 1",
    "ResourceSpans": "Resource resource 1, ScopeSpans[] scope_spans 2, bytes schema_url 3",
    "Resource": "KeyValue[] attributes 1, uint32 dropped 2",
    "ScopeSpans": "Scope scope 1, Span[] spans 2, bytes schema_url 3",
    "Scope": "bytes name 1, bytes version 2, KeyValue[] attributes 3, uint32 dropped 4",
    "SpanList": "Span[] spans 2",
    "Span": """bytes trace_id 1, bytes span_id 2, bytes trace_state 3, bytes parent_id 4, bytes name 5, int32 kind 6,
        fixed64 start_ns 7, fixed64 end_ns 8, KeyValue[] attributes 9, uint32 dropped_attributes 10, Event[] events 11,
        uint32 dropped_events 12, Link[] links 13, uint32 dropped_links 14, Status status 15, fixed32 flags 16""",
    "Status": "bytes message 2, int32 code 3",
    "Event": "fixed64 time_ns 1, bytes name 2, KeyValue[] attributes 3, uint32 dropped 4",
    "Link": """bytes trace_id 1, bytes span_id 2, bytes trace_state 3, KeyValue[] attributes 4, uint32 dropped 5,
        fixed32 flags 6""",
    "KeyValue": "bytes key 1, AnyValue value 2",
    "AnyValue": """bytes text 1, bool flag 2, int64 integer 3, double double 4, bytes array 5, bytes map 6,
        bytes binary 7""",
    "Array": "AnyValue[] values 1",
    "Map": "KeyValue[] values 1",
}
_Field = descriptor_pb2.FieldDescriptorProto


def _declare(left_as_bytes: set[str]) -> dict[str, Any]:
    file = descriptor_pb2.FileDescriptorProto(name="fanwatch.proto", package="fanwatch", syntax="proto3")
    for name, declarations in _MESSAGES.items():
        message = file.message_type.add(name=name)
        for declaration in declarations.split(","):
            kind, field_name, number = declaration.split()
            label = _Field.LABEL_REPEATED if kind.endswith("[]") else _Field.LABEL_OPTIONAL
            field = message.field.add(name=field_name, number=int(number), label=label)
            kind = kind.removesuffix("[]")
            if kind in left_as_bytes:
                field.type = _Field.TYPE_BYTES
            elif kind in _MESSAGES:
                field.type, field.type_name = _Field.TYPE_MESSAGE, f".fanwatch.{kind}"
            else:
                field.type = _Field.Type.Value(f"TYPE_{kind.upper()}")
            if name == "AnyValue":
                field.oneof_index = 0
        if name == "AnyValue":
            message.oneof_decl.add(name="kind")
    declared = descriptor_pool.DescriptorPool().AddSerializedFile(file.SerializeToString())
    return {name: message_factory.GetMessageClass(kind) for name, kind in declared.message_types_by_name.items()}


_classes = _declare(left_as_bytes=set())
Request, Event, Link = _classes["Request"], _classes["Event"], _classes["Link"]
KeyValue, Array, Map = _classes["KeyValue"], _classes["Array"], _classes["Map"]
# Items that repeat from span to span stay as bytes here, so that each distinct one is converted once.
SpanList = _declare(left_as_bytes={"KeyValue", "Event", "Link"})["SpanList"]


def walk(message: memoryview) -> Iterator[tuple[int, memoryview, memoryview]]:
    """The tag, the whole and the content of each field, for a message that may be too large to parse at once."""
    start = 0
    while start < len(message):
        tag, content = varint(message, start)
        match tag & 7:
            case 2:
                length, content = varint(message, content)
                end = content + length
            case 0:
                end = varint(message, content)[1]
            case 1 | 5:
                end = content + (8 if tag & 7 == 1 else 4)
            case _:
                raise DecodeError("unknown wire type")
        if end > len(message):
            raise DecodeError("a field is cut short")
        yield tag, message[start:end], message[content:end]
        start = end


def varint(data: memoryview | bytes, start: int) -> tuple[int, int]:
    """The number at `start`, and where it ends."""
    number = 0
    for width, byte in enumerate(data[start : start + 10]):
        number |= (byte & 0x7F) << 7 * width
        if byte < 0x80:
            return number, start + width + 1
    raise DecodeError("a number is cut short")


def with_header(tag: int, content: bytes) -> bytes:
    header, length = bytearray([tag]), len(content)
    while length >= 0x80:
        header.append(length & 0x7F | 0x80)
        length >>= 7
    return b"".join((header, length.to_bytes(), content))
