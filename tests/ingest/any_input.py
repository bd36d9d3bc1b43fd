"""What must hold for any bytes at all. The fuzzer and the tests share it."""

import io
import json

from fanout.frame import SPAN_SCHEMA
from ingest import otlp_json, protobuf
from ingest.export import to_otlp_json
from ingest.files import read_stream
from ingest.scrub import scrub
from ingest.settings import IngestSettings
from tests.ingest import samples

JSON_COLUMNS = ("attributes", "events", "links", "resource", "scope", "extra")
WITHOUT_CONTENT = IngestSettings(keep_content=False)


def seeds():
    secrets = {
        "http.request.header.authorization": ["Bearer abc"],
        "text": json.dumps({"password": "hunter2", "url": "db://me:pw@host?token=abcdefgh", "key": "sk-" + "a" * 24}),
        "gen_ai.output.messages": json.dumps([{"finish_reason": "refusal"}]),
    }
    requests = {"full": samples.full_request(), "secrets": samples.request(samples.span(1, secrets))}
    jaeger = samples.jaeger_trace(1)
    tags = [{"key": kind, "type": kind, "value": "1"} for kind in ("int64", "float64", "binary", "error", "span.kind")]
    reference = {"refType": "CHILD_OF", "traceID": samples.TRACE_ID, "spanID": "2"}
    jaeger["spans"][0] |= {"tags": tags, "logs": [{"timestamp": 1, "fields": tags}], "references": [reference]}
    return {
        **samples.files(),
        **{f"{name}.pb": samples.as_protobuf(request) for name, request in requests.items()},
        **{f"{name}.json": samples.as_json(request) for name, request in requests.items()},
        "jaeger-tags": json.dumps(jaeger).encode(),
    }


def check_any_input(data):
    frames = [protobuf.decode([data]).spans, otlp_json.decode([data]).spans]
    frames += [batch.spans for batch in read_stream(io.BytesIO(data), "input")]
    for spans in frames:
        assert spans.schema == SPAN_SCHEMA
        if spans.height:
            assert otlp_json.decode([to_otlp_json(spans)]).spans.rows() == spans.rows()
            for row in scrub(spans, WITHOUT_CONTENT).select(JSON_COLUMNS).iter_rows():
                assert all(isinstance(json.loads(text), dict | list) for text in row if text is not None)
