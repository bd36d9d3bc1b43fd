"""What every engine must do."""

from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from fanout.frame import SPAN_SCHEMA
from store import open_store
from store.engine import Delete, Put, Rekey
from store.reviews import REVIEWS
from store.schema import ALIASES
from tests.runs import tag
from tests.store.helpers import build, frame


def reviews(**notes):
    return REVIEWS.frame([{"run_id": run_id, "note": note} for run_id, note in notes.items()])


def notes(engine):
    return dict(engine.query("SELECT run_id, note FROM reviews").iter_rows())


def test_put_replaces_by_key_and_the_last_row_wins(store):
    store.engine.write(Put(REVIEWS, reviews(a="1", b="2")))
    store.engine.write(Put(REVIEWS, pl.concat([reviews(b="3", c="4"), reviews(c="5")])))
    assert store.engine.query("SELECT note FROM reviews ORDER BY note")["note"].to_list() == ["1", "3", "5"]


def test_delete_matches_any_columns(store):
    store.engine.write(Put(REVIEWS, reviews(a="x", b="y", c="x")))
    store.engine.write(Delete(REVIEWS, pl.DataFrame({"note": ["x"]})), Delete(REVIEWS, reviews().select("run_id")))
    assert notes(store.engine) == {"b": "y"}


@pytest.mark.parametrize(
    ("moves", "after"),
    [
        ({"a": "c"}, {"c": "of a", "b": "of b"}),
        ({"a": "b"}, {"b": "of a / of b"}),
        ({"a": "c", "b": "c"}, {"c": "of a / of b"}),
        ({"a": "b", "b": "c"}, {"b": "of a", "c": "of b"}),
        ({"a": "b", "b": "a"}, {"b": "of a", "a": "of b"}),
    ],
)
def test_rekey_loses_no_row(store, moves, after):
    store.engine.write(Put(REVIEWS, reviews(a="of a", b="of b")))
    store.engine.write(Rekey(REVIEWS, pl.DataFrame({"old": list(moves), "new": list(moves.values())})))
    assert notes(store.engine) == after


def test_rekey_writes_no_row_that_stays_as_it_is():
    """On a shared store, that could undo another process's change to it."""
    rows = ALIASES.frame([{"old_id": "x", "run_id": "a"}, {"old_id": "y", "run_id": "b"}])
    _, put = Rekey(ALIASES, pl.DataFrame({"old": ["a"], "new": ["b"]})).steps(rows)
    assert put.rows.rows() == [("x", "b")]


def test_parameters_are_values_and_never_sql(store):
    nasty = "'; DROP TABLE reviews; -- $id {id:String} %s \\ \x00 é"
    store.engine.write(Put(REVIEWS, reviews(**{nasty: "n", "other": "o"})))
    params = {"id": nasty, "ids": [nasty], "none": [], "part": "%s \\", "unused": 1}
    for where in ("run_id = $id", "run_id IN $ids", "position($part IN run_id) > 0"):
        assert store.engine.query(f"SELECT run_id FROM reviews WHERE {where}", params).item() == nasty
    assert store.engine.query("SELECT note FROM reviews WHERE run_id IN $none", params).is_empty()
    assert store.runs.get("\ud800") is None
    assert len(store.engine.query("SELECT note FROM reviews WHERE run_id NOT IN $none", params)) == 2


def test_sums_are_exact(store):
    rows = [{"run_id": str(n), "minutes": Decimal("0.100000000001"), "saved_ns": 2**53 + 1} for n in range(3)]
    store.engine.write(Put(REVIEWS, REVIEWS.frame(rows)))
    sums = store.engine.query(
        "SELECT sum(minutes) AS m, sum(saved_ns) AS s, intDiv(sum(saved_ns), 2) AS h FROM reviews"
    )
    assert sums.row(0) == (Decimal("0.300000000003"), 3 * (2**53 + 1), 3 * (2**53 + 1) // 2)
    assert sums.schema["s"] == pl.Int64


def test_an_empty_stream_still_has_its_columns(store):
    assert pl.concat(store.engine.stream("SELECT * FROM aliases")).schema == ALIASES.schema


def test_spans_and_the_position_outlast_the_process(location):
    first, second = frame(build(seed=1).spans), frame(build(seed=2).spans)
    with open_store(location) as store:
        store.spans.append(first)
        store.engine.write(position=store.engine.arrivals(None, 10**6).position)
        store.spans.append(second)
    with open_store(location) as store:
        stored = store.engine.query(f"SELECT {', '.join(SPAN_SCHEMA)} FROM spans ORDER BY seq")
        assert_frame_equal(stored, pl.concat([first, second]))
        assert store.engine.arrivals(None, 10**6).traces["trace_id"].to_list() == [second["trace_id"][0]]
        assert store.engine.backlog().spans == len(second)
        assert store.spans.stats().pending == 1


def test_arrivals_hand_over_each_span_once_while_threads_append(store):
    frames = [frame(build(seed=seed).spans) for seed in range(40)]
    seen, position = 0, None
    with ThreadPoolExecutor(4) as pool:
        appends = [pool.submit(store.spans.append, spans) for spans in frames]
        while (done := all(append.done() for append in appends), arrivals := store.engine.arrivals(position, 100)):
            if arrivals:
                assert arrivals.traces["new_spans"].sum() <= 100
                seen, position = seen + arrivals.traces["new_spans"].sum(), arrivals.position
            elif done:
                break
    assert seen == sum(map(len, frames))


def test_large_spans_make_smaller_batches(store):
    spans = [build(seed=seed).spans[0] for seed in range(20)]
    for span in spans:
        tag(span, {"prompt": "word " * 4000})
    store.spans.append(frame(spans))
    arrivals = store.engine.arrivals(None, 100)
    assert arrivals.more
    assert arrivals.traces["new_spans"].sum() <= 6


def test_the_revision_follows_writes(store):
    before = store.revision
    store.spans.append(frame(build().spans))
    assert store.revision != before
