"""A team's own attributes, read as tags under the mapping that the manual shows."""

import re
from pathlib import Path

import pytest
from pydantic import ValidationError

from fanwatch.config import load_settings
from fanwatch.settings import Settings
from tests.fanout.scenes import LIVE, said, states

MANUAL = Path(__file__).parents[3] / "docs/audit.md"


@pytest.fixture(scope="module")
def mapped(tmp_path_factory):
    file = tmp_path_factory.mktemp("settings") / "fanwatch.toml"
    file.write_text(re.search(r"```toml\n(\[mapping.*?)```", MANUAL.read_text(), re.DOTALL)[1])
    return load_settings(file)


def workflow(scene, place, name, parent, depth, result=None, **more):
    """A trace of its own. `place` is where its identity is written."""
    own = {"root-workflow-id": "wf-1", "workflow-id": name, "parent-workflow-id": parent, "fanout-depth": str(depth)}
    review = {"review.result": result, "review.kept": result and result != "RED"}
    resource = {"service.name": "flows", **own} if place == "resource" else None
    inner = own if place == "every span" else {}
    top = scene.span(
        "RunWorkflow", 10 * depth, 100 - 10 * depth, review | ({} if resource else own), resource=resource, **more
    )
    top.span("RunActivity", 10 * depth, 10 * depth + 5, inner).call(10 * depth, attributes=inner)


@pytest.mark.parametrize("place", ["top span", "every span", "resource"])
def test_child_workflows_in_their_own_traces_make_one_run(scene, mapped, place):
    workflow(scene, place, "wf-1", None, 0)
    workflow(scene, place, "a", "wf-1", 1, "green")
    workflow(scene, place, "a1", "a", 2, "Green")
    assert said(scene.run(LIVE, mapped)) == "verified"
    workflow(scene, place, "a2", "a", 2, "RED")
    workflow(scene, place, "b", "wf-1", 1, error="timed out")
    run = scene.run(LIVE, mapped)
    assert (run.run_id, said(run), len(run.trace_ids)) == ("wf-1", "hidden_gap hidden_failure hidden_refusal", 5)
    assert [(w.id, w.parent_id, w.depth, w.state, w.spend.turns) for w in run.workers] == [
        ("a", None, 1, "merged", 1),
        ("a1", "a", 2, "merged", 1),
        ("a2", "a", 2, "refused", 1),
        ("b", None, 1, "failed", 1),
    ]
    assert run.lead_spend.turns == 1
    for second in (3, 8, 27, 85, 95):
        assert {run.verdict for run in scene.runs(settings=mapped, until=second)} == {"running"}
    assert {run.verdict for run in scene.runs()} == {"single", "failed"}


def test_a_real_tag_wins_and_an_unmapped_value_is_read_as_it_is(scene, lead, mapped):
    lead.span("w", 1, 2, {"workflow-id": "own", "review.result": "red"}, worker_id="a", gate_answer="pass", merged=True)
    lead.span("w", 1, 2, {"workflow-id": "b", "review.result": "approved", "review.kept": 1})
    lead.span("w", 1, 2, {"workflow-id": "c", "review.result": "amber", "review.kept": 1})
    run = scene.run(LIVE, mapped)
    assert (states(run), said(run)) == (dict.fromkeys("abc", "merged"), "unverified bad_tag unverified_merge")


def test_of_two_attributes_for_one_tag_the_first_listed_wins(scene):
    scene.lead(attributes={"job": "j", "batch": "b"})
    scene.lead(1, attributes={"job": "j"})
    settings = Settings(mapping={"attributes": {"batch": "fanout.run.id", "job": "run.id"}})
    assert [run.run_id for run in scene.runs(settings=settings)] == ["b", "j"]


@pytest.mark.parametrize(
    ("mapping", "message"),
    [
        ({"attributes": {"wid": "worker_id"}}, "did you mean 'fanout.worker.id'"),
        ({"values": {"gate.answer": {"green": "go"}}}, "write pass or refuse or retry"),
    ],
)
def test_a_wrong_mapping_is_refused_with_its_cure(mapping, message):
    with pytest.raises(ValidationError, match=message):
        Settings(mapping=mapping)
