"""Each command that takes --db, on a free store and through a server that holds it."""

import json
import os
import socket
import stat
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import polars as pl
import pytest

from fanwatch.address_file import address_file
from store import open_store
from tests.fanwatch.alerts.receivers import Hook
from tests.runs import encode, tag
from tests.servers import Server, build_run, wait_for

DAY = 86400


@pytest.fixture(scope="module", params=["on a free store", "through the server"])
def place(request, start_module_server, tmp_path_factory):
    """Holds `old`, forty days old, and `new/1`, which has a hidden gap. Tests leave both as they are."""
    place = start_module_server() if "server" in request.param else Server(tmp_path_factory.mktemp("free"))
    old, new = build_run(run_id="old", age=40 * DAY)[0], build_run("refused_and_hidden", run_id="new/1")[0]
    (place.folder / "old.pb").write_bytes(encode(old, "shop"))
    output = succeed(place, "import", "old.pb", "old.pb", "-", input=encode(new, "shop"))
    assert f"Imported {len(old) + len(new)} spans" in output
    return place


def succeed(place, *arguments, **options):
    done = place.command(*arguments, **options)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def fail(place, *arguments, **options):
    done = place.command(*arguments, **options)
    assert done.returncode == 2 and "Traceback" not in done.stderr
    return done.stderr


def audit(place, run_id):
    """A run's verdict and dollars, or None."""
    if place.process and place.process.poll() is None:
        run = place.http.get(f"/api/v1/runs/{run_id}").json()
        return (run["verdict"], run["spend"]["usd"]) if "verdict" in run else None
    with open_store(place.db) as store:
        return (run := store.runs.get(run_id)) and (run.verdict, float(run.spend.usd))


def test_import_names_a_bad_file_and_keeps_the_rest(place):
    (place.folder / "bad\x1b.json").write_text('{"resourceSpans": [')
    errors = fail(place, "import", "bad\x1b.json", "absent.pb", "-", input=encode(build_run(run_id="kept")[0]))
    assert r"bad\x1b.json" in errors and "absent.pb" in errors
    assert audit(place, "kept")[0] == "verified"


def test_tables_are_exported_for_the_runs_asked_for(place):
    succeed(place, "export", "tables", "--service", "shop", "--since", "7d")
    runs, workers, findings, spans = (
        pl.read_parquet(place.folder / f"tables/{name}.parquet") for name in ("runs", "workers", "findings", "spans")
    )
    assert runs.select("run_id", "worker_count", "span_count").rows() == [("new/1", len(workers), len(spans))]
    assert findings["rule"].to_list() == ["hidden_refusal"]
    assert stat.S_IMODE((place.folder / "tables/spans.parquet").stat().st_mode) == 0o600

    assert "--overwrite" in fail(place, "export", "tables")
    succeed(place, "export", "tables", "--service", "shop", "--format", "csv", "--table", "runs")
    assert sorted(pl.read_csv(place.folder / "tables/runs.csv")["run_id"]) == ["new/1", "old"]


def test_a_run_exported_as_otlp_gives_the_same_audit(place, fanwatch):
    succeed(place, "export", "run.jsonl", "--run", "new/1")
    [run] = json.loads(fanwatch("check", place.folder / "run.jsonl", "--json").stdout)["runs"]
    assert (run["verdict"], run["spend"]["usd"]) == audit(place, "new/1")
    assert "the store itself" in fail(place, "export", place.db, "--run", "new/1", "--overwrite")


def test_a_backup_is_a_store_and_replaces_nothing(place, tmp_path):
    restored = Server(tmp_path)
    succeed(place, "backup", restored.db)
    assert audit(restored, "new/1") == audit(place, "new/1")
    assert "exists already" in fail(place, "backup", restored.db)


def test_names_that_are_not_utf8_get_a_plain_error(place):
    latin1 = os.fsdecode(b"caf\xe9")
    assert "UTF-8" in fail(place, "backup", latin1)
    assert "UTF-8" in fail(place, "import", "old.pb", "--db", latin1)
    fail(place, "delete", latin1)


def test_prune_removes_what_is_old_and_only_when_asked(place):
    succeed(place, "import", "-", input=encode(build_run(run_id="ancient", age=400 * DAY)[0]))
    assert "Removed 0 spans" in succeed(place, "prune")
    assert "1 run altogether" in succeed(place, "prune", "--older-than", "100d", "--dry-run")
    assert audit(place, "ancient")
    succeed(place, "prune", "--older-than", "100d")
    assert audit(place, "old") and not audit(place, "ancient")


def test_delete_removes_one_run(place):
    succeed(place, "import", "-", input=encode(build_run(run_id="doomed")[0]))
    succeed(place, "delete", "doomed")
    assert audit(place, "old") and not audit(place, "doomed")
    assert "There is no run doomed" in fail(place, "delete", "doomed")


def test_reaudit_applies_new_prices(place):
    spans, _ = build_run(run_id="own-model")
    call = type(spans[0])(trace_id=spans[0].trace_id, span_id=b"own-call", parent_span_id=spans[-1].span_id)
    call.start_time_unix_nano, call.end_time_unix_nano = spans[0].start_time_unix_nano, spans[0].end_time_unix_nano
    tag(call, {"gen_ai.operation.name": "chat", "gen_ai.request.model": "ours", "gen_ai.usage.input_tokens": 10**6})
    succeed(place, "import", "-", input=encode([*spans, call]))
    _, before = audit(place, "own-model")
    (place.folder / "priced.toml").write_text("[prices.models.ours]\ninput = 3\noutput = 1")

    assert "1 would change" in succeed(place, "reaudit", "--config", "priced.toml", "--dry-run")
    assert audit(place, "own-model")[1] == before
    assert "own-model: still verified" in succeed(place, "reaudit", "--config", "priced.toml", "--since", "1d")
    assert audit(place, "own-model")[1] == pytest.approx(before + 3)


def test_a_server_applies_its_own_settings_to_commands_run_elsewhere(start_server, fanwatch, tmp_path):
    tokens = {"FANWATCH_INGEST_TOKEN": "send", "FANWATCH_VIEWER_TOKEN": "read"}
    server = start_server(config="[ingest]\nkeep_content = false\n", env=tokens)
    spans, _ = build_run("untagged_clean", run_id="private")
    tag(spans[0], {"gen_ai.input.messages": "a customer's words"})
    assert fanwatch("import", "--db", server.db, "-", input=encode(spans)).returncode == 0
    assert fanwatch("export", "--db", server.db, "run.jsonl", "--run", "private").returncode == 0
    assert "customer" not in (tmp_path / "run.jsonl").read_text()

    server.config.write_text("[cap]\ntokens = 5\n")
    assert "1 changed" in fanwatch("reaudit", "--db", server.db).stdout
    later = server.send_case("untagged_clean")["run_id"]
    for run_id in ("private", later):
        assert "cap_exceeded" in [finding["rule"] for finding in server.run(run_id)["findings"]]


def test_an_imported_gap_alerts_nobody_and_a_live_one_does(start_server):
    hook = Hook()
    try:
        server = start_server("--webhook", hook.url, "--settle", 0)
        succeed(server, "import", "-", input=encode(build_run("refused_and_hidden", run_id="history")[0]))
        server.send_case("refused_and_hidden", run_id="live")
        wait_for(lambda: hook.alerts)
        server.stop()
    finally:
        hook.down()
    assert [alert["run_id"] for alert in hook.alerts] == ["live"]


def test_the_address_of_a_killed_server_is_never_followed(server):
    run_id = server.send_case()["run_id"]
    server.kill()
    assert address_file(str(server.db)).exists()
    with socket.create_server(("127.0.0.1", server.port)) as successor:
        succeed(server, "delete", run_id)
        successor.setblocking(False)
        with pytest.raises(BlockingIOError):
            successor.accept()
    assert not address_file(str(server.db)).exists()


def test_a_backup_made_during_ingest_restores_whole_runs(server, tmp_path):
    sizes, done = {}, Event()

    def keep_sending():
        while not done.wait(0.05) and len(sizes) < 500:
            spans, expected = build_run()
            server.send(spans)
            sizes[expected["run_id"]] = len(spans)

    restored = Server(tmp_path)
    first = server.send_case()["run_id"]
    sizes[first] = server.run(first)["span_count"]
    with ThreadPoolExecutor() as pool:
        sender = pool.submit(keep_sending)
        try:
            succeed(server, "backup", restored.db)
        finally:
            done.set()
        sender.result()
    try:
        restored.start().wait_until_audited()
        found = {run["run_id"]: run["span_count"] for run in restored.get("/api/v1/runs", limit=500)["runs"]}
    finally:
        restored.kill()
    assert first in found and found.items() <= sizes.items()
