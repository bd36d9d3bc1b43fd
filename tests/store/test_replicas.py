"""Several servers on one ClickHouse database, as processes of their own."""

import itertools
import random
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.runs import CASES, encode
from tests.servers import Server, build_run, wait_for
from tests.store.gateway import PASSWORD
from tests.store.helpers import build

CONFIG = "public_url = 'https://fanwatch.example'"
SETTLE = 12  # seconds; a sender of shuffled spans must not pause for longer


@pytest.fixture
def start(tmp_path):
    """`start(url, flags, flags, ...)` gives a ready server for each."""
    started = []

    def start(url, *flags):
        servers = [Server(tmp_path / str(len(started) + n), *own, config=CONFIG, db=url) for n, own in enumerate(flags)]
        started.extend(servers)
        return start_all(*servers)

    yield start
    for server in started:
        server.kill()
        assert PASSWORD not in server.log and "Traceback" not in server.log


def start_all(*servers):
    with ThreadPoolExecutor() as pool:
        return list(pool.map(Server.start, servers))


def test_runs_get_one_right_audit_and_one_alert_though_a_replica_and_an_auditor_are_killed(served_url, start, hook):
    auditing = ["--roles", "audit", "--webhook", hook.url, "--settle", SETTLE, "--share"]
    replicas_and_auditors = ["--roles", "ingest,web"], ["--roles", "ingest"], [*auditing, "1/2"], [*auditing, "2/2"]
    web, replica, *auditors = start(served_url, *replicas_and_auditors)
    runs = [build(case) for case in CASES] + [build("workers_in_their_own_traces", seed) for seed in range(1, 9)]
    spans, rnd = [span for run in runs for span in run.spans], random.Random(0)
    rnd.shuffle(spans)
    requests = [spans[first : first + 100] for first in range(0, len(spans), 100)]
    early, late = requests[: len(requests) // 2], requests[len(requests) // 2 :]

    def send(requests, *replicas):
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(Server.send, itertools.cycle(replicas), requests))

    send(early, web, replica)
    wait_for(lambda: web.get("/api/v1/runs")["runs"])
    send(early[:4], replica, web)
    replica.kill()
    auditors[0].kill()
    send(late[::2], web)
    start_all(replica, auditors[0])
    send(late[1::2] + rnd.sample(requests, 5), replica, web)

    assert web.wait_until_audited()["spans"] == len(spans)
    assert len(web.get("/api/v1/runs", limit=500)["runs"]) == len(runs)
    for expected in (run.expected for run in runs):
        run = web.run(expected["run_id"])
        rules = sorted({finding["rule"] for finding in run["findings"]})
        assert (run["verdict"], rules) == (expected["verdict"], expected["rules"])
        assert {key: run["spend"][key] for key in expected["spend"]} == pytest.approx(expected["spend"])

    gaps = sorted(run.run_id for run in runs if run.expected["verdict"] == "hidden_gap")
    broken_caps = sorted(run.run_id for run in runs if "cap_exceeded" in run.expected["rules"])
    wait_for(lambda: sum(alert["severity"] == "critical" for alert in hook.alerts) >= len(gaps))
    assert [auditor.stop() for auditor in auditors] == [0, 0]
    assert sorted(alert["run_id"] for alert in hook.alerts if alert["severity"] == "critical") == gaps
    assert sorted(alert["run_id"] for alert in hook.alerts if "cap_exceeded" in alert["rules"]) == broken_caps


def test_senders_get_503_while_clickhouse_is_away_and_then_all_catches_up(gateway, gateway_url, start, hook):
    [server] = start(gateway_url, ["--webhook", hook.url, "--settle", 0])
    spans, expected = build_run("refused_and_hidden")
    server.send(spans[:5])
    gateway.is_away = True
    refused, read = server.post(encode(spans[5:])), server.http.get("/api/v1/runs")
    assert (refused.status_code, read.status_code) == (503, 503)
    assert "retry-after" in refused.headers
    assert "is unavailable" in read.text and PASSWORD not in read.text
    wait_for(lambda: "Auditing waits" in server.log)
    time.sleep(1)
    gateway.is_away = False
    server.send(spans[5:])
    assert server.wait_until_audited()["spans"] == len(spans)
    assert wait_for(lambda: hook.alerts)[0]["run_id"] == expected["run_id"]


def test_a_command_leaves_the_judging_to_the_running_auditor(served_url, start, fanwatch):
    [server] = start(served_url, ["--roles", "audit,web"])
    spans, _ = build_run(run_id="imported")
    assert server.post(encode(spans)).status_code == 503
    done = fanwatch("import", "--db", served_url, "-", input=encode(spans), env={"FANWATCH_CAP__TURNS": "1"})
    assert (done.returncode, done.stderr) == (0, "")
    assert PASSWORD not in done.stdout
    assert server.run("imported")["verdict"] == "verified" and not server.run("imported")["findings"]
