"""The cost audit through the API, the command and CSV."""

import csv
import io
import json
from random import Random
from time import time_ns

import pytest

from tests.runs import CASES, SECOND, Run

FORMULA = '=HYPERLINK("x")\x1b[31m[bold]'
DAY = 86_400


def send(server, case, task, *, age=60, **tags):
    run = Run(Random(), time_ns() - age * SECOND)
    run.lead |= {"fanout.task": task, **tags}
    expected = CASES[case](run)
    server.send(run.spans)
    return expected["spend"]["usd"]


@pytest.fixture(scope="module")
def server(start_module_server):
    server = start_module_server(config="review_hourly_rate = 120")
    server.spent = {
        "review": send(server, "clean", "review", age=3 * DAY)
        + send(server, "clean", "review", **{"fanout.review.minutes": 5})
        + send(server, "refused_and_hidden", "review")
        + send(server, "lead_fails_openly", "review"),
        FORMULA: send(server, "refused_and_hidden", FORMULA),
    }
    server.wait_until_audited()
    return server


def test_cost_per_verified_outcome_carries_failures_and_reviews(server):
    groups = {group["key"]: group for group in server.get("/api/v1/cost", by="task")["groups"]}
    review, spent = groups["review"], server.spent["review"]
    assert (review["runs"], review["verified_runs"], review["usd"]) == (4, 2, pytest.approx(spent))
    assert review["usd_per_verified_outcome"] == pytest.approx((spent + 10) / 2)
    assert review["usd_per_claimed_success"] == pytest.approx((spent + 10) / 3)
    assert groups[FORMULA]["usd_per_verified_outcome"] is None


def test_filters(server):
    filters = ({"since": "1d"}, {"until": "1d"}, {"task": FORMULA}, {"service": "other"}, {"limit": 1})
    assert [server.get("/api/v1/cost", **chosen)["total"]["runs"] for chosen in filters] == [4, 1, 1, 0, 5]


@pytest.mark.parametrize("query", ["by=colour", "since=soon", "limit=0"])
def test_a_bad_parameter_is_named(server, query):
    reply = server.http.get(f"/api/v1/cost?{query}")
    assert reply.is_client_error
    assert query.partition("=")[0] in reply.text


@pytest.mark.parametrize("by", ["task", "service", "model", "day"])
def test_the_download_has_the_apis_numbers(server, by):
    groups = server.get("/api/v1/cost", by=by)["groups"]
    rows = list(csv.DictReader(io.StringIO(server.http.get(f"/api/v1/cost.csv?by={by}").content.decode("utf-8-sig"))))
    assert [row.pop(by) for row in rows] == [group.pop("key").replace(FORMULA, f"'{FORMULA}") for group in groups]
    assert [{name: float(cell) if cell else None for name, cell in row.items()} for row in rows] == groups
    assert sum(group["usd"] for group in groups) == pytest.approx(sum(server.spent.values()))


def test_an_empty_download_has_its_header(server):
    assert server.http.get("/api/v1/cost.csv?service=other").text.count("\n") == 1


def test_the_table_shows_names_as_text(server):
    table = server.command("cost").stdout
    assert "\x1b" not in table
    assert f"${(server.spent['review'] + 10) / 2:.2f}" in table
    assert "$" not in server.command("cost", "--tokens").stdout


def test_the_command_gives_the_same_with_the_server_up_or_down(server):
    expected, download = server.get("/api/v1/cost", by="day"), server.http.get("/api/v1/cost.csv").content
    assert json.loads(server.command("cost", "--by", "day", "--json").stdout) == expected
    assert server.command("cost", "--csv").stdout == download.decode("utf-8-sig")
    server.stop()
    try:
        assert json.loads(server.command("cost", "--by", "day", "--json").stdout) == expected
    finally:
        server.start()
