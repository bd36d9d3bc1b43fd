"""fanwatch as its users run it."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.load import Load
from benchmarks.senders import PATIENCE, over_http
from benchmarks.usage import Usage, wait_until_idle, watching
from tests.servers import Server, run_command

Send = Callable[[Server, list[bytes]], None]


@contextmanager
def fresh_server() -> Iterator[Server]:
    """Idle, on an empty store, with default settings."""
    with TemporaryDirectory() as folder:
        server = Server(Path(folder)).start()
        try:
            wait_until_idle(server.process.pid)
            yield server
        finally:
            server.kill()


def post(server: Server, bodies: list[bytes]) -> None:
    over_http(server.port, bodies)


def ingest(server: Server, load: Load, send: Send = post) -> Usage:
    """From the first byte until every span is durable and audited."""
    before = audited_spans(server)
    with watching(server.process.pid) as usage:
        send(server, load.bodies)
        stored = audited_spans(server) - before
    if stored != load.spans:
        raise RuntimeError(f"sent {load.spans} spans, and {stored} were stored")
    return usage


def audited_spans(server: Server, poll_seconds: float = 0.05) -> int:
    deadline = time.monotonic() + PATIENCE
    while (stats := server.get("/api/v1/stats"))["pending"]:
        if time.monotonic() > deadline:
            raise TimeoutError(f"the audit has not caught up: {stats}")
        time.sleep(poll_seconds)
    return int(stats["spans"])


def command_seconds(folder: Path, *arguments: object) -> float:
    began = time.perf_counter()
    done = run_command(*arguments, cwd=folder)
    if done.returncode not in (0, 1):  # `check` gives 1 for a hidden gap
        raise RuntimeError(f"fanwatch {arguments[0]} failed: {done.stderr}")
    return time.perf_counter() - began
