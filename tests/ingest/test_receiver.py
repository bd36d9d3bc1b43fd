from unittest.mock import Mock

import pytest

from ingest import otlp_json, protobuf
from ingest.errors import BusyError, MalformedError
from tests.ingest.samples import as_json, as_protobuf, numbered


def submit(endpoint, body, decoder=protobuf.decode):
    with endpoint.receiver.admit(decoder) as request:
        endpoint.receiver.feed(request, body)
    return request.answer


def hold_up(endpoint):
    endpoint.sink_open.clear()
    answer = submit(endpoint, as_protobuf(numbered(100)))
    assert endpoint.sink_entered.wait(60)
    return answer


def test_waiting_requests_share_a_commit_and_each_gets_its_own_answer(endpoint):
    first = hold_up(endpoint)
    good, partial = submit(endpoint, as_protobuf(numbered(1))), submit(endpoint, as_protobuf(numbered(0, 0, 2)))
    broken, as_text = submit(endpoint, b"\xff"), submit(endpoint, as_json(numbered(3)), otlp_json.decode)
    assert not first.done()
    assert endpoint.receiver.stats().queued_requests == 4
    endpoint.sink_open.set()
    assert good.result() == as_text.result() == []
    assert [rejection.count for rejection in partial.result()] == [2]
    assert isinstance(broken.exception(), MalformedError)
    assert [frame["span_id"].to_list() for frame in endpoint.frames] == [[100], [1, 2, 3]]
    stats = endpoint.receiver.stats()
    assert (stats.spans_accepted, stats.spans_rejected, stats.queued_bytes) == (4, 2, 0)


def test_closing_commits_what_was_queued_and_refuses_more(endpoint):
    hold_up(endpoint)
    queued = submit(endpoint, as_protobuf(numbered(1)))
    assert not queued.cancel()
    endpoint.sink_open.set()
    endpoint.receiver.close()
    assert queued.result(0) == []
    with pytest.raises(BusyError, match="shutting down"):
        submit(endpoint, as_protobuf(numbered(2)))
    assert endpoint.spans["span_id"].to_list() == [100, 1]


def test_a_request_that_crashes_its_decoder_fails_alone(endpoint):
    def fragile(bodies):
        if b"poison" in bodies:
            raise SystemExit
        return protobuf.decode(bodies)

    hold_up(endpoint)
    poison, good = submit(endpoint, b"poison", fragile), submit(endpoint, as_protobuf(numbered(1)), fragile)
    endpoint.sink_open.set()
    assert isinstance(poison.exception(), MalformedError)
    assert good.result() == []
    assert endpoint.receiver.stats().healthy


def test_running_out_of_memory_leaves_nobody_waiting(endpoint, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("ingest.receiver.decompress", Mock(side_effect=MemoryError))
        assert isinstance(submit(endpoint, as_protobuf(numbered(1))).exception(), BusyError)
    assert submit(endpoint, as_protobuf(numbered(1))).result() == []
