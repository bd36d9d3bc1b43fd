import subprocess
import sys
from decimal import Decimal

import fanwatch_sdk as fw
import pytest

from tests.sdk.recording import FIT, PASS_ALL, answer, contract, pay, rules

FORKS = """
import os, fanwatch_sdk as fw
with fw.Run("t", fit=fw.Fit(independent=True, discovered=True, exceeds_window=True, provable=True)) as run:
    if os.fork() == 0:
        try:
            with run.model_call("m"):
                print("paid", flush=True)
        except fw.FreshCounter:
            print("refused", flush=True)
        os._exit(0)
    os.wait()
"""


def delegating(recording, child, share, *, own_trace=False, settles=1):
    """Work that hands `child` nothing but the carrier's text, as another process would get it."""

    def work(worker):
        allotment = worker.allot(share)
        with fw.join(allotment.carrier, own_trace=own_trace, tracer_provider=recording.provider) as remote:
            child(remote)
        for _ in range(settles):
            allotment.settle(remote.receipt)
        return answer(worker)

    return work


def spend_it_all(scope):
    with pytest.raises(fw.CapReached):
        while True:
            pay(scope, usd=0.1)


@pytest.mark.parametrize("own_trace", [False, True])
def test_a_joined_worker_is_the_same_worker_on_the_same_cap(recording, own_trace):
    work = delegating(recording, spend_it_all, fw.Cap(usd=0.3), own_trace=own_trace, settles=2)
    with recording.run(cap=fw.Cap(usd=1)) as run:
        batch = run.map(work, [contract("a")], gate=PASS_ALL)
        batch.merge()
        spend_it_all(run)
    audited = recording.audit()
    assert (audited.verdict, rules(audited), len(audited.trace_ids)) == ("verified", set(), 1 + own_trace)
    assert [worker.spend.usd for worker in audited.workers] == [batch.successes[0].spend.usd] == [Decimal("0.3")]
    assert run.spend.usd == audited.spend.usd == 1


@pytest.mark.parametrize(("settles", "left"), [(1, 9), (0, 4)])
def test_an_allotment_stays_drawn_until_its_receipt_comes(recording, settles, left):
    work = delegating(recording, lambda remote: pay(remote, usd=0.1), fw.Cap(usd=0.6), settles=settles)
    with recording.run(cap=fw.Cap(usd=1)) as run:
        run.map(work, [contract("a")]).merge()
        spend_it_all(run)
    assert run.own_spend.turns == left


@pytest.mark.parametrize(("share", "error"), [(fw.Cap(usd=2), fw.CapReached), (fw.Cap(tokens=5), ValueError)])
def test_an_allotment_can_be_neither_larger_than_the_cap_nor_unbounded(recording, share, error):
    with recording.run(cap=fw.Cap(usd=1)) as run:
        [failure] = run.map(delegating(recording, pay, share), [contract("a")]).failures
        run.disclose()
    assert (type(failure.error), run.spend.turns) == (error, 0)


def test_a_joined_worker_keeps_the_contract_and_the_limits(recording):
    def child(remote):
        with pytest.raises(fw.ToolRefused):
            remote.check_tool("shell")
        with pytest.raises(fw.LimitExceeded):
            remote.map(answer, [remote.contract])
        with pytest.raises(fw.FreshCounter), fw.Run("own", fit=FIT):
            pass

    with recording.run(limits=fw.Limits(depth=1)) as run:
        assert run.map(delegating(recording, child, None), [contract("a")]).merge()


def test_a_joined_worker_can_be_watched_while_it_is_live(recording):
    def child(remote):
        pay(remote)
        seen.append(recording.audit(stalled=set()))

    seen = []
    with recording.run() as run:
        run.map(delegating(recording, child, None, own_trace=True), [contract("a")]).merge()
    assert [(worker.label, worker.spend.tokens) for worker in seen[0].workers] == [("a", 100)]


def test_gaps_in_another_process_reach_the_lead(recording):
    def child(remote):
        remote.cover(["x"])
        remote.map(lambda worker: {}, [contract("part", boundary=["x"])])

    work = delegating(recording, child, fw.Cap(workers=1), own_trace=True)
    with recording.run(cap=fw.Cap(workers=2)) as run:
        run.map(work, [contract("a", boundary=["x", "y"])], gate=PASS_ALL).merge()
        assert (run.missing, run.uncovered, run.spend.workers) == (["part"], ["y"], 2)
        run.report("success", despite_gaps=True)
    assert rules(recording.audit()) == {"hidden_refusal", "coverage_gap"}


@pytest.mark.parametrize("text", ["", "[]", '{"carrier":2}', '{"receipt":1}'])
def test_text_that_is_no_carrier_is_refused(text):
    with pytest.raises(ValueError, match="not a carrier"):
        fw.join(text)


def test_a_forked_process_cannot_spend_from_its_copy_of_the_counter():
    assert subprocess.run([sys.executable, "-c", FORKS], capture_output=True, text=True).stdout == "refused\n"
