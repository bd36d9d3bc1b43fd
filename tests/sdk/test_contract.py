import dataclasses
from pathlib import Path
from typing import NotRequired, TypedDict

import fanwatch_sdk as fw
import pydantic
import pytest

from tests.sdk.recording import FIT, PASS_ALL, answer, contract, pay, rules


@pytest.mark.parametrize("question", ["independent", "discovered", "exceeds_window", "provable"])
def test_a_task_that_should_stay_single_is_refused(recording, question):
    started = []
    with recording.run(fit=dataclasses.replace(FIT, **{question: False}), plan=[contract("a")]) as run:
        with pytest.raises(fw.KeepOneAgent, match=f"Keep one agent.*{question}=False"):
            run.map(started.append, [contract("a")])
        pay(run)
    assert not started
    assert (recording.audit().verdict, rules(recording.audit())) == ("single", set())


def test_a_fit_answer_must_be_a_boolean():
    with pytest.raises(TypeError, match="provable"):
        dataclasses.replace(FIT, provable="no")


@dataclasses.dataclass
class AsDataclass:
    claim: str
    note: str | None = None


class AsModel(pydantic.BaseModel):
    claim: str
    note: str | None = None


class AsTypedDict(TypedDict):
    claim: str
    note: NotRequired[str]


@pytest.mark.parametrize("shape", [AsDataclass, AsModel, AsTypedDict])
def test_return_fields_come_from_a_class(recording, shape):
    assert contract("a", returns=shape).returns == ("claim",)
    with recording.run(limits=fw.Limits(result_bytes=100)) as run:
        assert run.map(lambda worker: shape(claim="x"), [contract("a", returns=shape)]).merge() == {
            "a": shape(claim="x")
        }


def test_a_contract_is_frozen_and_keeps_no_list_of_the_callers():
    tools = ["grep"]
    frozen = contract("a", tools=tools, boundary=[Path("a.py")], returns="answer")
    tools.append("shell")
    assert (frozen.tools, frozen.boundary, frozen.returns) == (("grep",), ("a.py",), ("answer",))
    with pytest.raises(dataclasses.FrozenInstanceError):
        frozen.tools = ("shell",)


@pytest.mark.parametrize(
    ("id", "fields", "cause"), [(" ", {}, "id"), ("a", {"returns": []}, "one field"), ("a", {"returns": int}, "int")]
)
def test_a_malformed_contract_names_its_fault(id, fields, cause):
    with pytest.raises(fw.ContractError, match=cause):
        contract(id, **fields)


@pytest.mark.parametrize(
    "wider", [{"tools": ["grep", "shell"]}, {"boundary": ["a.py", "b.py"]}, {"returns": ["other"]}, {"optional": True}]
)
def test_a_replacement_cannot_widen(recording, wider):
    with recording.run() as run:
        run.map(lambda worker: {}, [contract("a")])
        with pytest.raises(fw.ContractError):
            run.map(answer, [contract("a", **wider)])
        run.map(answer, [contract("a").narrow(tools=[])], gate=PASS_ALL).merge()
    assert (run.spend.workers, run.spend.retries) == (2, 1)
    assert recording.audit().verdict == "verified"


def test_what_a_replacement_narrows_away_is_still_owed(recording):
    whole = contract("a", boundary=["x", "y"])
    with pytest.raises(fw.UndisclosedGap, match=r"y \(uncovered\)"), recording.run() as run:
        run.map(lambda worker: {}, [whole])
        run.map(answer, [whole.narrow(boundary=["x"])]).merge()


@pytest.mark.parametrize(
    ("fields", "is_allowed"),
    [
        ({"boundary": ["src/auth"]}, True),
        ({"boundary": ["src/auth/login.py"], "tools": []}, True),
        ({"boundary": ["src/authors.py"]}, False),
        ({"boundary": ["src/auth/../billing.py"]}, False),
        ({"boundary": ["src/auth"], "tools": ["shell"]}, False),
    ],
)
def test_a_sub_worker_may_narrow_and_never_widen(recording, fields, is_allowed):
    def parent(worker):
        return {"answer": worker.map(answer, [contract("child", **fields)]).merge()}

    with recording.run() as run:
        batch = run.map(parent, [contract("parent", boundary=["src/auth"])])
        run.report("partial")
    assert [type(failure.error) for failure in batch.failures] == ([] if is_allowed else [fw.ContractError])
    assert run.spend.workers == 1 + is_allowed


@pytest.mark.parametrize("second", [contract("a", boundary=["other"]), contract("b", boundary=["a.py"])])
def test_contracts_that_clash_start_nothing(recording, second):
    with recording.run() as run, pytest.raises(fw.ContractError, match="'a'"):
        run.map(answer, [contract("a"), second])
    assert (run.spend.workers, run.outcome) == (0, "success")


def test_a_slice_that_passed_is_not_run_again(recording):
    with recording.run() as run:
        run.map(answer, [contract("a")]).merge()
        with pytest.raises(fw.ContractError, match="has passed"):
            run.map(answer, [contract("a")])


def test_a_tool_off_the_allowlist_does_not_run_and_the_worker_goes_on(recording):
    ran = []

    def work(worker):
        for tool in ["shell", "grep"]:
            try:
                with worker.tool_call(tool):
                    ran.append(tool)
            except fw.ToolRefused as refusal:
                told = str(refusal)
        return {"answer": told}

    with recording.run() as run:
        told = run.map(work, [contract("a")], gate=PASS_ALL).merge()["a"]["answer"]
    assert ran == ["grep"]
    assert told == "The tool 'shell' is not allowed for this task. Allowed tools: grep."
    [worker] = recording.spans("fanout.role", "worker")
    assert [event.name for event in worker.events] == ["fanout.refused"]
    audited = recording.audit()
    assert (audited.verdict, rules(audited), audited.spend.tool_calls) == ("verified", set(), 1)
