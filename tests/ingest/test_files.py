import gzip
import io
import json
import math
import zipfile

import pytest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import ConsoleSpanExporter, SimpleSpanProcessor

from ingest.compression import zstd
from ingest.files import MAX_PROBLEMS_PER_FILE, read_all, read_paths, total_bytes
from tests.ingest.samples import TRACE_ID, as_json, as_protobuf, files, framed, jaeger_trace, numbered, request, span

FILES = files()
LINE_1, LINE_2, LINE_3 = (as_json(numbered(number)) + b"\n" for number in (1, 2, 3))
MESSAGE_1, MESSAGE_2 = (as_protobuf(numbered(number)) for number in (1, 2))


@pytest.fixture
def read(tmp_path):
    def read(content):
        (tmp_path / "misleading.txt").write_bytes(content)
        return read_all([tmp_path / "misleading.txt"])

    return read


@pytest.mark.parametrize("name", FILES)
def test_every_format_is_told_by_its_bytes(read, name):
    batch = read(FILES[name])
    assert batch.problems == []
    expected = [(TRACE_ID, number, '{"service.name":"shop"}') for number in (1, 2, 3)]
    assert batch.spans.select("trace_id", "span_id", "resource").rows() == expected
    assert batch.bytes_read == len(FILES[name])


@pytest.mark.parametrize("name", FILES)
def test_a_cut_file_never_passes_for_whole(read, name):
    for share in (0.2, 0.45, 0.8, 0.95):
        batch = read(FILES[name][: int(len(FILES[name]) * share)])
        assert batch.problems
        assert set(batch.spans["span_id"]) <= {1, 2, 3}


def test_a_line_cut_anywhere_costs_only_itself(read):
    for length in [*range(1, 22), *range(22, len(LINE_2) - 6, 7), *range(len(LINE_2) - 6, len(LINE_2) - 1)]:
        batch = read(LINE_1 + LINE_2[:length] + b"\n" + LINE_3)
        assert {1, 3} <= set(batch.spans["span_id"]), length
        assert [problem.place for problem in batch.problems] == ["line 2"], length


@pytest.mark.parametrize(
    ("content", "kept", "problem"),
    [
        (LINE_1 + LINE_2[:50], [1], "line 2: the file ends in the middle of a record"),
        (LINE_1 + b"Starting up\n" + LINE_3, [1, 3], "line 2: not a trace"),
        (LINE_1 + b"[INFO] up\n" + LINE_3, [1, 3], "line 2: not a trace"),
        (LINE_1 + b'{"hello": 1}\n' + LINE_3, [1, 3], "line 2: not a trace"),
        (LINE_1 + b'{"resourceSpans":[{"scopeSpans":5}]}', [1], "line 2: not an OTLP JSON trace request"),
        (LINE_1 + as_json(numbered(0, 2)), [1, 2], "line 2: 1 span rejected: the span id is all zeros"),
        (b'{\n "resourceSpans": [{\n  "resource": oops\n}]}', [], "line 3: not valid JSON"),
        (MESSAGE_1 + MESSAGE_2[:-5], [1], f"offset {len(MESSAGE_1)}: the file ends in the middle"),
        (MESSAGE_1 + b"garbage", [1], f"offset {len(MESSAGE_1)}: not OTLP protobuf"),
        (framed(MESSAGE_1, b"\xff\xff", MESSAGE_2), [1, 2], f"offset {len(MESSAGE_1) + 4}: not an OTLP trace request"),
        (framed(MESSAGE_1, MESSAGE_2)[:-1], [1], f"offset {len(MESSAGE_1) + 4}: the file ends in the middle"),
        (gzip.compress(LINE_1 + LINE_2)[:-4], [1, 2], "cannot be read further"),
        (zstd.compress(LINE_1) + zstd.compress(LINE_2)[:-9], [1], "cannot be read further"),
        (b"", [], "it is empty"),
        (b'{"resourceLogs": []}', [], "it holds no spans"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_fault_is_placed_and_the_rest_is_kept(read, content, kept, problem):
    batch = read(content)
    assert batch.spans["span_id"].to_list() == kept
    [found] = batch.problems
    assert problem in str(found)
    assert found.file.endswith("misleading.txt")


def test_an_archive_is_named_as_one(read):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as members:
        members.writestr("trace.json", LINE_1)
    assert "unpack it" in read(archive.getvalue()).problems[0].cause


def test_problems_are_listed_up_to_a_limit(read):
    problems = read(b"{oops\n" * (MAX_PROBLEMS_PER_FILE + 7)).problems
    assert (len(problems), problems[-1].cause) == (MAX_PROBLEMS_PER_FILE + 1, "and 7 more problems")


@pytest.mark.parametrize("encode", [as_protobuf, as_json])
def test_one_large_request_comes_in_batches(tmp_path, encode):
    text = "😀 \\" * 3000
    message = request(*(span(number, {"text": text}) for number in range(1, 601)))
    message.resource_spans[0].schema_url = "comes last"
    (tmp_path / "large").write_bytes(encode(message))
    batches = [batch for batch in read_paths([tmp_path / "large"]) if batch.spans.height]
    assert len(batches) > 1
    assert [number for batch in batches for number in batch.spans["span_id"]] == list(range(1, 601))
    for batch in batches:
        [(attributes, resource, extra)] = batch.spans.select("attributes", "resource", "extra").unique().rows()
        assert (json.loads(attributes)["text"], "shop" in resource, "comes last" in extra) == (text, True, True)


def test_a_folder_gives_its_traces_and_passes_over_other_files(tmp_path):
    contents = {
        "a.json": LINE_1,
        "sub/b": MESSAGE_2,
        "README.md": b"# Hi",
        "notes.json": b'{"a":1}',
        "cut.pb": b"\n\x12",
    }
    for name, content in (contents | {".hidden/c.json": LINE_3}).items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(content)
    batch = read_all([tmp_path])
    assert batch.spans["span_id"].to_list() == [1, 2]
    assert batch.skipped == [str(tmp_path / "README.md"), str(tmp_path / "notes.json")]
    assert [problem.file for problem in batch.problems] == [str(tmp_path / "cut.pb")]
    assert batch.bytes_read == total_bytes([tmp_path]) == sum(map(len, contents.values()))


def test_a_missing_file_and_an_empty_folder_are_problems(tmp_path):
    causes = [problem.cause for problem in read_all([tmp_path / "absent", tmp_path]).problems]
    assert causes == ["No such file or directory", "the folder holds no trace files"]


def test_standard_input(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(FILES["gzip-members"])))
    assert read_all(["-"]).spans.height == 3
    assert total_bytes(["-"]) is None


def test_imported_spans_are_masked(read):
    assert "hunter2" not in read(as_json(request(span(1, {"db.password": "hunter2"})))).spans["attributes"].item()


def test_the_output_of_the_real_console_exporter(read):
    output, provider = io.StringIO(), TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(ConsoleSpanExporter(out=output)))
    tracer = provider.get_tracer("test")
    attributes = {"score": math.nan, "low": -math.inf, "text": "cut \ud83d", "tokens": 5}
    with (
        pytest.raises(ValueError),
        tracer.start_as_current_span("lead") as lead,
        tracer.start_as_current_span("worker", attributes=attributes),
    ):
        raise ValueError("boom")
    batch = read(output.getvalue().encode())
    worker, root = batch.spans.rows(named=True)
    assert batch.problems == []
    assert worker["parent_id"] == root["span_id"] == lead.context.span_id
    assert abs(root["start_ns"] - lead.start_time) < 2000
    assert (worker["status"], worker["status_message"]) == (2, "ValueError: boom")
    assert json.loads(worker["attributes"]) == {"score": "NaN", "low": "-Infinity", "text": "cut \ufffd", "tokens": 5}
    assert json.loads(worker["events"])[0]["attributes"]["exception.type"] == "ValueError"


def test_jaeger_tags_become_fields_again(read):
    def tag(key, value, kind="string"):
        return {"key": key, "type": kind, "value": value}

    trace = jaeger_trace(1)
    trace["spans"][0] |= {
        "traceID": "abc",
        "startTime": 5,
        "duration": 2,
        "references": [
            {"refType": "FOLLOWS_FROM", "traceID": "abc", "spanID": "8"},
            {"refType": "CHILD_OF", "traceID": "abc", "spanID": "9"},
        ],
        "tags": [
            tag("error", True, "bool"),
            tag("otel.status_description", "boom"),
            tag("span.kind", "client"),
            tag("otel.scope.name", "library"),
            tag("cost", 1, "float64"),
            tag("big", "9007199254740993", "int64"),
        ],
        "logs": [{"timestamp": 6, "fields": [tag("event", "exception"), tag("exception.type", "E")]}],
    }
    spans = read(json.dumps(trace).encode()).spans
    columns = ("trace_id", "parent_id", "start_ns", "end_ns", "status", "status_message", "kind", "scope")
    assert spans.select(columns).row(0) == ("abc".zfill(32), 9, 5000, 7000, 2, "boom", 3, '{"name":"library"}')
    assert spans["attributes"].item() == '{"cost":1.0,"big":9007199254740993}'
    assert spans["events"].item() == '[{"name":"exception","time_ns":6000,"attributes":{"exception.type":"E"}}]'
    assert [link["span_id"] for link in json.loads(spans["links"].item())] == ["8".zfill(16)]
