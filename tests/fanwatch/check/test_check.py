"""`fanwatch check`, as CI runs it."""

import json
import random
import subprocess
import sys
from xml.etree import ElementTree

import pytest
from typer.testing import CliRunner

from fanwatch.api.models import RunDetail
from fanwatch.check import heap
from fanwatch.cli import app
from fanwatch.errors import UserError
from fanwatch.judge import Judge
from fanwatch.settings import Settings
from ingest.files import read_all
from tests.runs import CASES, Run, encode
from tests.servers import build_run


@pytest.fixture
def write(tmp_path):
    """Writes spans to a new file."""

    def write(spans, service="review-bot"):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.pb"
        path.write_bytes(encode(spans, service))
        return path

    return write


@pytest.fixture
def check(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda *arguments: CliRunner().invoke(app, ["check", *map(str, arguments)], catch_exceptions=False)


def spans_of(*cases):
    return [span for case in cases for span in build_run(case)[0]]


def test_the_report_says_what_is_missing_and_ends_with_the_answer(fanwatch):
    spans, gap = build_run("refused_and_hidden")
    done = fanwatch("check", "-", input=encode(spans + spans_of("clean")))
    assert (done.returncode, done.stderr) == (1, "")
    assert f"FAIL  hidden_gap  {gap['run_id']}" in done.stdout
    assert "critical  hidden_refusal: " in done.stdout
    assert done.stdout.endswith("Failed. 1 of 2 runs: hidden_gap.\n")


@pytest.mark.parametrize(
    ("case", "fail_on", "status"),
    [
        ("clean", [], 0),
        ("clean", ["warning,partial", "incomplete"], 0),
        ("refused_and_hidden", [], 1),
        ("refused_and_hidden", ["none"], 0),
        ("refused_and_hidden", ["error"], 1),
        ("refused_and_hidden", ["unread_worker"], 0),
        ("refused_and_disclosed", [], 0),
        ("refused_and_disclosed", ["hidden_gap, Partial"], 1),
        ("spending_on_past_the_cap", [], 0),
        ("spending_on_past_the_cap", ["critical"], 0),
        ("spending_on_past_the_cap", ["hidden_gap", "cap_exceeded"], 1),
        ("merged_on_its_own_word", ["error"], 0),
        ("merged_on_its_own_word", ["warning"], 1),
    ],
)
def test_fail_on(check, write, case, fail_on, status):
    options = [word for name in fail_on for word in ("--fail-on", name)]
    assert check(write(spans_of(case)), *options).exit_code == status


def test_an_unknown_name_or_amount_is_refused(check, write):
    file = write(spans_of("clean"))
    with pytest.raises(UserError, match="hiden_gap"):
        check(file, "--fail-on", "hiden_gap")
    assert [check(file, "--max-cost", amount).exit_code for amount in ("-1", "nan", "inf", "much")] == [2] * 4


def test_the_cost_limit_counts_every_fan_out_against_the_verified_ones(check, write):
    built = [build_run(case) for case in ("clean", "clean", "lead_fails_openly")]
    file = write([span for spans, _ in built for span in spans])
    each = sum(expected["spend"]["usd"] for _, expected in built) / 2
    assert check(file, "--max-cost", each + 1e-6).exit_code == 0
    over = check(file, "--max-cost", each - 1e-6)
    assert over.exit_code == 1 and "above the limit" in over.stdout


def test_a_cost_limit_that_cannot_be_checked_fails(check, write):
    none_verified = check(write(spans_of("lead_fails_openly")), "--max-cost", 100, "--json")
    assert none_verified.exit_code == 1 and "No run is verified" in none_verified.stderr
    run = Run(random.Random(1), 10**18)
    run.span(run.root, "chat", 0, 1, {"gen_ai.operation.name": "chat", "gen_ai.usage.input_tokens": 5})
    CASES["clean"](run)
    unpriced = check(write(run.spans), "--max-cost", 100)
    assert unpriced.exit_code == 1 and "cannot be checked" in unpriced.stdout


def test_the_config_applies(check, write, tmp_path):
    file = write(spans_of("refused_then_replaced"))
    (tmp_path / "ci.toml").write_text("cap.tokens = 10")
    assert check(file, "--fail-on", "cap_exceeded").exit_code == 0
    assert check(file, "--fail-on", "cap_exceeded", "--config", "ci.toml").exit_code == 1


def test_input_that_is_unusable_or_holds_no_run_never_passes(check, write, tmp_path):
    plain = Run(random.Random(1), 10**18)
    plain.spans.clear()
    plain.span(b"", "GET /", 0, 1, {})
    good, no_run = write(spans_of("clean")), write(plain.spans)
    (tmp_path / "empty.json").write_text("")
    (tmp_path / "cut.pb").write_bytes(good.read_bytes()[:-9])
    (tmp_path / "folder").mkdir()
    assert "holds no run" in check(no_run).stderr
    for bad in (no_run, "empty.json", "cut.pb", "folder", "absent.json"):
        done = check(bad, "--fail-on", "none", "--junit", "out/junit.xml")
        assert done.exit_code == 2 and "Passed" not in done.stdout
        assert int(ElementTree.parse(tmp_path / "out/junit.xml").getroot().get("errors")) >= 1
    assert json.loads(check(no_run, "--json").stdout) == {"runs": []}
    partly = check(good, "absent.json", "--json")
    assert partly.exit_code == 2 and "absent.json" in partly.stderr and len(json.loads(partly.stdout)["runs"]) == 1


def test_span_text_stays_text_in_the_terminal_and_in_junit(check, write, tmp_path):
    hostile = "::error::\x1b[2J\x00\uffff]]><x a='&'>\r\n##[error] ###vso[task.complete]"
    run = Run(random.Random(2), 10**18)
    run.lead |= {"fanout.run.id": hostile, "fanout.task": hostile}
    run.worker(slice_id=hostile, gate="refuse", merged=False)
    run.end("hidden_gap")
    done = check(write(run.spans + spans_of("clean"), hostile), "--junit", "junit.xml", "--max-cost", 100)
    assert not any(part in done.stdout for part in ("\x1b", "\x00", "\r", "##[", "##vso["))
    assert not any(line.lstrip().startswith("::") for line in done.stdout.splitlines())
    suite = ElementTree.parse(tmp_path / "junit.xml").find("testsuite")
    assert [suite.get(name) for name in ("tests", "failures", "errors")] == ["3", "1", "0"]
    assert "]]><x a='&'>" in suite.find("testcase/failure").text


@pytest.mark.parametrize("seed", range(3))
def test_batches_give_the_audit_of_the_whole(check, write, monkeypatch, seed):
    rnd = random.Random(seed)
    spans = [span for case in rnd.sample(list(CASES), 8) for span in build_run(case, seed=rnd.random())[0]]
    for age in range(1, 5):
        spans += build_run("workers_in_their_own_traces", seed=rnd.random())[0]
        spans += build_run("refused_and_hidden", seed=rnd.random(), run_id="nightly", age=age * 1000)[0]
    spans += rnd.sample(spans, 30)
    rnd.shuffle(spans)
    files = [write(spans[part::5]) for part in range(5)]
    whole = Judge(Settings()).audit(read_all(files).spans, None).runs
    monkeypatch.setattr(heap, "BATCH_SPANS", 60)
    monkeypatch.setattr(heap, "PAGE_BYTES", 100_000)
    listed = json.loads(check(*files, "--json").stdout)["runs"]
    assert len(listed) == len(whole) == 16
    assert {run["run_id"]: run for run in listed} == {
        run.run_id: RunDetail.of(run).model_dump(mode="json") for run in whole
    }


def test_it_loads_neither_the_store_nor_the_server(write, tmp_path):
    command = [sys.executable, "-X", "importtime", "-m", "fanwatch", "check", "--json", write(spans_of("clean"))]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "polars" in imported and not imported & {"duckdb", "store", "fastapi", "dash", "apprise", "grpc"}
