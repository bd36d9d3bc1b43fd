"""What one replica of each role does on ClickHouse. The engine is chdb, served over HTTP from this process."""

import time
from contextlib import ExitStack, closing
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.plan import Figures, Plan
from benchmarks.serving import audited_spans, post
from benchmarks.usage import wait_until_idle, watching
from store import open_store
from tests.servers import Server


def measure(plan: Plan) -> Figures:
    """One role at a time, so that each shares the machine with the engine alone."""
    from tests.store.gateway import Gateway  # loading chdb takes seconds

    load = plan.typical.head(plan.scaled(300_000))
    with TemporaryDirectory() as name, closing(Gateway(Path(name) / "engine")) as gateway, ExitStack() as stack:
        url = gateway.url("fanwatch")

        def started(roles: str) -> Server:
            server = Server(Path(name) / roles, "--roles", roles, db=url).start()
            stack.callback(server.kill)
            return server

        replica = started("ingest,web")
        wait_until_idle(replica.process.pid)
        before = time.process_time()
        with watching(replica.process.pid) as usage:
            post(replica, load.bodies)
        yield from usage.figures("replica.ingest", load.spans)
        yield "replica.ingest.engine_us", 1e6 * (time.process_time() - before) / load.spans

        auditor, before = started("audit"), time.process_time()
        with watching(auditor.process.pid) as usage:
            if (stored := audited_spans(replica, poll_seconds=0.5)) != load.spans:
                raise RuntimeError(f"sent {load.spans} spans, and {stored} were stored")
        yield from usage.figures("replica.audit", load.spans)
        yield "replica.audit.engine_us", 1e6 * (time.process_time() - before) / load.spans
        with open_store(url, create=False) as store:
            yield "replica.disk", store.engine.size() / load.spans
