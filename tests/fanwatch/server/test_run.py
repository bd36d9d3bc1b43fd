"""Starting, stopping, and being killed."""

import itertools
import signal
import socket
from concurrent.futures import ThreadPoolExecutor

import httpx
import psutil
import pytest

from fanwatch.address_file import address_file
from fanwatch.errors import UserError
from fanwatch.server import ports
from fanwatch.settings import Settings
from tests.runs import encode
from tests.servers import build_run, wait_for


@pytest.fixture
def busy_port():
    with socket.create_server(("127.0.0.1", 0)) as holder:
        yield holder.getsockname()[1]


@pytest.mark.parametrize(("busy", "free"), [("--port", "--grpc-port"), ("--grpc-port", "--port")])
def test_a_busy_port_names_the_flag_that_moves_it(fanwatch, tmp_path, busy_port, busy, free):
    done = fanwatch("serve", "--db", "store.duckdb", busy, busy_port, free, 0)
    assert done.returncode == 2
    assert f"Port {busy_port} is in use" in done.stderr and done.stderr.endswith(f" {busy}.\n")
    assert not list(tmp_path.iterdir())


def test_a_busy_default_grpc_port_is_an_error_only_with_the_default_http_port(monkeypatch, busy_port):
    monkeypatch.setattr(ports, "GRPC_PORT", busy_port)
    with ports.listen(Settings(port=0)) as chosen:
        assert chosen.grpc == ports.ANY_FREE_PORT
    monkeypatch.setattr(ports, "HTTP_PORT", 0)
    with pytest.raises(UserError, match="--grpc-port"), ports.listen(Settings(port=0)):
        pass


def test_a_second_server_leaves_the_first_alone(server):
    done = server.command("serve", "--port", 0, "--grpc-port", 0)
    assert done.returncode == 2
    assert "in use" in done.stderr and "--db" in done.stderr
    assert server.command("backup", "copy.duckdb").returncode == 0


def test_a_file_that_is_no_store_is_left_untouched(fanwatch, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    done = fanwatch("serve", "--db", "notes.txt", "--port", 0, "--grpc-port", 0)
    assert done.returncode == 2 and "notes.txt" in done.stderr and "Traceback" not in done.stderr
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {"notes.txt": "mine"}


@pytest.mark.parametrize("signal_number", [signal.SIGTERM, signal.SIGINT])
def test_a_request_under_way_is_finished_before_it_stops(server, signal_number):
    spans, expected = build_run()
    body = encode(spans)
    head = f"POST /v1/traces HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\nExpect: 100-continue\r\n"
    with socket.create_connection(("127.0.0.1", server.port)) as sender:
        sender.sendall(f"{head}Content-Type: application/x-protobuf\r\n\r\n".encode())
        assert sender.recv(4096).startswith(b"HTTP/1.1 100")
        server.process.send_signal(signal_number)
        process = psutil.Process(server.process.pid)
        listening = (server.port, psutil.CONN_LISTEN)
        wait_for(lambda: listening not in [(c.laddr.port, c.status) for c in process.net_connections()])
        sender.sendall(body)
        assert sender.recv(4096).startswith(b"HTTP/1.1 200")
    assert server.stop() == 0
    assert not address_file(str(server.db)).exists()
    assert "Traceback" not in server.log

    assert server.start().wait_until_audited()["spans"] == len(spans)
    assert server.run(expected["run_id"])["verdict"] == "verified"


def test_every_acknowledged_span_is_audited_after_kill_9_under_load(server):
    acknowledged, seeds = {}, itertools.count()

    def keep_sending():
        with httpx.Client(headers={"content-type": "application/x-protobuf"}, timeout=None, trust_env=False) as client:
            for seed in seeds:
                spans, expected = build_run("refused_and_hidden", seed=seed)
                try:
                    client.post(f"{server.url}/v1/traces", content=encode(spans)).raise_for_status()
                except httpx.TransportError:
                    return
                acknowledged[expected["run_id"]] = len(spans), expected["spend"]["input_tokens"], "hidden_gap"

    with ThreadPoolExecutor(4) as pool:
        senders = [pool.submit(keep_sending) for _ in range(4)]
        wait_for(lambda: len(acknowledged) >= 100)
        children = psutil.Process(server.process.pid).children()
        server.kill()
    for sender in senders:
        sender.result()

    stats = server.start().wait_until_audited()
    runs = server.get("/api/v1/runs", limit=500)["runs"]
    found = {run["run_id"]: (run["span_count"], run["spend"]["input_tokens"], run["verdict"]) for run in runs}
    assert acknowledged.items() <= found.items()
    assert stats["spans"] == sum(run["span_count"] for run in runs)
    wait_for(lambda: not any(map(is_alive, children)), "the killed server's children to end")


def is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
