"""Pages while the store changes under them, and the forms that change it."""

import gzip
import re

from playwright.sync_api import expect

from tests.runs import encode
from tests.servers import build_run


def is_poll(response):
    return "_dash-update-component" in response.url


def test_an_empty_store_says_how_to_start_and_fills_by_itself(visit, server):
    reader = visit(server)
    for path in ("/alerts", "/setup", "/cost", "/", "/runs"):
        page = reader.open(path)
        expect(page.locator("main")).to_contain_text("No alerts yet" if path == "/alerts" else f"ENDPOINT={server.url}")
    spans, _ = build_run("refused_and_hidden", seed=1, run_id="live")
    server.send(spans[:-1])
    expect(page.locator(".runs .badge")).to_have_text("Running")

    reader.follow(page.locator(".runs tbody a"))
    focused = page.locator("#workers tbody a").first
    focused.focus()
    server.send(spans[-1:])
    expect(page.locator(".verdict .badge")).to_have_text("Hidden gap")
    expect(focused).to_be_focused()

    for _ in range(3):  # one poll may catch a turn of the minute, and one a late write
        with page.expect_response(is_poll) as poll:
            pass
        if poll.value.status == 204 or not poll.value.json().get("response"):
            break
    else:
        raise AssertionError("every poll of an unchanged page brought something")

    server.stop()
    expect(page.get_by_text("The server is not answering")).to_be_visible()
    page.close()
    reader.console_errors.clear()


def test_a_review_survives_a_refresh_while_it_is_typed_and_enters_the_cost(visit, start_server):
    server = start_server(config="review_hourly_rate = 120")
    spans, _ = build_run("refused_and_hidden", seed=2, run_id="a/gap")
    server.send(spans[1:])
    server.wait_until_audited()
    reader = visit(server)
    page = reader.open_run("a/gap")
    page.get_by_label("Note").press_sequentially("Fixed by hand")
    server.send(spans[:1])
    expect(page.locator(".verdict").get_by_role("link", name=str(len(spans)), exact=True)).to_be_visible()
    expect(page.get_by_label("Note")).to_be_focused()

    page.get_by_label("Minutes spent").fill("soon")
    page.get_by_role("button", name="False alarm").click()
    expect(page.locator("#notice")).to_contain_text("as a number")
    page.get_by_label("Minutes spent").fill("15")
    page.get_by_role("button", name="False alarm").click()
    expect(page.locator("#review .badge")).to_have_text("False alarm")
    assert server.get("/api/v1/cost")["total"]["review_usd"] == 30
    page.reload()
    expect(page.get_by_label("Note")).to_have_value("Fixed by hand")
    expect(reader.open("/runs?reviewed=yes").locator(".runs")).to_contain_text("Review: false alarm")
    expect(reader.open("/").locator("main")).to_contain_text("Nothing to review")

    reader.open_run("a/gap").get_by_role("button", name="Remove review").click()
    expect(page.locator("#review .badge")).to_have_count(0)
    assert server.get("/api/v1/cost")["total"]["review_usd"] == 0


def test_alerts_show_what_failed_and_a_mute_holds_the_next_one_back(visit, start_server):
    refusing = start_server()  # it has no such route
    server = start_server("--settle", "0", "--webhook", f"{refusing.url}/hooks/s3cret")
    server.send_case("refused_and_hidden", seed=3, run_id="first")
    reader = visit(server)
    page = reader.open("/alerts?show=failed")
    expect(page.locator("#fired tbody")).to_contain_text(server.run("first")["summary"])
    expect(page.locator("#fired tbody")).to_contain_text(re.compile(r"after \d+ attempt.*40\d", re.DOTALL))
    assert "s3cret" not in page.content()

    reader.follow(page.get_by_role("link", name="Mute…"))
    expect(page.get_by_role("group", name="Task")).to_contain_text(server.run("first")["task"])
    page.get_by_role("group", name="Task").locator(".dash-dropdown-clear").click()
    reader.choose("For", "8 hours")
    page.get_by_role("button", name="Mute", exact=True).click()
    expect(page.locator("#mutes")).to_contain_text("Muted: service review-bot")
    reader.follow(page.get_by_role("link", name="All", exact=True))
    server.send_case("refused_and_hidden", seed=4)
    expect(page.locator("#fired tbody tr").first).to_contain_text(": muted")
    expect(page.locator("#mutes li")).to_have_count(1)  # the refreshes since then did not press Mute again
    page.get_by_role("button", name="Lift").click()
    expect(page.locator("#mutes")).to_contain_text("Nothing is muted")


def test_setup_imports_a_file_and_explains_what_was_rejected(visit, server):
    def upload(name, content):
        page.locator("input[type=file]").set_input_files({"name": name, "mimeType": "text/plain", "buffer": content})
        return page.locator("#upload-result")

    page = visit(server).open("/setup")
    spans, expected = build_run("blank_reply", seed=5)
    expect(upload("run.pb.gz", gzip.compress(encode(spans, "uploaded")))).to_contain_text(f"Stored {len(spans)} spans")
    expect(page.locator("#arrived-in-the-last-7-days")).to_contain_text("uploaded")
    assert server.run(expected["run_id"])["verdict"] == "hidden_gap"
    expect(upload("notes.json", b'{"resourceSpans": [')).to_contain_text(re.compile("Stored 0 spans.*notes.json:"))

    assert server.post(b"{oops", "application/json").status_code == 400
    expect(page.locator("#rejected")).to_contain_text("JSON")


def test_it_works_under_a_path_prefix_behind_the_login(visit, start_server):
    tokens = {"FANWATCH_VIEWER_TOKEN": "v" * 32, "FANWATCH_INGEST_TOKEN": "i" * 32}
    server = start_server(env=tokens | {"FANWATCH_PUBLIC_URL": "http://127.0.0.1/watch"})
    server.send_case("refused_and_hidden", seed=6, run_id="a/b")
    reader = visit(server, "/watch")
    page = reader.page
    page.goto(f"{reader.base_url}/runs")
    page.locator("input[type=password]").fill("v" * 32)
    page.keyboard.press("Enter")
    reader.follow(page.locator(".runs tbody a"))
    expect(page.locator("h1")).to_have_text(server.run("a/b")["summary"])
    assert page.url == f"{reader.base_url}/runs/a%2Fb"

    reader.follow(page.get_by_role("link", name="Setup"))
    expect(page.locator("#endpoint")).to_contain_text(f"{reader.base_url}/v1/traces")
    file = {"name": "run.pb", "mimeType": "text/plain", "buffer": encode(build_run(seed=7)[0])}
    page.locator("input[type=file]").set_input_files(file)
    expect(page.locator("#upload-result")).to_contain_text("needs the ingest token")
    page.get_by_label("Ingest token").fill("i" * 32)
    page.locator("input[type=file]").set_input_files(file)
    expect(page.locator("#upload-result")).to_contain_text("Stored")
    page.get_by_role("button", name="Sign out").click()
    expect(page.locator("input[type=password]")).to_have_count(1)
    reader.console_errors = [error for error in reader.console_errors if "401" not in error]  # the login page's
