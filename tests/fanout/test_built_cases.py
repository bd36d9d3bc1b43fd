"""The runs of `tests.runs`, whose right audit is known by construction."""

import random
from decimal import Decimal

import pytest

from fanout.spend import total
from ingest.protobuf import decode
from tests.fanout.scenes import EPOCH, LIVE, default_judge
from tests.runs import CASES, Run, encode


def built(case, seed):
    run = Run(random.Random(f"{case}{seed}"), EPOCH)
    return CASES[case](run), run.spans


def audited(spans):
    [run] = default_judge().audit(decode([encode(spans)]).spans, LIVE).runs
    return run


def spent(spend):
    return {"input_tokens": spend.input_tokens, "output_tokens": spend.output_tokens, "usd": spend.usd}


def exactly(ledger):
    return ledger | {"usd": Decimal(f"{ledger['usd']:.6f}")}


@pytest.mark.parametrize("case", CASES)
def test_the_audit_agrees_with_the_ledger(case):
    for seed in range(5):
        expected, spans = built(case, seed)
        run = audited(spans)
        assert (run.run_id, run.verdict) == (expected["run_id"], expected["verdict"])
        assert sorted({finding.rule for finding in run.findings}) == expected["rules"]
        assert run.missing_slices == expected["missing_slices"]
        assert spent(run.spend) == exactly(expected["spend"])
        assert {
            w.name if w.inferred else w.id: {"state": w.state, "depth": w.depth, **spent(w.spend)} for w in run.workers
        } == {name: exactly(worker) for name, worker in expected["workers"].items()}
        assert total([run.lead_spend, run.gate_spend, *(worker.spend for worker in run.workers)]) == run.spend
        assert all(finding.message.endswith(".") and finding.spans for finding in run.findings)


@pytest.mark.parametrize("case", CASES)
def test_until_its_lead_arrives_a_run_is_running_and_is_not_accused(case):
    expected, spans = built(case, 0)
    runs = default_judge().audit(decode([encode(spans[:-1])]).spans, LIVE).runs
    assert {(run.verdict, run.outcome) for run in runs} == {("running", None)}
    assert "critical" not in {finding.severity for run in runs for finding in run.findings}
    assert spent(total(run.spend for run in runs)) == exactly(expected["spend"])
