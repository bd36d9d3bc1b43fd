import re
import subprocess
import sys
from pathlib import Path

import pytest

from ingest.files import read_all
from tests.sdk.recording import audit, rules
from tests.servers import environment

ROOT = Path(__file__).parents[2]
SAMPLES = ROOT / "sample_traces"

# Between them, these two tables run every example with and without its bug.
GENERATED = {
    "clean-run.json": ("verified", set()),
    "missed-file.json": ("hidden_gap", {"coverage_gap"}),
    "hidden-refusal.json": ("hidden_gap", {"hidden_refusal"}),
    "broken-cap.json": ("partial", {"cap_exceeded"}),
    "disclosed-gaps.json": ("partial", set()),
    "unread-workers.json": ("hidden_gap", {"unread_worker", "unverified_merge"}),
    "child-workflows.json": ("hidden_gap", {"hidden_failure", "hidden_refusal", "limit_exceeded"}),
}
OTHERS = {
    "research.py": ("partial", set()),
    "specialists.py": ("partial", {"limit_exceeded"}),
    "with_pydantic_ai.py": ("verified", set()),
    "with_pydantic_ai.py --bug": ("hidden_gap", {"hidden_refusal"}),
}


def run_example(name, *arguments):
    command = [sys.executable, ROOT / "examples" / name, *arguments]
    done = subprocess.run(command, env=environment(), capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def audit_of(path):
    read = read_all([path])
    assert not read.problems
    [run] = audit(read.spans)
    return run


@pytest.mark.parametrize("command", OTHERS)
def test_an_example_gets_its_verdict_and_the_spend_that_it_printed(tmp_path, command):
    printed = run_example(*command.split(), "--out", tmp_path / "spans.jsonl")
    run = audit_of(tmp_path / "spans.jsonl")
    assert (run.verdict, rules(run)) == OTHERS[command]
    assert re.search(rf"Reported {run.outcome}, for .*\${run.spend.usd:.2f}", printed)


def test_the_examples_generate_the_samples(tmp_path):
    run_example("make_samples.py", tmp_path)
    for folder in (tmp_path, SAMPLES):
        runs = {path.name: audit_of(path) for path in folder.glob("*.json")}
        assert {name: (run.verdict, rules(run)) for name, run in runs.items()} == GENERATED
    assert not any(str(ROOT) in path.read_text() for path in tmp_path.iterdir())


def test_the_samples_readme_gives_each_files_verdict():
    listed = re.findall(r"^\| `(\S+)` \|(?: `.*?\.py.*?` \|)? `(\w+)` \|", (SAMPLES / "README.md").read_text(), re.M)
    assert dict(listed) == {path.name: audit_of(path).verdict for path in SAMPLES.iterdir() if path.suffix != ".md"}
