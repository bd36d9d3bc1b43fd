"""Real frameworks' exports, audited against the ledger of the model server that they ran against."""

import json
import random
from functools import cache
from pathlib import Path

import polars as pl
import pytest

from fanout.report import Outcome, Severity, State, Verdict
from fanwatch.judge import Judge
from fanwatch.settings import Settings
from ingest.files import read_all
from ingest.scrub import scrub
from ingest.settings import IngestSettings

HERE = Path(__file__).parent
TRUTHS = {
    path.relative_to(HERE).as_posix().removesuffix(".truth.json"): json.loads(path.read_text())
    for path in sorted(HERE.glob("*/*.truth.json"))
}
FRAMEWORKS = sorted({name.split("/")[0] for name in TRUTHS})


@pytest.fixture(scope="module")
def judge():
    return Judge(Settings())


@cache
def spans_of(name):
    batch = read_all(HERE.glob(f"{name}.*.gz"))
    assert not batch.problems
    return batch.spans


def captures_of(framework):
    return [name for name in TRUTHS if name.startswith(f"{framework}/")]


def accusations(runs):
    return [finding.message for run in runs for finding in run.findings if finding.severity is Severity.CRITICAL]


def expected(truth):
    facts = truth["total"] | {
        "runs": truth.get("runs", 1),
        "paused": truth.get("paused", False),
        "verdict": truth.get("verdict", "hidden_gap" if truth["missing_workers"] else "unverified"),
        "missing_slices": truth["missing_workers"],
        "workers": sorted((w["depth"], w["failed"], w["input_tokens"], w["output_tokens"]) for w in truth["workers"]),
    }
    limits = truth["not_in_spans"] + truth.get("not_detected", [])
    return {key: value for key, value in facts.items() if key not in limits}


def is_innocent(truth):
    return expected(truth).get("missing_slices") == 0


def innocent_captures(framework):
    return [spans_of(name) for name in captures_of(framework) if is_innocent(TRUTHS[name])]


def observed(runs):
    fan_outs = [run for run in runs if run.verdict is not Verdict.SINGLE]
    return {
        "runs": len(runs),
        "paused": any(run.outcome is Outcome.PAUSED for run in runs),
        "verdict": " and ".join(sorted({run.verdict for run in fan_outs or runs})),
        "missing_slices": sum(run.missing_slices for run in runs),
        "input_tokens": sum(run.spend.input_tokens for run in runs),
        "output_tokens": sum(run.spend.output_tokens for run in runs),
        "cache_read_tokens": sum(run.spend.cache_read_tokens for run in runs),
        "workers": sorted(
            (w.depth, w.state in (State.FAILED, State.REFUSED), w.spend.input_tokens, w.spend.output_tokens)
            for run in runs
            for w in run.workers
        ),
    }


@pytest.mark.parametrize("name", TRUTHS)
def test_the_audit_agrees_with_the_ledger(judge, name):
    truth = TRUTHS[name]
    runs = judge.audit(spans_of(name), None).runs
    want, got = expected(truth), observed(runs)
    assert {key: got[key] for key in want} == want, truth["story"]
    assert not (is_innocent(truth) and accusations(runs))


@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_order_and_repetition_change_nothing(judge, framework):
    spans = pl.concat(map(spans_of, captures_of(framework)))
    resent = pl.concat([spans, spans.sample(fraction=0.3, seed=1)]).sample(fraction=1, shuffle=True, seed=2)
    once, again = ({run.run_id: run for run in judge.audit(each, None).runs} for each in (spans, resent))
    assert again == once


@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_an_innocent_run_is_not_accused_while_it_is_still_at_work(judge, framework):
    captures = [spans.sort("end_ns") for spans in innocent_captures(framework)]
    chance = random.Random(framework)
    for _ in range(5):
        so_far = pl.concat(spans.head(chance.randrange(1, spans.height)) for spans in captures)
        assert not accusations(judge.audit(so_far, stalled=set()).runs)


@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_an_innocent_run_is_not_accused_without_its_content(judge, framework):
    spans = scrub(pl.concat(innocent_captures(framework)), IngestSettings(keep_content=False))
    assert not accusations(judge.audit(spans, None).runs)
