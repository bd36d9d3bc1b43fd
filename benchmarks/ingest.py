"""Ingest into an empty store: by each way in, and in each shape."""

import random
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb

from benchmarks.load import Load, captured, typical, wide, with_prompts
from benchmarks.plan import Figures, Plan, fastest
from benchmarks.senders import CONNECTIONS, JSON, over_grpc, over_http
from benchmarks.serving import Send, command_seconds, fresh_server, ingest, post
from ingest.protobuf import decode

SMALL_SENDERS = 200


def headline(plan: Plan) -> Figures:
    yield from _into_empty_store("http", plan.typical)
    yield "bare.rate", _bare_insert_rate(plan.typical)


def interfaces(plan: Plan) -> Figures:
    yield from _into_empty_store("grpc", plan.typical, lambda server, bodies: over_grpc(server.grpc_port, bodies))
    as_json = plan.typical.head(plan.scaled(200_000)).as_json()
    yield from _into_empty_store("json", as_json, lambda server, bodies: over_http(server.port, bodies, JSON))
    yield from fastest("import", lambda: _from_a_file(plan.typical, "import", "--db", "store.duckdb"))
    yield from fastest("check", lambda: _from_a_file(plan.typical, "check"))


def shapes(plan: Plan) -> Figures:
    yield from _into_empty_store("prompts", Load.of(with_prompts(plan.scaled(100_000))))
    yield from _into_empty_store("wide", Load.of(wide(plan.scaled(100_000)).spans))
    small = Load.of(typical(plan.scaled(100_000)), iter(lambda: random.randint(1, 10), 0))
    yield from _into_empty_store(
        "small", small, lambda server, bodies: over_http(server.port, bodies, connections=SMALL_SENDERS)
    )
    yield from _into_empty_store("captures", captured(plan.scaled(100_000)))


def _from_a_file(load: Load, command: str, *flags: str) -> Figures:
    with TemporaryDirectory() as folder:
        load.save_framed(file := Path(folder) / "traces.pb")
        yield f"{command}.rate", load.spans / command_seconds(Path(folder), command, *flags, file)


def _into_empty_store(name: str, load: Load, send: Send = post) -> Figures:
    return fastest(name, lambda: _served(name, load, send))


def _served(name: str, load: Load, send: Send) -> Figures:
    with fresh_server() as server:
        usage = ingest(server, load, send)
        server.stop()  # which folds the log into the file
        yield from usage.figures(name, load.spans)
        yield f"{name}.sent_bytes", sum(map(len, load.bodies)) / load.spans
        yield f"{name}.disk", server.db.stat().st_size / load.spans


def _bare_insert_rate(load: Load) -> float:
    """The spans' rows, decoded beforehand, into a plain table, with one commit for a request from each connection."""
    starts = range(0, len(load.bodies), CONNECTIONS)
    commits = [decode(load.bodies[start : start + CONNECTIONS]).spans.to_arrow() for start in starts]
    with TemporaryDirectory() as folder, duckdb.connect(Path(folder) / "bare.duckdb") as database:
        database.from_arrow(commits[0].slice(0, 0)).create("spans")
        began = time.perf_counter()
        for rows in commits:
            database.from_arrow(rows).insert_into("spans")
        return load.spans / (time.perf_counter() - began)
