"""Reading runs and their spans."""

from decimal import Decimal

import pytest

from store.reviews import ReviewStatus
from store.runs import BadCursor, RunFilter, Sort
from tests.runs import tag
from tests.store.helpers import build


def test_workers_have_typed_columns(store, send):
    run = build("refusal_two_levels_down")
    send(run.spans)
    rows = {row["worker_id"]: row for row in store.engine.query("SELECT * FROM workers").to_dicts()}
    assert rows.keys() == run.expected["workers"].keys()
    for worker_id, expected in run.expected["workers"].items():
        row = rows[worker_id]
        assert (row["state"], row["depth"]) == (expected["state"], expected["depth"])
        assert (row["gate_answer"], row["merged"]) == (
            ("pass", True) if row["state"] == "merged" else ("refuse", False)
        )
        assert row["contract_tools"] == ["read_file", "grep"]
        assert row["usd"] == round(Decimal(expected["usd"]), 6)
    row = store.runs.row(run.run_id)
    assert row["waste_usd"] == row["refused_usd"] == sum(row["usd"] for row in rows.values() if row["waste"]) > 0
    by_model = store.engine.query("SELECT sum(usd) AS spent, sum(waste_usd) AS wasted FROM run_models")
    assert by_model.row(0) == (row["usd"], row["waste_usd"])


def test_filters(store, send):
    clean, gap, old = build("clean"), build("refused_and_hidden"), build("lead_fails_openly", days_ago=3)
    send(clean.spans, old.spans)
    send(gap.spans, service="other")
    store.reviews.save(gap.run_id, ReviewStatus.CONFIRMED)

    def found(**tests):
        page = store.runs.page(RunFilter(**tests))
        assert page.total == len(page.rows)
        return {run for run in (clean, gap, old) if run.run_id in page.rows["run_id"]}

    assert found() == found(fanouts_only=True) == {clean, gap, old}
    assert found(verdicts=["verified", "failed"]) == {clean, old}
    assert found(rule="hidden_refusal") == found(service="other") == found(reviewed=True) == {gap}
    assert found(reviewed=False) == {clean, old}
    assert found(since_ns=clean.epoch - 1) == found(claimed_success=True) == {clean, gap}
    assert found(until_ns=clean.epoch - 1) == {old}
    assert found(q=f" {next(iter(gap.workers)).upper()}") == {gap}
    assert gap in found(waste="refused") <= found(waste="any") <= {gap, old}
    assert clean in found(model=next(iter(store.runs.get(clean.run_id).models)), task=clean.lead["fanout.task"])
    assert found(q="%") == found(model="none") == found(environment="none") == found(waste="after_cap") == set()
    assert store.runs.verdict_counts(RunFilter(verdicts=["failed"], service="review-bot")) == {
        "verified": 1,
        "failed": 1,
    }
    assert store.runs.facets().services == ["other", "review-bot"]


def test_pages_and_cursors_give_every_run_once(store, send):
    runs = [build(seed=seed) for seed in range(7)]
    for span in (span for run in runs for span in run.spans):
        span.start_time_unix_nano = runs[0].epoch  # ties must not repeat or skip a run
    send(*(run.spans for run in runs))
    seen, cursor = [], None
    for _ in range(3):
        rows, cursor = store.runs.newest(limit=3, cursor=cursor)
        seen += rows["run_id"].to_list()
        send(build(seed=f"later{len(seen)}").spans)
    assert (seen, cursor) == (sorted((run.run_id for run in runs), reverse=True), None)
    for sort in Sort:
        pages = [store.runs.page(sort=sort, limit=4, offset=offset).rows for offset in (0, 4, 8, 10**30)]
        assert len({run_id for rows in pages for run_id in rows["run_id"]}) == 10
    assert store.runs.page(sort=Sort.USD, descending=False).rows["usd"].is_sorted()


@pytest.mark.parametrize("cursor", ["", "é", "!!", "WzFd", "Wzk5OTk5OTk5OTk5OTk5OTk5OTk5LCJhIl0"])
def test_a_bad_cursor_is_named(store, cursor):
    with pytest.raises(BadCursor):
        store.runs.newest(cursor=cursor)


def test_the_spans_of_a_run_and_of_a_worker(store, send):
    built = build("workers_in_their_own_traces")
    send(built.spans, built.spans[:5], build().spans)
    run = store.runs.get(built.run_id)
    assert len(store.spans.of_run(run)) == len(built.spans)
    outline = store.spans.outline(run)
    assert outline.equals(store.spans.of_run(run).select(outline.columns))
    tops = run.workers[0].spans
    assert sorted(store.spans.under(tops)["name"].str.head(4)) == ["chat"] * 3 + ["exec"] * 2 + ["work"]
    assert store.spans.under(tops, limit=1)["name"].to_list() == store.spans.get(tops)["name"].to_list() == ["worker"]
    assert store.spans.under([]).is_empty()


def test_absurd_numbers_are_stored(store, send):
    run = build()
    for span in run.spans:
        if span.name.startswith("chat"):
            del span.attributes[8:]
            tag(span, {"gen_ai.usage.input_tokens": 2**63 - 1, "fanout.cost.usd": 1e25})
    send(run.spans)
    assert store.runs.row(run.run_id)["verdict"] == "verified"


def test_what_arrived_and_what_was_rejected(store, send):
    run = build()
    other = build(seed=1)
    other.spans.clear()
    other.span(b"", "GET /", 0, 1, {})
    send(run.spans, other.spans)
    [row] = store.intake.services(0).to_dicts()
    assert (row["service"], row["runs"], row["traces_in_no_run"]) == ("review-bot", 1, 1)
    assert row["spans"] == len(run.spans) + 1
    assert store.intake.unpriced_models(0).is_empty()
    usage = {"gen_ai.operation.name": "chat", "gen_ai.request.model": "home-made", "gen_ai.usage.input_tokens": 5}
    run.span(run.root, "chat home-made", 0, 1, usage)
    send(run.spans[-1:])
    assert store.intake.unpriced_models(0).rows() == [("home-made", 1)]
    for n in range(300):
        store.intake.reject(f"reason {n}")
    for _ in range(2):
        store.intake.save()
        store.intake.reject("no span id", "bot", 3)
    rejections = store.intake.rejections()
    assert len(rejections) == 200
    assert rejections.row(0)[:4] == ("no span id", "bot", 2, 6)
