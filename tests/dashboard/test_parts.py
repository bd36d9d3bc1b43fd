"""The parts that need no browser."""

import json
import subprocess
import sys
from decimal import Decimal

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dashboard import text
from dashboard.address import Address
from dashboard.components.waterfall import SPANS_A_PAGE, Waterfall
from dashboard.messages import Message, split_messages
from dashboard.pages.setup.senders import SENDERS
from tests.servers import environment


@settings(derandomize=True)
@given(st.text(min_size=1) | st.sampled_from([".", "..", "a/../b", "%2F"]), st.text(min_size=1))
def test_any_run_and_worker_id_survives_its_address(run_id, worker_id):
    link = Address("/", prefix="/runs").to_run(run_id, worker=worker_id)
    parsed = Address.parse(f"https://example.test{link}", "/runs")
    assert (parsed.run_id, parsed.get("worker")) == (run_id, worker_id)


@pytest.mark.parametrize(
    ("amount", "unpriced", "expected"),
    [
        ("0", 0, "$0.00"),
        ("0", 2, "unpriced"),
        ("0.00001", 0, "<$0.0001"),
        ("0.0042", 0, "$0.0042"),
        ("0.5", 1, "at least $0.50"),
        ("0.9999", 0, "$1.00"),
        ("1234.567", 0, "$1,234.57"),
    ],
)
def test_dollars(amount, unpriced, expected):
    assert text.dollars(Decimal(amount), unpriced) == expected


def test_a_share_near_the_whole_is_not_rounded_to_it():
    assert [text.percent(share) for share in (0.996, 1, 1.004)] == ["99.6%", "100%", "100.4%"]


def test_messages_are_found_as_json_or_flattened():
    call = {"type": "tool_call", "name": "grep"}
    conversations, others = split_messages(
        {
            "gen_ai.output.messages": json.dumps([{"role": "assistant", "parts": [{"content": "Hi"}, call]}]),
            "llm.input_messages.10.message.role": "user",
            "llm.input_messages.10.message.content": "Second",
            "llm.input_messages.2.message.role": "system",
            "llm.input_messages.2.message.content": "First",
            "llm.tools.0.name": "grep",
            "cut": '[{"role": "us',
        }
    )
    assert conversations == {
        "gen_ai.output.messages": [Message("assistant", f"Hi\n{json.dumps(call)}")],
        "llm.input_messages": [Message("system", "First"), Message("user", "Second")],
    }
    assert others == {"llm.tools.0.name": "grep", "cut": '[{"role": "us'}


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.lists(st.integers(0, 12), min_size=1, max_size=SPANS_A_PAGE))
def test_a_waterfall_shows_each_span_once_whatever_its_parent(parents):
    rows = [("0" * 32, number, parent, str(number), number, number + 1, 0) for number, parent in enumerate(parents, 1)]
    columns = ["trace_id", "span_id", "parent_id", "name", "start_ns", "end_ns", "status"]
    drawn, _ = Waterfall(pl.DataFrame(rows, columns, orient="row"), Address("/")).draw(None)
    assert sorted(int(row.children[0].children) for row in drawn.children[1:]) == list(range(1, len(parents) + 1))


def test_the_snippets_of_the_setup_page_give_the_runs_that_they_promise(server):
    for sender in ("tags", "sdk"):
        variables = environment({"OTEL_EXPORTER_OTLP_ENDPOINT": server.url})
        subprocess.run([sys.executable, "-c", SENDERS[sender].code], env=variables, check=True, capture_output=True)
    server.wait_until_audited()
    assert [run["verdict"] for run in server.get("/api/v1/runs")["runs"]] == ["verified", "hidden_gap"]
