"""Other trace stores under the same load, from the first byte sent until every span is in their store.

They are installed in $FANWATCH_PEERS_CACHE (default: a folder in the temp directory), with `uv` and, for Jaeger,
`micromamba`. They listen on loopback only, with their telemetry and update checks off.
"""

import json
import os
import re
import shutil
import signal
import sqlite3
import subprocess
import tempfile
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path

import httpx
import psutil

from benchmarks import thrift
from benchmarks.plan import Figures, Plan, fastest
from benchmarks.senders import HOST, PATIENCE, PROTOBUF, over_http
from benchmarks.usage import disk_bytes, family, wait_until_idle, watching

CACHE = Path(os.environ.get("FANWATCH_PEERS_CACHE") or Path(tempfile.gettempdir()) / "fanwatch-peers")
PORTS = range(23000, 23010)
PORT = PORTS[0]
_client = httpx.Client(trust_env=False, timeout=60)

Command = tuple[list[str], dict[str, str]]  # arguments, environment


class Peer(ABC):
    name: str
    packages: tuple[str, ...]
    health: str
    spans: int  # enough for a steady rate, in about a minute at most
    installer = "uv"

    def __init__(self, folder: Path) -> None:
        self.folder, self.store, self.home = folder, folder / "store", CACHE / self.name.lower()
        self.python = str(self.home / "bin" / "python")
        self.store.mkdir()

    @abstractmethod
    def command(self) -> Command: ...

    def install(self) -> None:
        subprocess.run(["uv", "venv", "-q", "--allow-existing", self.home], check=True)
        install = ["uv", "pip", "install", "-q", "--compile-bytecode", "--python", self.python, *self.packages]
        subprocess.run(install, check=True)

    def version(self) -> str:
        code = f"import importlib.metadata as m; print(m.version({self.packages[0]!r}))"
        return subprocess.check_output([self.python, "-c", code], text=True).strip()

    def encode(self, bodies: list[bytes]) -> list[bytes]:
        return bodies

    def send(self, bodies: list[bytes]) -> None:
        over_http(PORT, bodies)

    def stored(self) -> int:
        with closing(sqlite3.connect(f"{next(self.store.glob('*.db')).as_uri()}?mode=ro", 120, uri=True)) as database:
            return int(database.execute("SELECT count(*) FROM spans").fetchone()[0])

    @contextmanager
    def running(self) -> Iterator[int]:
        """Gives its pid, once it answers. It has a process group of its own, which is all that is ever signalled."""
        if any(c.laddr.port in PORTS and c.status == "LISTEN" for c in psutil.net_connections("tcp")):
            raise RuntimeError(f"{self.name} needs the ports from {PORTS[0]} to {PORTS[-1]}, and one is taken")
        arguments, settings = self.command()
        own = {"PATH": f"{self.home / 'bin'}{os.pathsep}{os.defpath}", "HOME": str(self.folder), "DO_NOT_TRACK": "1"}
        with (self.folder / "log").open("ab") as log:
            process = subprocess.Popen(
                arguments,
                env=own | settings | {"LITELLM_LOCAL_MODEL_COST_MAP": "True"},
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        try:
            self._wait_until_ready(process)
            yield process.pid
        finally:
            _stop(process)

    def _wait_until_ready(self, process: subprocess.Popen[bytes]) -> None:
        deadline = time.monotonic() + PATIENCE
        while process.poll() is None and time.monotonic() < deadline:
            with suppress(httpx.HTTPError):
                _get(PORT, self.health)
                return
            time.sleep(0.2)
        raise RuntimeError(f"{self.name} did not start:\n{(self.folder / 'log').read_text()[-3000:]}")


class Phoenix(Peer):
    name, health, spans = "Phoenix", "/healthz", 10_000
    packages = ("arize-phoenix", "opentelemetry-sdk==1.45.0")  # 20.26.1 fails to import with 1.46.2
    # Phoenix opens its gRPC port on every interface whatever PHOENIX_HOST says; this keeps it on loopback.
    _LAUNCH = f"""
import grpc, sys
from phoenix.server.main import main
make = grpc.aio.server
def server(*args, **kwargs):
    made = make(*args, **kwargs)
    add = made.add_insecure_port
    made.add_insecure_port = lambda address: add(address.replace("[::]", "{HOST}"))
    return made
grpc.aio.server = server
sys.exit(main())
"""

    def command(self) -> Command:
        return [self.python, "-c", self._LAUNCH, "serve"], {
            "PHOENIX_HOST": HOST,
            "PHOENIX_PORT": str(PORT),
            "PHOENIX_GRPC_PORT": str(PORTS[1]),
            "PHOENIX_WORKING_DIR": str(self.store),
            "PHOENIX_TELEMETRY_ENABLED": "false",
            "PHOENIX_ALLOW_EXTERNAL_RESOURCES": "false",
            "PHOENIX_DISABLE_AGENT_ASSISTANT": "true",
            "FASTMCP_CHECK_FOR_UPDATES": "off",
        }


class MLflow(Peer):
    name, health, spans = "MLflow", "/health", 50_000
    packages = ("mlflow",)

    def command(self) -> Command:
        address = ["--host", HOST, "--port", str(PORT)]
        stores = [
            f"--backend-store-uri=sqlite:///{self.store}/mlflow.db",
            f"--artifacts-destination={self.store}/files",
        ]
        return [self.python, "-m", "mlflow", "server", *address, *stores], {
            "MLFLOW_DISABLE_TELEMETRY": "true",
            "MLFLOW_MODEL_CATALOG_URI": "",
            "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
        }

    def send(self, bodies: list[bytes]) -> None:
        over_http(PORT, bodies, PROTOBUF | {"x-mlflow-experiment-id": "0"})


class Jaeger(Peer):
    """conda-forge's 1.31 predates Jaeger's OTLP receiver, so the same spans go as Thrift."""

    name, health, spans, installer = "Jaeger", "/api/services", 200_000, "micromamba"
    packages = ("jaeger-all-in-one=1.31",)
    _SERVICE = "review-bot"

    def install(self) -> None:
        create = ["micromamba", "create", "-q", "-y", "-p", str(self.home), "-c", "conda-forge", *self.packages]
        subprocess.run(create, check=True)

    def version(self) -> str:
        return str(json.loads(next((self.home / "conda-meta").glob("jaeger-all-in-one-*.json")).read_text())["version"])

    def command(self) -> Command:
        listeners = ["query.http-server.", "collector.http-server.", "admin.http.", "query.grpc-server."]
        listeners += ["collector.grpc-server.", "http-server."]
        listeners += [f"processor.{kind}.server-" for kind in ("jaeger-binary", "jaeger-compact", "zipkin-compact")]
        return [
            str(self.home / "bin" / "jaeger-all-in-one"),
            "--badger.ephemeral=false",
            f"--badger.directory-key={self.store / 'keys'}",
            f"--badger.directory-value={self.store / 'values'}",
            "--collector.queue-size=1000000",  # past the default 2,000 it acknowledges spans and drops them
            f"--reporter.grpc.host-port={HOST}:{PORTS[4]}",
            *(f"--{listener}host-port={HOST}:{port}" for listener, port in zip(listeners, PORTS, strict=False)),
        ], {"SPAN_STORAGE_TYPE": "badger", "JAEGER_DISABLED": "true"}  # no tracing of itself

    def encode(self, bodies: list[bytes]) -> list[bytes]:
        return [thrift.batch(body, self._SERVICE) for body in bodies]

    def send(self, bodies: list[bytes]) -> None:
        over_http(PORTS[1], bodies, {"Content-Type": "application/x-thrift"}, path="/api/traces")

    def stored(self) -> int:
        saved = rf'^jaeger_spans_saved_by_svc_total\{{.*result="ok".*svc="{self._SERVICE}".*\}} (\S+)$'
        return int(sum(map(float, re.findall(saved, _get(PORTS[2], "/metrics"), re.M))))


def measure(plan: Plan) -> Figures:
    for kind in (Jaeger, MLflow, Phoenix):
        if shutil.which(kind.installer):
            yield from fastest(kind.name, partial(_into_empty_store, kind, plan))
        else:
            print(f"{kind.name} is left out: it needs {kind.installer}.")


def _into_empty_store(kind: type[Peer], plan: Plan) -> Figures:
    with tempfile.TemporaryDirectory() as folder:
        peer = kind(Path(folder))
        if not (installed := peer.home / ".installed").exists():
            peer.install()
            installed.touch()
        yield from _ingest(peer, plan)


def _ingest(peer: Peer, plan: Plan) -> Figures:
    load = plan.typical.head(plan.scaled(peer.spans))
    bodies, deadline = peer.encode(load.bodies), time.monotonic() + PATIENCE
    with peer.running() as pid:
        wait_until_idle(pid)
        _require_loopback(peer, pid)
        empty = disk_bytes(peer.store)
        with watching(pid) as usage:
            peer.send(bodies)
            while (stored := peer.stored()) < load.spans:
                if time.monotonic() > deadline:
                    raise TimeoutError(f"{peer.name} stored {stored} of {load.spans} spans")
                time.sleep(0.1)
    yield f"{peer.name}.version", peer.version()
    yield from usage.figures(peer.name, load.spans)
    yield f"{peer.name}.disk", (disk_bytes(peer.store) - empty) / load.spans


def _require_loopback(peer: Peer, pid: int) -> None:
    listening = {c.laddr for p in family(pid) for c in p.net_connections() if c.status in ("LISTEN", "NONE")}
    if beyond := {address for address in listening if not address.ip.endswith(HOST)}:
        raise RuntimeError(f"{peer.name} listens beyond loopback: {beyond}")


def _stop(process: subprocess.Popen[bytes]) -> None:
    """Cleanly, which folds a write-ahead log into the store."""
    if process.poll() is None:
        processes = family(process.pid)
        os.killpg(process.pid, signal.SIGTERM)
        for survivor in psutil.wait_procs(processes, 30)[1]:
            with suppress(psutil.Error):
                survivor.kill()
        process.wait()


def _get(port: int, path: str) -> str:
    return _client.get(f"http://{HOST}:{port}{path}").raise_for_status().text
