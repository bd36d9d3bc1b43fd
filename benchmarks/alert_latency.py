"""The time from the 200 for the span that breaks a cap to the webhook's arrival, idle, under load and flooded.

    python -m benchmarks.alert_latency [--samples 30] [--spans-per-second 5000]

A hidden gap takes the same path, after the settle time.
"""

import argparse
import json
import random
import statistics
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.load import REQUEST_SPANS, Load, typical
from tests.fanwatch.alerts.receivers import Hook
from tests.fanwatch.alerts.watching import LiveRun
from tests.servers import Server, wait_for

SENDERS = 4
FLOOD_RATE = 30_000  # spans a second: more than a server audits
PAUSE_SECONDS = 0.5  # between samples, on average


def measure(samples: int = 30, spans_per_second: int = 5000) -> dict[str, dict[str, float]]:
    """Milliseconds, on a fresh server. Among the load, about one run in ten alerts too."""
    hook = Hook()
    with TemporaryDirectory() as folder:
        server = Server(Path(folder), "--webhook", hook.url, "--settle", 2).start()
        try:
            _figures(hook, _break_caps(server, 1))  # the auditor's first batch loads the prices
            idle = _figures(hook, _break_caps(server, samples))
            under_load = _under_load(server, hook, samples, spans_per_second)
            flooded = _under_load(server, hook, samples, FLOOD_RATE)
            return {"idle": idle, "under_load": under_load, "flooded": flooded}
        finally:
            server.kill()
            hook.down()


def _under_load(server: Server, hook: Hook, samples: int, spans_per_second: int) -> dict[str, float]:
    seconds = (1.5 * samples + 6) * PAUSE_SECONDS
    bodies = Load.of(typical(int(seconds * spans_per_second))).bodies
    done, began = threading.Event(), time.perf_counter()

    def send(number: int) -> bool:
        is_late = done.wait(began + number * REQUEST_SPANS / spans_per_second - time.perf_counter())
        return not is_late and server.post(bodies[number]).is_success

    with ThreadPoolExecutor(SENDERS) as pool:
        accepted = pool.map(send, range(len(bodies)))
        time.sleep(4 * PAUSE_SECONDS)
        acknowledged = _break_caps(server, samples)
        time.sleep(2 * PAUSE_SECONDS)
        done.set()
        rate = sum(accepted) * REQUEST_SPANS / (time.perf_counter() - began)
    return _figures(hook, acknowledged) | {"spans_per_second": round(rate)}


def _break_caps(server: Server, samples: int) -> dict[str, float]:
    """When the deciding span of each run was acknowledged."""
    acknowledged = {}
    for _ in range(samples):
        run = LiveRun()
        server.send(run.pay(0.5))
        time.sleep(random.uniform(0.5, 1.5) * PAUSE_SECONDS)
        server.send(run.pay(0.6))
        acknowledged[run.run_id] = time.perf_counter()
    return acknowledged


def _figures(hook: Hook, acknowledged: dict[str, float]) -> dict[str, float]:
    arrived: dict[str, float] = {}

    def have_all_arrived() -> bool:
        arrived.update((post.json["run_id"], post.at) for post in hook.posts[len(arrived) :])
        return arrived.keys() >= acknowledged.keys()

    wait_for(have_all_arrived, "the alerts")
    milliseconds = [1000 * (arrived[run_id] - at) for run_id, at in acknowledged.items()]
    return {"median_ms": round(statistics.median(milliseconds)), "max_ms": round(max(milliseconds))}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--samples", type=int, default=30)
    parser.add_argument("--spans-per-second", type=int, default=5000)
    print(json.dumps(measure(**vars(parser.parse_args())), indent=2))
