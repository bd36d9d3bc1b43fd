"""OTLP's messages, redeclared so that a fault stays as small as what holds it.

Text is bytes, so that invalid UTF-8 can be mended. What repeats across spans, or can nest, is left as bytes in its
parent and parsed apart: once for each distinct value, and at the cost of its own span only if it is broken.
"""

from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

_MESSAGES = {
    "Request": "ResourceSpans[] resource_spans 1",
    "ResourceSpans": "Resource resource 1, ScopeSpans[] scope_spans 2, bytes schema_url 3",
    "Resource": "bytes[] attributes 1, uint32 dropped 2",
    "ScopeSpans": "Scope scope 1, Span[] spans 2, bytes schema_url 3",
    "Scope": "bytes name 1, bytes version 2, bytes[] attributes 3, uint32 dropped 4",
    "SpanList": "Span[] spans 2",
    "Span": """bytes trace_id 1, bytes span_id 2, bytes trace_state 3, bytes parent_id 4, bytes name 5, int32 kind 6,
        fixed64 start_ns 7, fixed64 end_ns 8, bytes[] attributes 9, uint32 dropped_attributes 10, bytes[] events 11,
        uint32 dropped_events 12, bytes[] links 13, uint32 dropped_links 14, Status status 15, fixed32 flags 16""",
    "Status": "bytes message 2, int32 code 3",
    "Event": "fixed64 time_ns 1, bytes name 2, bytes[] attributes 3, uint32 dropped 4",
    "Link": """bytes trace_id 1, bytes span_id 2, bytes trace_state 3, bytes[] attributes 4, uint32 dropped 5,
        fixed32 flags 6""",
    "KeyValue": "bytes key 1, AnyValue value 2",
    "AnyValue": "bytes text 1, bool flag 2, int64 integer 3, double double 4, bytes array 5, bytes map 6, bytes binary 7",
    "Values": "bytes[] values 1",
}
_Field = descriptor_pb2.FieldDescriptorProto


def _declare(package: str, names: list[str]) -> dict[str, Any]:
    file = descriptor_pb2.FileDescriptorProto(name=f"{package}.proto", package=package, syntax="proto3")
    for name in names:
        message = file.message_type.add(name=name)
        for declaration in _MESSAGES[name].split(","):
            kind, field_name, number = declaration.split()
            label = _Field.LABEL_REPEATED if kind.endswith("[]") else _Field.LABEL_OPTIONAL
            field = message.field.add(name=field_name, number=int(number), label=label)
            kind = kind.removesuffix("[]")
            if kind in _MESSAGES:
                field.type, field.type_name = _Field.TYPE_MESSAGE, f".{package}.{kind}"
            else:
                field.type = _Field.Type.Value(f"TYPE_{kind.upper()}")
            if name == "AnyValue":
                field.oneof_index = 0
        if name == "AnyValue":
            message.oneof_decl.add(name="kind")
    declared = descriptor_pool.DescriptorPool().AddSerializedFile(file.SerializeToString())
    return {name: message_factory.GetMessageClass(declared.message_types_by_name[name]) for name in names}


_classes = _declare("fanwatch", list(_MESSAGES))
Request, SpanList, Event, Link = (_classes[name] for name in ("Request", "SpanList", "Event", "Link"))
KeyValue, AnyValue, Values = (_classes[name] for name in ("KeyValue", "AnyValue", "Values"))
