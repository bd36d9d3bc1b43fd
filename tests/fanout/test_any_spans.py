"""Whatever arrives, and in whatever order, the audit is one and it adds up."""

import random
import tempfile
from functools import cache
from pathlib import Path

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fanout.spend import total
from fanwatch.auditor import Auditor
from fanwatch.settings import Settings
from ingest.files import read_all
from ingest.protobuf import decode
from store import open_store
from tests.fanout.scenes import EPOCH, LIVE, Scene, default_judge
from tests.runs import CASES, Run, encode

CAPTURES = sorted((Path(__file__).parents[1] / "captures").glob("*/*.gz"))
_TAGS = {
    "run_id": ["r", "r", "s"],
    "role": ["lead", "worker", "worker", "gate", "merge", "boss"],
    "depth": [0, 1, 2],
    "worker_id": ["a", "b", "c", "lead"],
    "worker_parent_id": ["a", "b", "c"],
    "contract_id": ["x", "y"],
    "contract_tools": [["grep"], []],
    "contract_boundary": [["p", "q"]],
    "contract_optional": [True],
    "covered": [["p"]],
    "gate_answer": ["pass", "refuse", "?"],
    "gate_voter": ["v"],
    "merged": [True, False],
    "merge_workers": [["a", "x"], []],
    "plan": [["x", "z"]],
    "disclosed": [["x"]],
    "marker": ["start"],
    "outcome": ["success", "failure"],
    "on_error": ["fail"],
    "workers_count": [3],
    "cap_id": ["one", "two"],
    "cost_usd": [0.5],
    **{f"cap_{kind}": [0, 1] for kind in ("usd", "tokens", "turns", "tool_calls", "workers", "retries")},
    **{f"limit_{name}": [1] for name in ("concurrency", "width", "depth")},
}
_RESOURCES = [None] * 12 + [{"host.name": "other"}, {"fanout.run.id": "r"}, {"fanout.worker.id": "b"}]
_TEXTS = [None, None, "Check the prices", "Check the refunds", "Ninety dollars a seat"]


def jumble(seed):
    """Spans of any kind, with any tags, anywhere. No two calls are alike, and none is inside another."""
    rnd, scene = random.Random(seed), Scene(seed)
    tagging, parents = rnd.choice([0, 0.02, 0.08]), [scene]
    for number in range(rnd.randrange(1, 30)):
        parent, start = (
            rnd.choice([scene, *parents, *parents[-2:] * 3]),
            rnd.choice([0, 0, 0, 0, 50, 2000]) + rnd.randrange(20),
        )
        end, name, text = start + rnd.randrange(20), rnd.choice(["one", "two"]), rnd.choice(_TEXTS)
        more = {
            tag: rnd.choice(values)
            for tag, values in _TAGS.items()
            if rnd.random() < tagging * (1 + 3 * ("_id" in tag))
        }
        more |= {"error": rnd.choice([None] * 5 + ["down", "GraphInterrupt"]), "resource": rnd.choice(_RESOURCES)}
        more["attributes"] = {"gen_ai.conversation.id": rnd.choice([None, "chat"])}
        match rnd.choice(["call", "call", "agent", "tool", "step"]):
            case "call":
                more.pop("marker", None)
                finish = rnd.choice([None, "stop", "tool_calls", "refusal"])
                parent.call(start, end, (2**number, 1), reads=text, says=rnd.choice(_TEXTS), finish=finish, **more)
                continue
            case "agent":
                node = parent.agent(name, start, end, **more)
            case "tool":
                node = parent.tool(name, start, end, task=text, **more)
            case _:
                node = parent.span(name, start, rnd.choice([end] * 9 + [None]), **more)
        parents.append(node)
        if (oddity := rnd.random()) < 0.1:
            node.lost()
        elif oddity < 0.15:
            node.remote()
        elif oddity < 0.2:
            rnd.choice(parents[1:]).proto.parent_span_id = node.proto.span_id
    return scene


def check_adds_up(scene, stalled):
    runs = scene.runs(stalled)
    pairs = (pair for node in scene.nodes for pair in node.proto.attributes)
    billed = sum(pair.value.int_value for pair in pairs if pair.key == "gen_ai.usage.input_tokens")
    assert sum(run.spend.input_tokens for run in runs) == billed
    assert len({run.run_id for run in runs}) == len(runs)
    for run in runs:
        assert run.verdict != "audit_error"
        assert total([run.lead_spend, run.gate_spend, *(worker.spend for worker in run.workers)]) == run.spend
        ids = [worker.id for worker in run.workers]
        assert sorted(set(ids)) == sorted(ids) == sorted(worker for piece in run.slices for worker in piece.workers)
        assert {worker for finding in run.findings for worker in finding.workers} <= set(ids)


@pytest.mark.parametrize("stalled", [None, LIVE])
def test_any_spans_are_audited_and_every_token_is_counted_once(stalled):
    for seed in range(300):
        if (scene := jumble(seed)).nodes:
            check_adds_up(scene, stalled)


@cache
def capture(path):
    return read_all([path]).spans


def built(case, seed):
    run = Run(random.Random(f"{case}{seed}"), EPOCH)
    CASES[case](run)
    return decode([encode(run.spans)]).spans


_SEEDS = st.integers(0, 10**6)
_SOURCES = {
    "built": st.builds(built, st.sampled_from(list(CASES)), _SEEDS),
    "captured": st.sampled_from(CAPTURES).map(capture),
    "jumbled": _SEEDS.map(lambda seed: jumble(seed).frame()).filter(len),
}


def disordered(spans, seed):
    resent = spans.sample(fraction=0.4, with_replacement=True, seed=seed)
    return pl.concat([spans, resent]).sample(fraction=1, shuffle=True, seed=seed)


def by_id(spans):
    return {run.run_id: run for run in default_judge().audit(spans, LIVE).runs}


@pytest.mark.parametrize("source", _SOURCES)
@settings(max_examples=60, deadline=None, derandomize=True)
@given(data=st.data(), seed=_SEEDS)
def test_order_and_repetition_change_no_audit(source, data, seed):
    spans = data.draw(_SOURCES[source])
    assert by_id(disordered(spans, seed)) == by_id(spans)


def stored_in_batches(spans, batches):
    with tempfile.TemporaryDirectory() as folder, open_store(Path(folder) / "store.duckdb") as store:
        with Auditor(store, Settings()) as auditor:
            for batch in spans.iter_slices(len(spans) // batches + 1):
                store.spans.append(batch)
                auditor.catch_up()
        return store.runs.get_many(store.engine.query("SELECT run_id FROM runs")["run_id"].to_list())


@pytest.mark.parametrize("source", _SOURCES)
@settings(max_examples=4, deadline=None, derandomize=True)
@given(data=st.data(), seed=_SEEDS, batches=st.integers(3, 6))
def test_batching_changes_no_audit(source, data, seed, batches):
    spans = pl.concat(data.draw(st.lists(_SOURCES[source], min_size=6, max_size=12)))
    assert stored_in_batches(disordered(spans, seed), batches) == by_id(spans)
