"""The real program as a subprocess, on free loopback ports."""

import os
import random
import re
import signal
import subprocess
import sys
import time
from urllib.parse import quote

import httpx

from fanwatch.address_file import ServerAddress, address_file, read_address
from tests.runs import CASES, SECOND, Run, encode, tag

FANWATCH = [sys.executable, "-m", "fanwatch"]
PATIENCE = 90  # seconds; only ever used up by a test that fails


def wait_for(condition, what="the condition", seconds=PATIENCE):
    """The first true value that `condition` gives."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.03)
    return value


def environment(extra=None):
    """This process's variables, without any settings of whoever runs the tests."""
    own = {name: value for name, value in os.environ.items() if not name.startswith(("FANWATCH_", "OTEL_"))}
    return own | (extra or {})


def run_command(*arguments, cwd, env=None, input=None):
    """Runs `fanwatch ARGUMENTS` to its end. Output is text; `input` is bytes."""
    command = [*FANWATCH, *map(str, arguments)]
    done = subprocess.run(command, cwd=cwd, env=environment(env), input=input or b"", capture_output=True)
    return subprocess.CompletedProcess(command, done.returncode, done.stdout.decode(), done.stderr.decode())


def build_run(case="clean", *, seed=None, run_id=None, age=60):
    """A run of `tests.runs` that started `age` seconds ago: its spans, and what its audit must say."""
    run = Run(random.Random(seed), time.time_ns() - int(age * SECOND))
    expected = CASES[case](run)
    if run_id is not None:
        tag(run.spans[-1], {"fanout.run.id": run_id})  # the lead's span
        expected["run_id"] = run_id
    return run.spans, expected


class Server:
    """`fanwatch serve` in a folder of its own. A restart keeps the store and the ports."""

    def __init__(self, folder, *flags, config=None, env=None, db=None):
        folder.mkdir(parents=True, exist_ok=True)
        self.folder, self.flags, self.env = folder, [str(flag) for flag in flags], env or {}
        self.db, self.config = db or folder / "store.duckdb", folder / "fanwatch.toml"
        if config is not None:
            self.config.write_text(config)
        self.port = self.grpc_port = 0
        self.process = self.http = self.url = None

    def start(self):
        ports = ["--port", str(self.port), "--grpc-port", str(self.grpc_port)]
        with (self.folder / "log").open("ab") as log:
            self._log_start = log.tell()
            self.process = subprocess.Popen(
                [*FANWATCH, "serve", "--db", str(self.db), *ports, *self.flags],
                cwd=self.folder,
                env=environment(self.env),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        address = wait_for(self._own_address, "the server to start")
        self.url, self.port, self.grpc_port = address.url, httpx.URL(address.url).port, address.grpc_port
        self.admin_token = address.admin_token
        self.http = httpx.Client(
            base_url=self.url, headers=self._bearer("FANWATCH_VIEWER_TOKEN"), timeout=PATIENCE, trust_env=False
        )
        return self

    def stop(self, signal_number=signal.SIGTERM):
        """Returns the exit status."""
        if self.http:
            self.http.close()
        self.process.send_signal(signal_number)
        try:
            return self.process.wait(PATIENCE)
        finally:
            self.process.kill()

    def kill(self):
        self.stop(signal.SIGKILL)

    def restart(self):
        self.stop()
        return self.start()

    @property
    def log(self):
        """All that it has printed, over every start."""
        return (self.folder / "log").read_text()

    def post(self, body, content_type="application/x-protobuf"):
        headers = {"content-type": content_type} | self._bearer("FANWATCH_INGEST_TOKEN")
        return self.http.post("/v1/traces", content=body, headers=headers)

    def send(self, spans, service="review-bot"):
        """Posts protobuf spans, such as `tests.runs.Run.spans`."""
        self.post(encode(spans, service)).raise_for_status()

    def send_case(self, case="clean", *, service="review-bot", **options):
        """Posts a run of `build_run`, waits for its audit, and returns what that must say."""
        spans, expected = build_run(case, **options)
        self.send(spans, service)
        self.wait_until_audited()
        return expected

    def wait_until_audited(self):
        """Returns the stats."""
        return wait_for(lambda: not (stats := self.get("/api/v1/stats"))["pending"] and stats, "the audit")

    def get(self, path, **parameters):
        return self.http.get(path, params=parameters or None).raise_for_status().json()

    def run(self, run_id):
        return self.get(f"/api/v1/runs/{quote(run_id, safe='')}")

    def command(self, name, *arguments, input=None):
        """Runs `fanwatch NAME --db` on this server's store, in its folder, whether or not it is up."""
        return run_command(name, "--db", self.db, *arguments, cwd=self.folder, env=self.env, input=input)

    def _own_address(self):
        assert self.process.poll() is None, f"the server ended with status {self.process.returncode}:\n{self.log}"
        if address_file(str(self.db)) is None:  # on a ClickHouse server
            found = re.search(r"Roles .* at (\S+)\n", self.log[self._log_start :])
            return found and ServerAddress(found[1], 0, "", self.process.pid)
        address = read_address(str(self.db))
        return address if address and address.pid == self.process.pid else None

    def _bearer(self, variable):
        return {"authorization": f"Bearer {self.env[variable]}"} if variable in self.env else {}
