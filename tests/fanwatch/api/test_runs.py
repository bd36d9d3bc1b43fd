from datetime import datetime
from urllib.parse import quote

import pytest

from tests.servers import build_run

CASES = ["clean", "refused_and_hidden", "refusal_two_levels_down", "lead_fails_openly", "untagged_clean"]


@pytest.fixture(scope="module")
def api(start_module_server):
    """Service `shop` has one run of each of CASES, each an hour older than the one before."""
    server = start_module_server()
    for hours, case in enumerate(CASES):
        server.send(build_run(case, seed=hours, run_id=case, age=hours * 3600 + 60)[0], "shop")
    server.wait_until_audited()
    return server


def listed(api, **parameters):
    return [run["run_id"] for run in api.get("/api/v1/runs", service="shop", **parameters)["runs"]]


def test_a_run_gives_its_audit(api):
    expected = api.send_case("refusal_two_levels_down", seed=11)
    run = api.run(expected["run_id"])
    assert (run["verdict"], run["missing_slices"]) == (expected["verdict"], expected["missing_slices"])
    assert {key: run["spend"][key] for key in expected["spend"]} == pytest.approx(expected["spend"])
    assert all(type(number) in (int, float) for number in run["spend"].values())
    [finding] = run["findings"]
    assert (finding["rule"], finding["severity"]) == ("hidden_refusal", "critical")
    assert finding["message"] and finding["workers"] and finding["spans"]
    for worker in run["workers"]:
        want = expected["workers"].pop(worker["id"])
        assert {key: (worker | worker["spend"])[key] for key in want} == pytest.approx(want)
    assert not expected["workers"]


def test_subtrees_gates_and_the_lead_add_up_to_the_run(api):
    run = api.run("refusal_two_levels_down")
    tops = [worker for worker in run["workers"] if worker["parent_id"] is None]
    assert any(worker["subtree_spend"] != worker["spend"] for worker in tops)
    parts = [run["lead_spend"], run["gate_spend"], *(worker["subtree_spend"] for worker in tops)]
    assert sum(part["input_tokens"] for part in parts) == run["spend"]["input_tokens"]


def test_the_list_says_what_the_run_says(api):
    [item] = api.get("/api/v1/runs", q="refused_and_hidden")["runs"]
    run = api.run("refused_and_hidden")
    assert item["rules"] == ["hidden_refusal"]
    assert all(item[key] == run[key] for key in ("verdict", "spend", "missing_slices", "summary", "started_at"))


def test_pages_follow_each_other_newest_first(api):
    seen, cursor = [], ""
    while cursor is not None:
        page = api.get("/api/v1/runs", service="shop", limit=2, cursor=cursor)
        seen, cursor = [*seen, [run["run_id"] for run in page["runs"]]], page["next_cursor"]
    assert seen == [CASES[:2], CASES[2:4], CASES[4:]]


def test_filters(api):
    third = api.run(CASES[2])["started_at"]
    assert datetime.fromisoformat(third).tzinfo is not None
    assert listed(api, verdict="hidden_gap") == listed(api, rule="hidden_refusal") == CASES[1:3]
    assert listed(api, verdict="verified,failed") == listed(api, verdict=["verified", "failed"]) == CASES[::3]
    assert listed(api, since=third) == listed(api, since="2.5h") == CASES[:3]
    assert listed(api, until=third) == CASES[3:]
    assert listed(api, q="LEVELS") == [CASES[2]]
    assert listed(api, task="' OR 1=1 --") == listed(api, environment="nowhere") == listed(api, q="%") == []
    assert listed(api, verdict="", task="", environment="", since="", until="", q="", cursor="") == CASES


@pytest.mark.parametrize(
    "query", ["limit=0", "limit=501", "limit=x", "verdict=fine", "rule=x", "since=soon", "until=%00", "cursor=%ff%00"]
)
def test_a_bad_parameter_is_named(api, query):
    reply = api.http.get(f"/api/v1/runs?{query}")
    assert reply.status_code == 422
    assert reply.json()["detail"][0]["loc"][:2] == ["query", query.partition("=")[0]]


@pytest.mark.parametrize("run_id", ["a/b", "/a//b/", "50%2F ?#&+", "ü😀", "two\nlines", "<b>'\"\\", "x/../y"])
def test_a_run_id_may_hold_any_character(api, run_id):
    api.send_case(run_id=run_id)
    assert api.run(run_id)["run_id"] == run_id
    assert api.http.get(f"/runs/{quote(run_id, safe='')}").status_code == 200


@pytest.mark.parametrize("path", ["/api/v1/runs/unknown", "/api/v1/runs/", "/api/v1/runs/%00", "/api/v2/runs"])
def test_what_is_not_there_is_a_404_in_json(api, path):
    reply = api.http.get(path)
    assert reply.status_code == 404 and "no such" in reply.json()["detail"]


def test_an_earlier_id_still_finds_the_run_and_its_review(api):
    spans, _ = build_run("refused_and_hidden", run_id="named-late")
    api.send(spans[:-1])
    api.wait_until_audited()
    early_id = spans[0].trace_id.hex()
    assert api.run(early_id)["verdict"] == "running"
    review = {"status": "confirmed", "note": "ran it again", "minutes": 2.5}
    api.http.put(f"/api/v1/reviews/{early_id}", json=review).raise_for_status()

    api.send(spans[-1:])
    api.wait_until_audited()
    run = api.run(early_id)
    assert run["run_id"] == "named-late"
    assert run["review"] == api.get("/api/v1/reviews/named-late")
    assert review.items() <= run["review"].items()

    assert api.http.delete("/api/v1/reviews/named-late").status_code == 204
    assert api.run("named-late")["review"] is None


@pytest.mark.parametrize(
    ("run_id", "body", "status"),
    [
        ("unknown", b'{"status": "confirmed"}', 404),
        ("clean", b'{"status": "maybe"}', 422),
        ("clean", b'{"status": "confirmed", "minutes": NaN}', 422),
        ("clean", b'{"status": "confirmed", "\\ud800": 1}', 422),
        ("clean", b"\xff", 400),
        pytest.param("clean", b" " * 2**21, 413, id="huge"),
    ],
)
def test_a_bad_review_is_refused(api, run_id, body, status):
    reply = api.http.put(f"/api/v1/reviews/{run_id}", content=body, headers={"content-type": "application/json"})
    assert reply.status_code == status
    assert api.run("clean")["review"] is None


def test_a_span_counts_once_and_goes_with_its_run(api):
    before = api.wait_until_audited()["spans"]
    spans, _ = build_run(run_id="to/delete")
    api.send(spans)
    api.send(spans)
    assert api.wait_until_audited() == {"spans": before + len(spans), "pending": 0}
    assert [api.http.delete("/api/v1/runs/to%2Fdelete").status_code for _ in range(2)] == [204, 404]
    assert api.wait_until_audited()["spans"] == before
