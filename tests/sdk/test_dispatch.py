import asyncio
import gc
import pickle
import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import fanwatch_sdk as fw
import pytest

from tests.sdk.recording import FIT, PASS_ALL, answer, contract, contracts, pay, rules


def second_fails(worker):
    if worker.contract.id == "s1":
        raise OSError("connection lost")
    return answer(worker)


def test_a_clean_run_is_verified_and_fully_tagged(recording, dispatch):
    limits = fw.Limits(concurrency=2, width=3, depth=1, result_bytes=100)
    with recording.run(id="run/7", cap=fw.Cap(usd=2.5, workers=3), limits=limits) as run:
        assert list(dispatch(run, answer, contracts(3), gate=PASS_ALL, phase="scan").merge()) == ["s0", "s1", "s2"]
        run.review_minutes += 4
    audited = recording.audit()
    assert (audited.run_id, audited.verdict, audited.findings, audited.review_minutes) == ("run/7", "verified", [], 4)
    assert {cap.kind: cap.limit for cap in audited.caps} == {"usd": 2.5, "workers": 3}
    assert {limit.name: limit.limit for limit in audited.limits} == vars(limits)
    assert (audited.plan, audited.fit, audited.on_error) == (["s0", "s1", "s2"], vars(FIT), "collect")
    assert {(each.phase, each.result_bytes, each.cap_id) for each in audited.workers} == {("scan", 15, audited.cap_id)}


@pytest.mark.parametrize("plan", [[], contracts(2)])
def test_the_cap_and_plan_can_be_watched_while_the_run_is_live(recording, plan):
    with recording.run(cap=fw.Cap(tokens=500), plan=plan) as run:
        run.map(answer, contracts(2)).merge()
        live = recording.audit(stalled=set())
    assert (live.run_id, live.verdict, live.task, live.plan) == (run.id, "running", "test", ["s0", "s1"])
    assert ([cap.limit for cap in live.caps], len(live.workers)) == ([500], 2)
    assert recording.spans("fanout.role", "lead")[0].attributes["fanout.workers.count"] == 2


def test_collect_gives_successes_and_failures_with_counts(recording, dispatch):
    with recording.run(on_error="collect") as run:
        batch = dispatch(run, second_fails, contracts(3), gate=PASS_ALL)
        assert list(batch.merge()) == ["s0", "s2"]
        assert run.disclose() == "Missing: s1 (failed)."
    assert (batch.total, batch.succeeded, batch.failed, batch.missing) == (3, 2, 1, ["s1"])
    assert [failure.reason for failure in batch.failures] == ["OSError: connection lost"]
    assert (run.outcome, recording.audit().verdict) == ("partial", "partial")


def test_continue_logs_a_failure_and_still_names_the_gap(recording, dispatch, caplog):
    with recording.run(on_error="continue") as run:
        batch = dispatch(run, second_fails, contracts(3))
        run.report("partial")
    assert (batch.failures, batch.missing, "connection lost" in caplog.text) == ([], ["s1"], True)


def test_fail_ends_the_run_at_the_first_failure(recording, dispatch):
    with pytest.raises(fw.SliceLost) as lost, recording.run(on_error="fail", limits=fw.Limits(concurrency=1)) as run:
        dispatch(run, second_fails, contracts(5), retries=2)
    assert (lost.value.attempt.contract.id, type(lost.value.__cause__), run.spend.workers) == ("s1", OSError, 2)
    assert (recording.audit().verdict, rules(recording.audit())) == ("failed", set())


def test_fail_keeps_workers_in_flight_from_paying(recording, blocking_dispatch):
    started, stopped = threading.Event(), threading.Event()

    def work(worker):
        if worker.contract.id == "s1":
            started.wait()
            raise OSError
        started.set()
        with pytest.raises(fw.Stopped):
            while True:
                pay(worker)
        stopped.set()

    with pytest.raises(fw.SliceLost, match="s1"), recording.run(on_error="fail") as run:
        blocking_dispatch(run, work, contracts(2))
    assert stopped.wait(60)


def test_a_worker_that_times_out_has_failed_and_can_pay_no_more(recording, blocking_dispatch):
    release, workers = threading.Event(), []
    with recording.run() as run:
        batch = blocking_dispatch(
            run, lambda worker: workers.append(worker) or release.wait(), contracts(1), timeout=0.2
        )
        with pytest.raises(fw.Stopped):
            pay(workers[0])
        release.set()
        assert run.disclose() == "Missing: s0 (failed)."
    assert isinstance(batch.failures[0].error, TimeoutError)


@pytest.mark.parametrize("step", ["merge", "plan", "cover", "sub-worker"])
def test_a_run_cannot_report_success_over_an_undisclosed_gap(recording, step):
    def work(worker):
        if step == "cover":
            worker.cover([])
        if step == "sub-worker":
            worker.map(lambda child: {}, [contract("child", boundary=["a.py"])])
        return answer(worker)

    def lead(**report):
        recording.exporter.clear()
        with recording.run(plan=[contract("b")] if step == "plan" else []) as run:
            batch = run.map(work, [contract("a")], gate=PASS_ALL)
            if step != "merge":
                batch.merge()
            run.report("success", **report)

    with pytest.raises(fw.UndisclosedGap) as refusal:
        lead()
    name, rule = {
        "merge": ("a", "dropped_result"),
        "plan": ("b", "never_ran"),
        "cover": ("a.py", "coverage_gap"),
        "sub-worker": ("child", "hidden_refusal"),
    }[step]
    assert [gap.name for gap in pickle.loads(pickle.dumps(refusal.value)).gaps] == [name]
    assert recording.audit().verdict == "failed"
    lead(despite_gaps=True)
    assert (recording.audit().verdict, rules(recording.audit())) == ("hidden_gap", {rule})


def test_a_gap_that_opens_after_a_disclosure_is_not_disclosed(recording):
    with pytest.raises(fw.UndisclosedGap, match="late"), recording.run() as run:
        run.map(lambda worker: {}, [contract("early")])
        run.disclose()
        run.map(lambda worker: {}, [contract("late")])


def test_the_losers_of_a_race_are_not_missing(recording, dispatch):
    runners = [contract(f"s{number}", boundary=["all"], optional=True) for number in range(3)]
    with recording.run(on_error="fail") as run:
        run.merge(dispatch(run, second_fails, runners, gate=PASS_ALL).successes[:1])
    assert (run.outcome, recording.audit().verdict, rules(recording.audit())) == ("success", "verified", set())


def test_width_is_counted_by_phase_and_refused_before_anything_starts(recording):
    with recording.run(limits=fw.Limits(width=3)) as run:
        run.map(answer, contracts(2), phase="one").merge()
        with pytest.raises(fw.LimitExceeded, match="4 slices"):
            run.map(answer, [contract("x"), contract("y")], phase="one")
        run.map(answer, [contract("x"), contract("y")], phase="two").merge()
    assert run.spend.workers == 4
    assert "limit_exceeded" not in rules(recording.audit())


def test_a_worker_at_the_depth_limit_cannot_dispatch(recording):
    with recording.run(limits=fw.Limits(depth=1)) as run:
        batch = run.map(lambda worker: worker.map(answer, [worker.contract]), contracts(1))
        run.disclose()
    assert (type(batch.failures[0].error), run.spend.workers) == (fw.LimitExceeded, 1)


def test_a_return_over_the_size_limit_is_refused(recording):
    results = {"s0": {"answer": "é" * 10}, "s1": {"answer": "é" * 11}}
    with recording.run(limits=fw.Limits(result_bytes=33)) as run:
        assert list(run.map(lambda worker: results[worker.contract.id], contracts(2)).merge()) == ["s0"]
        assert run.disclose() == "Missing: s1 (refused)."


def test_concurrency_holds_across_dispatches_and_nesting_does_not_deadlock(recording, blocking_dispatch):
    three_at_once, at_work, peaks = threading.Barrier(3), set(), []

    def leaf(worker):
        at_work.add(worker)
        three_at_once.wait()
        peaks.append(len(at_work))
        at_work.remove(worker)
        return answer(worker)

    def parent(worker):
        parts = [contract(part, boundary=[f"{worker.contract.id}.py/{part}"]) for part in "xyz"]
        return {"answer": blocking_dispatch(worker, leaf, parts, gate=PASS_ALL).merge()}

    with recording.run(limits=fw.Limits(concurrency=3)) as run, ThreadPoolExecutor(8) as pool:
        for batch in pool.map(lambda each: blocking_dispatch(run, parent, [each], gate=PASS_ALL), contracts(8)):
            batch.merge()
    assert (len(peaks), max(peaks)) == (24, 3)
    assert (recording.audit().verdict, rules(recording.audit())) == ("verified", set())


def test_cancelling_a_dispatch_fails_its_workers_and_frees_their_slots(recording):
    async def main(run):
        started = asyncio.Event()

        async def hang(worker):
            started.set()
            await asyncio.Event().wait()

        tasks = [asyncio.create_task(run.amap(hang, [each])) for each in contracts(3)]
        await started.wait()
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)
        assert all(task.cancelled() for task in tasks)
        assert [gap.state for gap in run.gaps] == ["failed", "never_ran", "never_ran"]
        (await run.amap(answer, contracts(3), gate=PASS_ALL)).merge()

    with recording.run(limits=fw.Limits(concurrency=1)) as run:
        asyncio.run(main(run))
    assert recording.audit().verdict == "verified"


@pytest.mark.parametrize("error", [asyncio.CancelledError, StopIteration, TimeoutError])
def test_an_odd_exception_fails_its_worker_alone(recording, error):
    def work(worker):
        if worker.contract.id == "s1":
            raise error
        return answer(worker)

    with recording.run() as run:
        assert list(asyncio.run(run.amap(work, contracts(3))).merge()) == ["s0", "s2"]
        run.disclose()


def test_an_interrupt_is_never_collected(recording):
    def work(worker):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), recording.run() as run:
        run.map(work, contracts(40), retries=3)
    assert run.spend.workers <= 16
    assert recording.audit().verdict == "failed"


def test_a_lead_that_does_not_wait_cannot_report_success(recording):
    async def main():
        release = asyncio.Event()

        async def slow(worker):
            await release.wait()
            pay(worker)

        with pytest.raises(fw.UndisclosedGap, match=r"s0 \(running\)"), recording.run() as run:
            forgotten = asyncio.create_task(run.amap(slow, contracts(1)))
            await asyncio.sleep(0)
        release.set()
        return await forgotten

    assert isinstance(asyncio.run(main()).failures[0].error, fw.Stopped)


def test_an_async_function_is_pointed_to_amap(recording):
    async def work(worker):
        return answer(worker)

    with recording.run() as run, pytest.raises(TypeError, match="amap"):
        run.map(work, contracts(1))


def test_with_no_tracing_a_run_goes_the_same_way(recording, dispatch):
    def lead(run):
        with run:
            batch = dispatch(run, lambda worker: pay(worker) or second_fails(worker), contracts(5), gate=PASS_ALL)
            return batch.merge(), run.disclose(), run.spend

    options = {"cap": fw.Cap(turns=3), "limits": fw.Limits(concurrency=1)}
    assert lead(fw.Run("test", fit=FIT, **options)) == lead(recording.run(**options))


def test_a_worker_with_no_sub_workers_has_an_empty_list_of_gaps(recording):
    with recording.run() as run:
        batch = run.map(answer, contracts(1))
        batch.merge()
    assert batch.successes[0].gaps == []


def test_workers_and_gates_are_freed_without_a_garbage_collection(recording):
    scopes = weakref.WeakSet()

    def watch(*_):
        scopes.add(fw.current())
        return {"answer": 1}

    gc.disable()
    try:
        with recording.run(limits=fw.Limits(concurrency=1)) as run:
            assert len(run.map(watch, contracts(20), gate=fw.Gate(lambda: bool(watch()))).merge()) == 20
            assert len(scopes) == 0
    finally:
        gc.enable()


def test_a_call_from_a_thread_with_no_context_nests_under_its_worker(recording):
    def work(worker):
        with ThreadPoolExecutor(1) as pool:
            pool.submit(pay, worker).result()
        return answer(worker)

    with recording.run() as run:
        run.map(work, contracts(3)).merge()
    workers = {span.context.span_id for span in recording.spans("fanout.role", "worker")}
    assert {span.parent.span_id for span in recording.spans("gen_ai.operation.name", "chat")} == workers


def test_no_answer_from_a_thread_is_lost_on_its_way_to_the_loop(recording):
    async def fan_out(run):
        return await asyncio.wait_for(run.amap(answer, contracts(1_000), gate=PASS_ALL), 30)

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)  # so that threads meet at every step
    try:
        with recording.run(limits=fw.Limits(concurrency=64)) as run:
            results = asyncio.run(fan_out(run)).merge()
    finally:
        sys.setswitchinterval(interval)
    assert results == {each.id: {"answer": each.id} for each in contracts(1_000)}
