"""kill -9 under load. Set KILL_ROUNDS for a longer trial."""

import itertools
import os
import random
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import psutil

from store import open_store
from tests.runs import CASES, encode
from tests.servers import wait_for
from tests.store.helpers import build

SENDERS = 3


def send_until_refused(url, name, runs, acknowledged):
    """Returns the requests of the last runs that got no answer, for the retry that an exporter would make."""
    turns = itertools.count()
    with httpx.Client(base_url=url, headers={"content-type": "application/x-protobuf"}, trust_env=False) as client:
        while True:
            turn = next(turns)
            rnd = random.Random(f"{name}/{turn}")
            built = [build(rnd.choice(list(CASES)), f"{name}/{turn}/{n}") for n in range(10)]
            runs.update({run.run_id: run.expected["verdict"] for run in built})
            spans = [span for run in built for span in run.spans]
            for start in range(0, len(spans), 150):
                try:
                    client.post("/v1/traces", content=encode(spans[start : start + 150]), timeout=60).raise_for_status()
                except httpx.TransportError:
                    return spans[start:]
                acknowledged.append(len(spans[start : start + 150]))


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_every_acknowledged_span_is_there_once_and_audited(server):
    runs, acknowledged, rnd = {}, [], random.Random(0)
    for round_number in range(int(os.environ.get("KILL_ROUNDS", 3))):
        with ThreadPoolExecutor(SENDERS) as pool:
            before = len(acknowledged)
            senders = [
                pool.submit(send_until_refused, server.url, f"{round_number}/{n}", runs, acknowledged)
                for n in range(SENDERS)
            ]
            try:
                wait_for(lambda before=before: len(acknowledged) > before)
                time.sleep(rnd.uniform(0, 2))
                helpers = psutil.Process(server.process.pid).children()
            finally:
                server.kill()
        wait_for(lambda helpers=helpers: all(map(has_ended, helpers)), "the auditor's process to end")
        server.start()
        for sender in senders:
            server.send(sender.result())
            acknowledged.append(len(sender.result()))
    assert server.wait_until_audited()["spans"] == sum(acknowledged)
    server.stop()
    with open_store(server.db) as store:
        assert sorted(store.engine.query("SELECT run_id, verdict FROM runs").rows()) == sorted(runs.items())
        assert store.engine.query("SELECT sum(span_count) FROM runs").item() == sum(acknowledged)
