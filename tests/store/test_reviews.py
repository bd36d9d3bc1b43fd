from decimal import Decimal
from itertools import product

import pytest

from fanwatch.auditor import Auditor
from fanwatch.settings import Settings
from ingest import protobuf
from store.reviews import BadReview, ReviewStatus
from store.scope import Scope
from tests.runs import encode, tag
from tests.servers import build_run

CONFIRMED, FALSE_ALARM = ReviewStatus.CONFIRMED, ReviewStatus.FALSE_ALARM


def receive(store, spans):
    store.spans.append(protobuf.decode([encode(spans)]).spans)
    Auditor(store, Settings()).catch_up()


@pytest.fixture
def gap(store):
    receive(store, build_run("refused_and_hidden", seed=1, run_id="a/b'c")[0])
    return "a/b'c"


def test_a_review_is_saved_replaced_and_removed(store, gap):
    assert store.reviews.get(gap) is None
    store.reviews.save(gap, CONFIRMED, "first", Decimal(10))
    saved = store.reviews.save(gap, FALSE_ALARM, "<b>second</b> \ud83d", Decimal("7.5"))
    assert store.reviews.get(gap) == saved
    assert (saved.note, store.reviews.statuses([gap, "other"])) == ("<b>second</b> ?", {gap: FALSE_ALARM})
    assert store.costs.total(Scope(), Decimal(120)).review_usd == 15
    assert store.overview.unreviewed_gaps(Scope()).total == 0
    store.reviews.remove(gap)
    assert store.reviews.get(gap) is None
    assert store.overview.unreviewed_gaps(Scope()).total == 1


def test_a_review_survives_a_reaudit(store, gap):
    saved = store.reviews.save(gap, CONFIRMED, "real", Decimal(3))
    Auditor(store, Settings(cap={"tokens": 1})).reaudit()
    assert store.runs.get(gap).caps
    assert store.reviews.get(gap) == saved


def test_a_review_follows_a_run_that_gets_its_name_late(store):
    (*children, lead), _ = build_run("refused_and_hidden", seed=2, run_id="named-late")
    early_id = lead.trace_id.hex()
    receive(store, children)
    store.reviews.save(early_id, CONFIRMED, "early", Decimal(3))
    receive(store, [lead])
    assert store.reviews.get("named-late").note == store.reviews.get(early_id).note == "early"
    assert store.reviews.save(early_id, FALSE_ALARM, minutes=Decimal(4)).run_id == "named-late"
    assert store.costs.total(Scope()).review_minutes == 4


@pytest.mark.parametrize("statuses", list(product(ReviewStatus, repeat=2)))
def test_runs_that_turn_out_to_be_one_keep_both_reviews(store, statuses):
    halves = [build_run("refused_and_hidden", seed=seed, run_id="whole")[0] for seed in (3, 4)]
    for (*children, lead), status, note in zip(halves, statuses, ["first", "second"], strict=True):
        receive(store, children)
        store.reviews.save(lead.trace_id.hex(), status, note, Decimal("2.5"))
    tag(halves[1][-1], {"fanout.role": "worker"})
    receive(store, [lead for *_, lead in halves])
    review = store.reviews.get("whole")
    assert (review.note, review.minutes, store.costs.total(Scope()).review_minutes) == ("first / second", 5, 5)
    assert review.status is (CONFIRMED if CONFIRMED in statuses else FALSE_ALARM)


def test_a_bad_review_changes_nothing(store, gap):
    saved = store.reviews.save(gap, CONFIRMED)
    for minutes in ("-1", "NaN", "Infinity", "1e30"):
        with pytest.raises(BadReview, match="Minutes"):
            store.reviews.save(gap, FALSE_ALARM, minutes=Decimal(minutes))
    with pytest.raises(BadReview, match="characters"):
        store.reviews.save(gap, FALSE_ALARM, "x" * 10_001)
    with pytest.raises(BadReview, match="not in the store"):
        store.reviews.save("unknown", FALSE_ALARM)
    assert store.reviews.get(gap) == saved
