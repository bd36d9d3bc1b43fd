"""Alerts from the real server to real receivers."""

import re
import threading

from prometheus_client.parser import text_string_to_metric_families

from fanout.report import Rule, Verdict
from tests.fanwatch.alerts.watching import LiveRun
from tests.servers import build_run, wait_for

SECRET = "S3CR3TS3CR3T"


def metrics(server):
    families = text_string_to_metric_families(server.http.get("/metrics").raise_for_status().text)
    return {(sample.name, *sample.labels.values()): sample.value for family in families for sample in family.samples}


def depth(server, destination="webhook"):
    return metrics(server)["fanwatch_outbox_depth", destination]


def test_with_only_a_webhook_a_gap_is_one_post_that_opens_the_run(start_server, hook, page):
    server = start_server("--webhook", hook.url, "--settle", 0.2)
    server.send_case("clean")
    gap = server.send_case("refused_and_hidden", run_id="nightly/7?x")
    (alert,) = wait_for(lambda: hook.alerts)
    assert (alert["status"], alert["run_id"], alert["rules"]) == ("firing", gap["run_id"], ["hidden_refusal"])
    page.goto(alert["url"])
    page.get_by_text(alert["summary"]).first.wait_for()

    figures = metrics(server)
    assert (figures["fanwatch_runs", "verified"], figures["fanwatch_runs", "hidden_gap"]) == (1, 1)
    assert figures["fanwatch_findings", "hidden_refusal"] == 1
    assert figures["fanwatch_spend_usd",] > gap["spend"]["usd"]
    assert figures["fanwatch_ingest_spans_total", "accepted"] == figures["fanwatch_spans",]
    assert figures["fanwatch_audit_lag_seconds",] == 0
    assert sum(key[0] in ("fanwatch_runs", "fanwatch_findings") for key in figures) == len(Verdict) + len(Rule)
    assert not any("review-bot" in key for key in figures)


def test_alerts_survive_a_kill_whether_settling_queued_or_in_flight(start_server, hook):
    config = "[services.slow]\nsettle = 3600"
    server = start_server("--webhook", hook.url, "--settle", 0, config=config)
    settling = server.send_case("refused_and_hidden", service="slow")
    delivered = server.send_case("refused_and_hidden")
    wait_for(lambda: hook.alerts and not depth(server))
    release = threading.Event()
    hook.reply = lambda body: (release.wait(60) and 500, {})
    in_flight = server.send_case("refused_and_hidden")
    wait_for(lambda: len(hook.posts) == 2)
    queued = [server.send_case("blank_reply") for _ in range(3)]
    wait_for(lambda: depth(server) == 4)
    server.kill()

    hook.reply = lambda body: (200, {})
    release.set()
    server.config.write_text("")
    server.start()
    wait_for(lambda: len(hook.alerts) >= 6 and not depth(server))
    expected = [settling, delivered, in_flight, *queued]
    assert sorted(alert["run_id"] for alert in hook.alerts) == sorted(run["run_id"] for run in expected)
    assert [post.json["id"] for post in hook.posts].count(hook.posts[1].json["id"]) == 2


def test_a_storm_reaches_each_destination_past_a_dead_and_a_hung_one(start_server, new_hook, mailbox):
    hook, hung, dead = new_hook(), new_hook(), new_hook()
    release = threading.Event()
    hung.reply = lambda body: (release.wait(90) and 200, {})
    dead.down()
    config = f"""
        [alerts.destinations]
        mail.url = "{mailbox.url}"
        hung.url = "{hung.url}"
        dead.url = "{dead.url}"
    """
    server = start_server("--webhook", hook.url, config=config)
    for _ in range(10):
        server.send([span for _ in range(100) for span in LiveRun().pay(2.0)])
    wait_for(lambda: len(hook.alerts) >= 1000 and not depth(server, "mail"))
    assert len({alert["run_id"] for alert in hook.alerts}) == len(hook.alerts) == 1000
    counts = [int(re.match(r"([\d,]+) alerts", mail["subject"])[1].replace(",", "")) for mail in mailbox.mails]
    assert sum(counts) == 1000 and len(counts) <= 6
    assert depth(server, "dead") == depth(server, "hung") == 1000
    release.set()


def test_a_receiver_that_was_down_gets_the_alert_and_its_secret_shows_nowhere(start_server, hook, page):
    hook.down()
    url = hook.url.replace("://", f"://user:{SECRET}@") + f"/{SECRET}?key={SECRET}"
    server = start_server("--webhook", url, "--settle", 0, env={"FANWATCH_WEBHOOK_SECRET": SECRET})
    server.send(build_run("refused_and_hidden")[0])
    wait_for(lambda: "did not reach webhook" in server.log)
    page.goto(f"{server.url}/alerts")
    page.get_by_text("Connection refused").first.wait_for()
    trial = server.command("test-alert")
    assert (trial.returncode, trial.stdout) == (1, "webhook: FAILED. Could not be reached: Connection refused\n")
    shown = [page.content(), trial.stderr, *(server.http.get(path).text for path in ("/metrics", "/api/v1/runs"))]

    hook.up()
    assert wait_for(lambda: hook.alerts)[0]["verdict"] == "hidden_gap"
    server.stop()
    assert SECRET not in "".join([server.log, *shown])
    assert SECRET.encode() not in server.db.read_bytes()


def test_test_alert_needs_no_server(fanwatch, tmp_path, hook, mailbox):
    assert fanwatch("test-alert", "--db", "none.duckdb").returncode == 2
    (tmp_path / "fanwatch.toml").write_text(f'alerts.destinations.mail.url = "{mailbox.url}"')
    done = fanwatch("test-alert", "--db", "none.duckdb", "--webhook", hook.url)
    assert (done.returncode, done.stdout) == (0, "webhook: sent\nmail: sent\n")
    assert [alert["rules"] for alert in hook.alerts] == [["test"]]
    assert [mail["subject"] for mail in mailbox.mails] == ["Test: fanwatch"]
    assert not (tmp_path / "none.duckdb").exists()


def test_a_bad_destination_stops_the_start(fanwatch, tmp_path):
    (tmp_path / "fanwatch.toml").write_text(f'alerts.destinations.team.url = "slack://{SECRET}"')
    done = fanwatch("serve", "--db", "store.duckdb", "--port", 0, "--grpc-port", 0)
    assert done.returncode == 2
    assert "'team'" in done.stderr and SECRET not in done.stdout + done.stderr
