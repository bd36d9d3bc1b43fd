import asyncio
import threading
from contextlib import suppress

import fanwatch_sdk as fw
import pytest

from tests.sdk.recording import PASS_ALL, answer, contract, contracts, on_threads, pay, rules


def judged(recording, dispatch, work, gate, **fields):
    """The one attempt of a run, after checking that the audit sees it as the SDK does."""
    with recording.run() as run:
        batch = dispatch(run, work, [contract("a", **fields)], gate=gate)
        assert bool(batch.merge()) != bool(run.disclose())
    [attempt] = batch.successes + batch.failures
    assert [worker.state for worker in recording.audit().workers] == [attempt.state]
    return attempt


@pytest.mark.parametrize("result", [{"answer": 1, "confidence": 0.99}, {"answer": 1, "title": None}, "sure", None])
def test_a_confident_return_with_a_missing_field_is_refused(recording, dispatch, result):
    attempt = judged(recording, dispatch, lambda worker: result, PASS_ALL, returns=["answer", "title"])
    assert attempt.state == "refused"
    assert "title" in attempt.reason


def test_an_empty_field_is_not_a_missing_one(recording, dispatch):
    assert judged(recording, dispatch, lambda worker: {"answer": []}, PASS_ALL).state == "merged"


def test_a_slice_that_covers_anothers_boundary_is_refused(recording, dispatch):
    def work(worker):
        worker.cover([*worker.contract.boundary, "s1.py", f"notes-{worker.contract.id}"])
        return answer(worker)

    with recording.run() as run:
        batch = dispatch(run, work, contracts(2), gate=PASS_ALL)
        assert list(batch.merge()) == ["s1"]
        assert run.disclose() == "Missing: s0 (refused)."
    assert "s1.py" in batch.failures[0].reason


@pytest.mark.parametrize(
    ("read", "state"), [({"answer": "a"}, "merged"), ({"answer": "b"}, "refused"), ({}, "refused")]
)
def test_a_separate_read_must_agree(recording, dispatch, read, state):
    assert judged(recording, dispatch, answer, fw.Gate(read=lambda contract: read)).state == state


def fail():
    raise RuntimeError("no route to the model")


@pytest.mark.parametrize(
    ("gate", "reason"),
    [
        (fw.Gate(fail), "no route"),
        (fw.Gate(lambda: True, read=lambda contract: fail()), "separate read"),
        (fw.Gate(lambda: "refuse"), "True, False or a Decision"),
        (fw.Gate(lambda: 0.2), "True, False or a Decision"),
        (fw.Gate(lambda: None), "True, False or a Decision"),
        (fw.Gate(lambda: fw.Decision(True, confidence=90)), "0 to 1"),
    ],
)
def test_a_judge_that_gives_no_clear_answer_has_not_passed(recording, dispatch, gate, reason):
    attempt = judged(recording, dispatch, answer, gate)
    assert attempt.state == "refused"
    assert reason in attempt.reason


def test_a_judge_that_hangs_has_not_passed(recording, dispatch):
    release = threading.Event()
    attempt = judged(recording, dispatch, answer, fw.Gate(lambda: release.wait(), timeout=0.02))
    release.set()
    assert (attempt.state, "no answer within" in attempt.reason) == ("refused", True)


def test_an_async_judge_that_ignores_its_timeout_has_not_passed(recording):
    async def stubborn():
        try:
            await asyncio.Event().wait()
        except asyncio.CancelledError:
            return True

    with recording.run() as run:
        batch = asyncio.run(run.amap(answer, [contract("a")], gate=fw.Gate(stubborn, timeout=0.02)))
        assert batch.missing == ["a"]
        run.disclose()


@pytest.mark.parametrize(
    ("votes", "state"),
    [
        ([True, True, False], "merged"),
        ([True, False], "refused"),
        ([True, True, None], "merged"),
        ([True, None, None], "refused"),
    ],
)
def test_voters_need_a_strict_majority(recording, dispatch, votes, state):
    gate = fw.Gate([lambda vote=vote: fail() if vote is None else vote for vote in votes])
    assert judged(recording, dispatch, answer, gate).state == state


def test_a_judge_gets_the_fields_it_names_and_pays_as_the_gate(recording, dispatch):
    def judge(read, contract, result):
        pay(fw.current(), tokens=7)
        with fw.current().tool_call("off_the_workers_list"):
            return fw.Decision((contract.id, result, read) == ("a", {"answer": "a"}, "source"), "matches", 0.9)

    assert judged(recording, dispatch, answer, fw.Gate(judge, read=lambda contract: "source")).state == "merged"
    audited = recording.audit()
    assert (audited.gate_spend.tokens, audited.workers[0].spend.tokens, rules(audited)) == (7, 0, set())
    assert [(vote.voter, vote.reason, vote.confidence) for vote in audited.workers[0].votes] == [
        ("judge", "matches", 0.9)
    ]


@pytest.mark.parametrize("judge", [(), lambda value: True, lambda read: True])
def test_a_gate_that_could_never_judge_is_refused_at_once(judge):
    with pytest.raises(TypeError):
        fw.Gate(judge)


def test_without_a_gate_a_run_is_not_verified(recording, dispatch):
    judged(recording, dispatch, answer, None)
    assert recording.audit().verdict == "unverified"


@pytest.mark.parametrize(("gate", "state"), [(None, "failed"), (PASS_ALL, "merged")])
def test_only_a_gate_can_vouch_for_a_worker_that_swallowed_its_last_calls_error(recording, gate, state):
    def work(worker):
        with suppress(OSError), worker.model_call("m"):
            raise OSError
        return {"answer": "Nothing found."}

    assert judged(recording, on_threads, work, gate).state == state


def test_only_what_passed_can_be_merged(recording):
    with recording.run() as run:
        batch = run.map(answer, contracts(2), gate=fw.Gate(lambda contract: contract.id == "s0"))
        with pytest.raises(fw.NotPassed, match="s1"):
            run.merge(batch.successes + batch.failures)
        assert run.missing == ["s0", "s1"]
        run.report("failure")


def test_a_refused_slice_is_retried_alone_and_told_why(recording, dispatch):
    def work(worker):
        return {"answer": worker.previous.reason if worker.previous else worker.contract.id}

    gate = fw.Gate(lambda result: fw.Decision(result["answer"] != "s1", "Try harder."))
    with recording.run() as run:
        merged = dispatch(run, work, contracts(3), gate=gate, retries=2).merge()
    assert [result["answer"] for result in merged.values()] == ["s0", "Try harder.", "s2"]
    assert (run.spend.workers, run.spend.retries, recording.audit().verdict) == (4, 1, "verified")


def test_votes_on_items_neither_pass_nor_refuse_the_worker(recording):
    skeptics = fw.Gate({name: lambda result: result > 0 for name in "xyz"})
    with recording.run() as run:
        batch = run.map(answer, [contract("a")], gate=PASS_ALL)
        votes = run.vote(skeptics, batch.successes[0], {"sound": 1, "unsound": -1})
        batch.merge()
    assert {subject: vote.passed for subject, vote in votes.items()} == {"sound": True, "unsound": False}
    audited = recording.audit()
    assert (audited.verdict, sum(vote.subject is not None for vote in audited.workers[0].votes)) == ("verified", 6)
