import asyncio
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import fanwatch_sdk as fw
import pytest

from tests.sdk.recording import FIT, PASS_ALL, answer, contract, contracts, on_asyncio, on_threads, pay, rules


@pytest.fixture
def eager_switching():
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-4)
    yield
    sys.setswitchinterval(interval)


@pytest.mark.parametrize(
    ("kind", "limit"), [("turns", 150), ("tool_calls", 150), ("workers", 150), ("tokens", 15_000), ("usd", 1.5)]
)
@pytest.mark.parametrize("dispatch", [on_threads, on_asyncio])
def test_hundreds_of_workers_stop_exactly_at_the_cap(recording, dispatch, eager_switching, kind, limit):
    left = []

    def work(worker):
        with worker.tool_call("grep"), worker.model_call("m", reserve_tokens=100, reserve_usd=0.01) as call:
            left.append(worker)
            call.report(90, 10, usd=0.01)
        return answer(worker)

    with recording.run(cap=fw.Cap(**{kind: limit}), limits=fw.Limits(concurrency=300)) as run:
        batch = dispatch(run, work, contracts(300))
        batch.merge()
        run.disclose()
    assert len(left) == batch.succeeded == 150
    assert getattr(run.spend, kind) == Decimal(str(limit))
    assert {(type(failure.error), failure.error.kind) for failure in batch.failures} == {(fw.CapReached, kind)}
    assert not rules(recording.audit()) & {"cap_exceeded", "work_after_cap"}


def test_only_calls_already_in_flight_overshoot(recording, blocking_dispatch):
    all_in_flight, all_back = threading.Barrier(20), threading.Barrier(20)

    def work(worker):
        with worker.model_call("m") as call:
            all_in_flight.wait()
            call.report(100, 0)
        all_back.wait()
        pay(worker)

    with recording.run(cap=fw.Cap(tokens=250), limits=fw.Limits(concurrency=20)) as run:
        batch = blocking_dispatch(run, work, contracts(30), retries=3)
        run.disclose()
    assert (run.spend.tokens, run.spend.workers) == (2_000, 20)
    assert [failure.state for failure in batch.failures] == ["failed"] * 20 + ["never_ran"] * 10
    assert rules(recording.audit()) == {"cap_exceeded"}


def test_an_unused_reservation_is_given_back(recording):
    with recording.run(cap=fw.Cap(tokens=1_000), reserve_tokens=800) as run:
        with pytest.raises(OSError), run.model_call("m"):
            raise OSError
        for _ in range(3):
            pay(run)
        with pytest.raises(fw.CapReached, match="1000 tokens is reached: 300 used, 800 more wanted"):
            pay(run)
        pay(run, tokens=700, reserve_tokens=700)
        with pytest.raises(fw.CapReached):
            pay(run, reserve_tokens=0)


def test_retries_are_capped_across_slices(recording, dispatch):
    with recording.run(cap=fw.Cap(retries=3)) as run:
        batch = dispatch(run, lambda worker: {}, contracts(4), retries=5)
        run.disclose()
    assert (run.spend.workers, run.spend.retries) == (7, 3)
    assert all(failure.state == "refused" and "not retried" in failure.reason for failure in batch.failures)


def test_a_child_cannot_reset_the_cap(recording, dispatch):
    def work(worker):
        with fw.Run("inner", fit=FIT, cap=fw.Cap(usd=100)) as inner:
            pay(inner, usd=50)

    with recording.run(cap=fw.Cap(usd=1)) as run:
        [failure] = dispatch(run, work, [contract("a")]).failures
        run.disclose()
    assert (type(failure.error), run.spend.usd) == (fw.FreshCounter, 0)


def test_the_lead_gates_and_all_descendants_share_one_counter(recording):
    def work(worker):
        pay(worker)
        if worker.depth < 3:
            worker.map(work, [contract("child", boundary=["a.py"])], gate=gate).merge()
        return answer(worker)

    gate = fw.Gate(lambda: pay(fw.current()) is None)
    with recording.run(cap=fw.Cap(turns=7)) as run:
        pay(run)
        run.map(work, [contract("a")], gate=gate).merge()
        with pytest.raises(fw.CapReached):
            pay(run)
    audited = recording.audit()
    assert (audited.verdict, rules(audited), audited.spend.turns) == ("verified", set(), 7)


def test_a_thread_of_the_users_own_spends_as_its_worker(recording):
    def work(worker):
        with ThreadPoolExecutor(2) as pool:
            pool.submit(pay, worker).result()
            assert isinstance(pool.submit(fw.current).exception(), fw.FanoutError)
        return answer(worker)

    with recording.run() as run:
        run.map(work, [contract("a")], gate=PASS_ALL).merge()
    assert recording.audit().workers[0].spend.tokens == 100


def test_runs_side_by_side_and_left_behind_have_counters_of_their_own():
    async def one_run():
        with fw.Run("task", fit=FIT, cap=fw.Cap(turns=1)) as run:
            await asyncio.sleep(0)
            pay(fw.current())
        return run.spend.turns

    async def main():
        with fw.Run("first", fit=FIT):
            later = asyncio.create_task(one_run())
        return await asyncio.gather(later, one_run(), one_run())

    assert asyncio.run(main()) == [1, 1, 1]


def test_a_call_with_no_stated_cost_is_priced_as_the_server_prices_it(recording):
    with recording.run(cap=fw.Cap(usd=1)) as run, run.model_call("claude-sonnet-4-5", provider="anthropic") as call:
        call.report(1_000, 100, cache_read_tokens=8_000, cache_write_tokens=1_000)
    audited = recording.audit()
    assert (run.spend.input_tokens, run.spend.usd) == (audited.spend.input_tokens, audited.spend.usd)
    assert run.spend.usd == Decimal("0.01065")


def test_a_dollar_cap_is_not_silently_lost_to_an_unknown_model(recording):
    with recording.run(cap=fw.Cap(usd=1)) as run:
        with run.model_call("house-model") as call:
            call.report(10, 1)
        with pytest.raises(fw.CapReached, match="no price is known for 'house-model'"):
            pay(run)
    assert (run.spend.usd, run.spend.unpriced_calls) == (0, 1)


def test_a_reservation_stands_in_for_an_unknown_price(recording):
    with recording.run(cap=fw.Cap(usd=1), reserve_usd=0.3) as run, pytest.raises(fw.CapReached, match=r"0\.9 reserved"):
        for _ in range(10):
            with run.model_call("house-model") as call:
                call.report(10, 1)
    assert run.spend.turns == 3


def test_a_token_cap_is_not_silently_lost_to_a_forgotten_report(recording):
    with recording.run(cap=fw.Cap(tokens=1_000)) as run:
        with run.model_call("m") as call:
            pass
        with pytest.raises(fw.FanoutError, match="inside the `with` block"):
            call.report(1, 1)
        with pytest.raises(fw.CapReached, match="without `report`"):
            pay(run)


def test_a_paid_tool_draws_its_price_first(recording):
    with recording.run(cap=fw.Cap(usd=0.3)) as run, pytest.raises(fw.CapReached):
        for _ in range(5):
            with run.tool_call("search", usd=0.1):
                pass
    audited = recording.audit()
    assert (run.spend.usd, run.spend.tool_calls) == (audited.spend.usd, audited.spend.tool_calls) == (Decimal("0.3"), 3)


@pytest.mark.parametrize("bad", [{"usd": float("nan")}, {"usd": -1}, {"usd": "lots"}, {"tokens": 1.5}, {"turns": True}])
def test_a_cap_that_is_no_amount_is_refused(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        fw.Cap(**bad)
