"""What goes on between the processes of one ClickHouse store. Each open store here stands for a process."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import pytest

from fanwatch.auditor import Auditor
from fanwatch.auditor_batch import Batch
from fanwatch.server.membership import Candidacy, Presence
from fanwatch.settings import Settings
from store import StoreUnavailable, open_store
from store.peers import EVERY_TRACE, Share
from tests.runs import SECOND
from tests.servers import wait_for
from tests.store.databases import on_clickhouse
from tests.store.helpers import DAY, build, frame

pytestmark = on_clickhouse


@pytest.fixture
def join(location):
    with ExitStack() as stack:
        yield lambda share=EVERY_TRACE: stack.enter_context(open_store(location, share=share))


@contextmanager
def failing_inserts(store, table):
    insert = store.engine.db.insert

    def insert_elsewhere(name, rows):
        if name == table:
            raise StoreUnavailable("away")
        insert(name, rows)

    with pytest.MonkeyPatch.context() as patch, pytest.raises(StoreUnavailable):
        patch.setattr(store.engine.db, "insert", insert_elsewhere)
        yield


def test_shares_divide_the_traces_alike_in_sql_and_in_python(store, join):
    store.spans.append(frame([build(seed=seed).spans[0] for seed in range(30)]))
    every = store.engine.arrivals(None, 10**6).traces
    for share in (Share(1, 3), Share(2, 3), Share(3, 3)):
        handed = join(share).engine.arrivals(None, 10**6).traces
        assert set(handed["trace_id"]) == set(share.owned(every)["trace_id"])


def test_a_slow_auditor_does_not_undo_a_newer_audit(store, auditor, join, monkeypatch):
    run, other, complete = build("refused_and_hidden"), join(), Batch.complete

    def overtaken(batch):
        monkeypatch.setattr(Batch, "complete", complete)
        result = complete(batch)
        other.spans.append(frame(run.spans[-1:]))
        with Auditor(other, Settings()) as quicker:
            quicker.catch_up()
        return result

    store.spans.append(frame(run.spans[:-1]))
    monkeypatch.setattr(Batch, "complete", overtaken)
    auditor.catch_up()
    assert store.runs.get(run.run_id).verdict == "hidden_gap"
    assert (store.spans.stats().spans, store.spans.stats().pending) == (len(run.spans), 0)


def test_a_span_that_shows_after_later_ones_is_audited_and_may_alert(store, auditor, send, join, monkeypatch):
    run, slow_replica, now = build("refused_and_hidden"), join(), time.time_ns
    send(run.spans[:-1])
    _, cursor = store.outbox.changes(0, ["critical"], 1)
    with monkeypatch.context() as patch:
        patch.setattr(time, "time_ns", lambda: now() - 60 * SECOND)
        slow_replica.spans.append(frame(run.spans[-1:]))
    auditor.catch_up()
    [change], _ = store.outbox.changes(cursor, ["critical"], 1)
    assert (change.run_id, change.is_live) == (run.run_id, True)


def test_a_write_that_was_cut_short_is_finished_by_another_process(store, auditor, join):
    run, other = build(), join()
    store.spans.append(frame(run.spans))
    with failing_inserts(store, "runs"):
        auditor.catch_up()
    assert other.runs.get(run.run_id) is None and other.spans.stats().pending
    other.peers.heal()
    assert other.runs.get(run.run_id).verdict == "verified"
    assert (other.spans.stats().spans, other.spans.stats().pending) == (len(run.spans), 0)


def test_nothing_counts_twice_before_parts_merge(store, send):
    for table in ("spans", "runs", "workers", "traces", "arrivals"):
        store.engine.db.command(f"SYSTEM STOP MERGES {table}")
    run = build()
    send(run.spans[:9])
    send(run.spans, run.spans)
    assert store.engine.query("SELECT count(*) FROM runs SETTINGS final = 0").item() == 2
    assert store.spans.stats().spans == len(run.spans)
    assert store.engine.query("SELECT sum(input_tokens) FROM runs").item() == run.expected["spend"]["input_tokens"]


def test_pruning_drops_just_the_spans_that_were_never_acknowledged(store, send, monkeypatch):
    audited, waiting, cut_off, now = build(seed=1), build(seed=2), build(seed=3), time.time_ns
    send(audited.spans)
    store.spans.append(frame(waiting.spans))
    with failing_inserts(store, "arrivals"):
        store.spans.append(frame(cut_off.spans))
    monkeypatch.setattr(time, "time_ns", lambda: now() + 2 * DAY)
    store.upkeep.compact()
    assert set(store.engine.query("SELECT trace_id FROM spans")["trace_id"]) == {audited.run_id, waiting.run_id}


def test_one_process_writes_at_a_time(join):
    inside, overlaps = [], []

    def contend(store):
        for _ in range(4):
            with store.peers.exclusive():
                inside.append(store)
                time.sleep(0.03)
                overlaps.append(len(inside))
                inside.remove(store)

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(contend, [join(), join(), join()]))
    assert overlaps == [1] * 12


def test_one_auditor_leads_until_it_is_cut_off(join, monkeypatch):
    monkeypatch.setattr("store.clickhouse.lease.LEASE_SECONDS", 3)
    stores, leading = [join(), join()], []

    @contextmanager
    def duties(store):
        leading.append(store)
        yield
        leading.remove(store)

    first, second = (Candidacy(store, lambda store=store: duties(store)) for store in stores)
    wait_for(lambda: first.step() and leading)
    second.step()
    assert leading == stores[:1]
    stores[0].engine.close()
    wait_for(lambda: not stores[0].peers.leads)
    with pytest.raises(StoreUnavailable):
        first.step()
    assert leading == []
    wait_for(lambda: second.step() and leading == stores[1:])
    stores[1].peers.leave()


def test_quiet_counts_only_while_a_replica_takes_spans(store, join):
    replica = join()
    of_auditor, of_replica = (
        Presence(store, ingests=False, share=EVERY_TRACE),
        Presence(replica, ingests=True, share=None),
    )

    def is_quiet_interrupted():
        before = store.spans.healthy_since_ns
        of_auditor.step()
        return store.spans.healthy_since_ns > before

    assert is_quiet_interrupted()
    of_replica.step()
    assert not is_quiet_interrupted()
    replica.spans.note_outage()
    of_replica.step()
    assert is_quiet_interrupted()
    replica.peers.leave()
    assert is_quiet_interrupted()


def test_waiting_for_an_audit_names_the_share_that_has_no_auditor(store, auditor, join, monkeypatch):
    monkeypatch.setattr("fanwatch.auditor_waiting._VACANCY_SECONDS", 0)
    store.spans.append(frame(build().spans))
    Presence(join(), ingests=False, share=Share(1, 2)).step()
    with pytest.raises(StoreUnavailable, match="no auditor has the share 2/2"):
        auditor.catch_up()
