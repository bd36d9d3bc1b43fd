"""Reading: one server with a few runs whose audit is known, in a real browser."""

import csv
import random
import re
import time
from decimal import Decimal

import pytest
from playwright.sync_api import expect

from dashboard.text import dollars
from tests.runs import SECOND, Run
from tests.servers import build_run

MARKUP = '<img src="http://127.0.0.1:9/x" onerror="document.title=1"> **bold** [link](x) <b>b</b>'
ODD_ID = "a/b %2F?c=d#e é"
SECTIONS = ["/", "/runs", "/cost", "/alerts", "/setup"]


def new_run(run_id):
    run = Run(random.Random(run_id), time.time_ns() - 600 * SECOND)
    run.run_id = run.lead["fanout.run.id"] = run_id
    return run


def odd_run():
    run = new_run(ODD_ID)
    run.separate_gates = False
    run.lead["fanout.task"] = "t" * 200
    extra = {"fanout.gate.reason": MARKUP, "gen_ai.agent.name": "n" * 200, "fanout.phase": MARKUP, MARKUP: MARKUP}
    run.worker(slice_id=MARKUP, gate="refuse", merged=False, extra=extra)
    run.worker(slice_id="w" * 200)
    run.end("hidden_gap")
    return run.spans


def wide_run():
    run = new_run("wide")
    run.good(37)
    for _ in range(3):
        run.worker(gate="refuse", merged=False, start=9.0)
    run.end("hidden_gap")
    return run.spans


def unpriced_run():
    run = new_run("unpriced")
    run.spans.clear()
    call = {"gen_ai.operation.name": "chat", "gen_ai.request.model": "house-model", "gen_ai.usage.input_tokens": 900}
    run.span(run.root, "chat", 0, 1, call)
    run.end("single", last_call=False)
    return run.spans


@pytest.fixture(scope="module")
def filled(start_module_server):
    server = start_module_server()
    cases = {
        "gap": "refused_and_hidden",
        "clean": "clean",
        "over": "spending_on_past_the_cap",
        "widened": "replacement_gets_more_tools",
        "votes": "votes_reject",
        "missed": "file_missed",
        "..": "planned_but_never_ran",
    }
    for seed, (run_id, case) in enumerate(cases.items()):
        server.send(build_run(case, seed=seed, run_id=run_id)[0])
    for seed in range(30):
        server.send(build_run("clean", seed=100 + seed, age=7200 + seed)[0], "bulk")
    server.send(build_run("workers_in_their_own_traces", seed=50)[0])
    server.send(odd_run(), MARKUP)
    server.send(wide_run())
    server.send(unpriced_run(), "house")
    server.wait_until_audited()
    return server


@pytest.fixture
def reader(visit, filled):
    return visit(filled)


def written(usd):
    return dollars(Decimal(str(usd)))


def test_every_page_fits_a_phone_and_keeps_span_text_as_text(reader):
    page = reader.page
    page.set_viewport_size({"width": 375, "height": 700})

    def check():
        assert "could not be drawn" not in page.inner_text("main")
        assert page.evaluate("document.documentElement.scrollWidth") <= 375, page.url
        expect(page.locator("main img, main b")).to_have_count(0)

    reader.open("/")
    for name in ("Cost", "Alerts", "Setup", "Overview", "Runs"):
        reader.follow(page.get_by_role("link", name=name, exact=True))
        expect(page.locator("h1")).to_have_text(name)
        check()
    reader.follow(page.get_by_title(ODD_ID, exact=True))
    expect(page.locator("h1")).to_contain_text("<img src=")
    check()
    reader.follow(page.locator("#workers tbody a").first)
    expect(page.locator("#gate")).to_contain_text(MARKUP)
    expect(page.locator("#span")).to_contain_text(MARKUP)
    check()


def test_a_run_opens_with_its_verdict_and_shows_the_figures_of_the_api(reader, filled):
    run = filled.run("gap")
    page = reader.open_run("gap")
    expect(page.locator("h1")).to_have_text(run["summary"])
    expect(page.locator(".verdict .badge")).to_have_text("Hidden gap")
    expect(page.locator(".verdict")).to_contain_text(written(run["spend"]["usd"]))
    expect(page.locator("#findings")).to_contain_text(run["findings"][0]["message"])
    rows = reader.rows("#workers")
    assert rows[0][1] == "Refused"
    assert {(row[0].split("\n")[0], row[1].lower(), row[5], row[7]) for row in rows} == {
        (worker["label"], worker["state"], str(worker["depth"]), written(worker["spend"]["usd"]))
        for worker in run["workers"]
    }
    expect(page.locator("#plan-to-merge .missing")).to_have_count(1)


def test_a_finding_leads_to_its_span(reader, filled):
    reference = filled.run("gap")["findings"][0]["spans"][0]
    page = reader.open_run("gap")
    reader.follow(page.locator("#findings").get_by_role("link", name=re.compile("^span")).first)
    expect(page.locator("#span")).to_contain_text(reference.split(":")[1])
    expect(page.locator("#waterfall [aria-current]")).to_have_count(1)


def test_a_broken_cap_shows_the_moment_and_the_work_after_it(reader, filled):
    [cap] = filled.run("over")["caps"]
    page = reader.open_run("over")
    expect(page.locator("#spend-against-the-cap")).to_contain_text(
        f"{written(cap['used'])} of {written(cap['limit'])}, over the cap"
    )
    expect(page.locator("#spend-over-time")).to_contain_text(re.compile(r"broke at .* started after that"))


def test_coverage_names_what_was_missed(reader):
    expect(reader.open_run("missed").locator("#coverage .badge").first).to_have_text("c.ts · missed")


def test_every_worker_of_a_wide_run_can_be_reached_the_lost_ones_first(reader, filled):
    page = reader.open_run("wide")
    rows = reader.rows("#workers")
    assert [row[1] for row in rows[:4]] == ["Refused"] * 3 + ["Merged"]
    while (onward := page.locator("#workers").get_by_role("link", name="Next")).get_attribute("aria-disabled") is None:
        reader.follow(onward)
        rows += reader.rows("#workers")
    assert sorted(row[0].split("\n")[0] for row in rows) == sorted(w["label"] for w in filled.run("wide")["workers"])
    expect(page.locator("#timeline .block")).to_have_text(["Refused"] * 3)
    reader.follow(page.get_by_role("link", name="40 slices, 3 missing"))
    expect(page.locator("#timeline .pager")).to_contain_text("of 40")


def test_a_worker_shows_how_a_retry_changed_its_contract(reader):
    page = reader.open_run("widened")
    reader.follow(page.locator("#workers tbody a").first)
    expect(page.locator("h1")).to_have_text(re.compile("attempt 1"))
    reader.follow(page.get_by_role("link", name="Attempt 2"))
    page.reload()
    expect(page.locator("#contract")).to_contain_text("Added: shell")


def test_a_worker_shows_each_vote(reader):
    reader.follow(reader.open_run("votes").locator("#workers tbody a").first)
    assert sorted(row[:2] for row in reader.rows("#gate")) == [
        ["Pass", "skeptic-2"],
        ["Refuse", "skeptic-0"],
        ["Refuse", "skeptic-1"],
    ]


def test_a_worker_in_its_own_trace_shows_that_trace_and_its_error(reader, filled):
    [run] = filled.get("/api/v1/runs", rule="hidden_failure")["runs"]
    [worker] = [worker for worker in filled.run(run["run_id"])["workers"] if worker["state"] == "failed"]
    page = reader.follow(reader.open_run(run["run_id"]).locator("#workers tbody a").first)
    expect(page.locator("#span")).to_contain_text("provider timed out")
    expect(page.locator("#span")).to_contain_text(worker["spans"][0].split(":")[0])
    expect(page.locator("#waterfall .waterfall > a")).to_have_count(6)


def test_the_overview_equals_the_api_and_links_to_the_runs_behind_it(reader, filled):
    total = filled.get("/api/v1/cost", service="review-bot")["total"]
    page = reader.open("/?service=review-bot")
    expect(reader.figure("Spend")).to_have_text(written(total["usd"]))
    expect(reader.figure("Waste")).to_have_text(written(total["waste_usd"]))
    expect(reader.figure("Per verified outcome")).to_have_text(written(total["usd_per_verified_outcome"]))
    for label, measure in [("Hid a gap", "hidden_gap_runs"), ("Claimed success", "claimed_success_runs")]:
        expect(reader.figure(label)).to_have_text(str(total[measure]))
        reader.follow(reader.figure(label))
        assert len(reader.rows(".runs")) == total[measure]
        page.go_back()


def test_cost_equals_the_api_and_its_csv(reader, filled):
    groups = filled.get("/api/v1/cost", by="model", service="bulk")["groups"]
    page = reader.open("/cost?service=bulk&since=all")
    reader.follow(page.get_by_role("link", name="Model", exact=True))
    assert [(row[0], row[1], row[8]) for row in reader.rows("#cost-per-outcome")[:-1]] == [
        (group["key"], written(group["usd_per_verified_outcome"]), written(group["usd"])) for group in groups
    ]
    with page.expect_download() as download:
        page.get_by_role("link", name="CSV").click()
    rows = list(csv.DictReader(download.value.path().read_text(encoding="utf-8-sig").splitlines()))
    assert [float(row["usd"]) for row in rows[: len(groups)]] == [group["usd"] for group in groups]
    reader.follow(page.get_by_role("link", name="Tokens", exact=True))
    assert "$" not in page.inner_text("main")


def test_unpriced_spend_is_never_shown_as_zero(reader):
    page = reader.open("/cost")
    expect(reader.figure("Spend")).to_contain_text("at least $")
    expect(page.locator(".callout")).to_contain_text("house-model")
    expect(reader.open("/cost?service=house").locator("main")).to_contain_text("No run here has a gate")
    expect(reader.figure("Spend")).to_have_text("900 tokens")
    assert "$0" not in reader.open_run("unpriced").inner_text(".verdict")
    expect(reader.open("/setup").locator("#unpriced-models")).to_contain_text("house-model")


def test_the_list_keeps_its_state_in_the_url(reader):
    page = reader.open("/runs")
    reader.choose("Service", "bulk")
    expect(page.locator(".pager")).to_contain_text("1 to 25 of 30")
    reader.follow(page.get_by_role("link", name="Spend"))
    spends = [float(row[6].lstrip("$")) for row in reader.rows(".runs")]
    assert spends == sorted(spends, reverse=True)
    last_page = reader.follow(page.get_by_role("link", name="Next")).inner_text(".runs")
    page.reload()
    assert reader.settled().inner_text(".runs") == last_page
    for _ in range(3):
        page.go_back()
    expect(page.locator(".pager")).to_contain_text("of 40")
    expect(page.get_by_role("group", name="Service")).not_to_contain_text("bulk")
    page.get_by_role("searchbox").fill("WIDENED")
    page.keyboard.press("Enter")
    expect(page.locator(".runs tbody tr")).to_have_count(1)
    assert page.url.endswith("/runs?q=WIDENED")


def test_single_agent_runs_are_listed_on_request(reader):
    page = reader.open("/runs?service=house")
    expect(page.locator(".empty")).to_contain_text("No run matches")
    reader.follow(page.get_by_role("link", name="With single-agent runs"))
    assert [row[0] for row in reader.rows(".runs")] == ["Single"]


def test_back_returns_to_the_same_place(reader):
    page = reader.open_run("wide")
    last = page.locator("#workers tbody a").last
    last.scroll_into_view_if_needed()
    place = page.evaluate("scrollY")
    assert place > 0
    assert reader.follow(last).evaluate("scrollY") == 0
    page.go_back()
    assert reader.settled().evaluate("scrollY") == place


def test_a_run_id_that_a_browser_would_resolve_away_opens(reader):
    page = reader.follow(reader.open("/runs").get_by_title("..", exact=True))
    expect(page.locator("#plan-to-merge").get_by_text("Never ran")).to_have_count(2)


def test_unknown_ids_and_bad_parameters_give_a_tidy_page(reader):
    nonsense = "?page=-1&since=soon&until=9999-12-31&verdict=x&sort=y&by=z&unit=%00&waste=w&span=1:g&workers_page=99"
    for path in [*SECTIONS, "/runs/wide"]:
        assert "could not be drawn" not in reader.open(path + nonsense).inner_text("main")
        expect(reader.page.locator("h1")).to_be_visible()
    expect(reader.open("/runs/nobody").locator("main")).to_contain_text("No such run")
    expect(reader.open("/runs/gap?worker=nobody").locator("main")).to_contain_text("No such worker")
    expect(reader.open("/nowhere").locator("main")).to_contain_text("No such page")
    assert "404" in reader.console_errors.pop()


def test_the_theme_follows_the_system_until_it_is_switched(reader):
    def brightness():
        return int(re.search(r"\d+", page.evaluate("getComputedStyle(document.body).backgroundColor"))[0])

    page = reader.open("/alerts")
    assert brightness() > 200
    page.emulate_media(color_scheme="dark")
    assert brightness() < 50
    page.get_by_role("button", name="Theme").press("Enter")
    page.reload()
    assert brightness() > 200
