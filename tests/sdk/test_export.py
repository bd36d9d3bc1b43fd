"""The documents' snippets as whole programs: with a real server, with it down, and without the extra."""

import re
import socket
import subprocess
import sys
from collections import Counter
from pathlib import Path

import fanwatch_sdk as fw

from tests.servers import environment

ROOT = Path(__file__).parents[2]
FIRST_RUN, SETUP = re.findall(r"```python\n(.*?)```", (ROOT / "sdk/README.md").read_text(), re.S)
MANUAL = (ROOT / "docs/sdk.md").read_text()
PRINTED = "{'auth.py': {'lines': 2}, 'billing.py': {'lines': 1}} \n"

ONLY_THE_API = """
import sys
sys.modules.update(dict.fromkeys(["opentelemetry.sdk", "opentelemetry.exporter", "genai_prices", "pydantic", "fanout"]))
"""


def python(program, **variables):
    done = subprocess.run([sys.executable, "-c", program], env=environment(variables), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_snippets_reach_a_real_server(server):
    manual = "\n".join(re.findall(r"```python\n(.*?)```", MANUAL, re.S))
    for program in (SETUP + FIRST_RUN, manual):
        assert python(program, OTEL_EXPORTER_OTLP_ENDPOINT=server.url) == PRINTED
    server.wait_until_audited()
    runs = server.get("/api/v1/runs", service="review-bot")["runs"]
    assert Counter(run["verdict"] for run in runs) == {"verified": 4, "partial": 1}


def test_setup_takes_an_endpoint_and_a_token_and_may_be_called_twice(start_server):
    token = "ingest-token-for-this-test"
    server = start_server(env={"FANWATCH_INGEST_TOKEN": token})
    setup = f"from fanwatch_sdk import otlp; otlp.setup('bot', endpoint='{server.url}/', token='{token}')\n"
    python(setup * 2 + FIRST_RUN)
    server.wait_until_audited()
    assert [run["verdict"] for run in server.get("/api/v1/runs", service="bot")["runs"]] == ["verified"]


def test_with_the_server_down_the_program_does_the_same():
    with socket.socket() as ours_and_not_listening:
        ours_and_not_listening.bind(("127.0.0.1", 0))
        endpoint = f"http://127.0.0.1:{ours_and_not_listening.getsockname()[1]}"
        printed = python(SETUP + FIRST_RUN, OTEL_EXPORTER_OTLP_ENDPOINT=endpoint, OTEL_EXPORTER_OTLP_TIMEOUT="1")
    assert printed == PRINTED


def test_the_core_runs_without_the_extra():
    unpriced = "with fw.Run('t', fit=fit) as run, run.model_call('gpt-4.1') as call: call.report(1, 1)\n"
    assert python(ONLY_THE_API + FIRST_RUN + unpriced + "print(run.spend.unpriced_calls)") == PRINTED + "1\n"


def test_the_manual_names_every_refusal():
    refusals = [
        name for name in fw.__all__ if isinstance(kind := getattr(fw, name), type) and issubclass(kind, Exception)
    ]
    assert refusals
    assert [name for name in refusals if f"`{name}`" not in MANUAL] == []
