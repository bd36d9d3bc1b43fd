"""How long pages and API calls take to answer."""

import math
import time
from collections import defaultdict
from collections.abc import Iterable
from urllib.parse import quote

from benchmarks.plan import Figures
from tests.servers import Server

ADDRESSES = (
    "/",
    "/?since=all",
    "/runs",
    "/runs?verdict=hidden_gap&sort=usd",
    "/runs?q=no-such-run",
    "/runs/{run}",
    "/runs/{run}?worker={worker}",
    "/runs/{run}?view=spans",
    "/cost",
    "/cost?by=model&since=all",
    "/alerts",
    "/setup",
    "/api/v1/stats",
    "/api/v1/runs",
    "/api/v1/runs?verdict=hidden_gap&limit=500",
    "/api/v1/runs?q=no-such-run",
    "/api/v1/runs/{run}",
    "/api/v1/cost?by=task",
    "/api/v1/cost?by=model",
    "/api/v1/cost?by=day",
    "/metrics",
)


def answer_times(server: Server, name: str, turns: Iterable[object]) -> Figures:
    """Milliseconds at the 95th percentile, asking for each address once a turn, and for another run each turn."""
    runs = server.get("/api/v1/runs", verdict="hidden_gap", limit=500)["runs"]
    waits = defaultdict(list)
    for turn, _ in enumerate(turns):
        run = server.run(runs[turn * 37 % len(runs)]["run_id"])
        ids = {"run": quote(run["run_id"], safe=""), "worker": quote(run["workers"][0]["id"], safe="")}
        for address in ADDRESSES:
            began = time.perf_counter()
            _fetch(server, address.format(**ids))
            waits[address].append(1000 * (time.perf_counter() - began))
    for address, times in waits.items():
        yield f"{name}.{address}", p95(times)
    yield f"{name}.samples", len(waits[ADDRESSES[0]])
    yield f"{name}.worst", max(map(p95, waits.values()))


def p95(values: list[float]) -> float:
    return sorted(values)[math.ceil(0.95 * len(values)) - 1]


def _fetch(server: Server, address: str) -> None:
    """A page is asked for as the browser does it, through the callback that draws it."""
    if address.startswith(("/api/", "/metrics")):
        server.http.get(address).raise_for_status()
        return
    call = {
        "output": "..content.children...shown.data..",
        "outputs": [{"id": "content", "property": "children"}, {"id": "shown", "property": "data"}],
        "inputs": [
            {"id": "url", "property": "href", "value": server.url + address},
            {"id": "poll", "property": "n_intervals"},
            {"id": "notice", "property": "children"},
        ],
        "state": [{"id": "shown", "property": "data"}],
        "changedPropIds": ["url.href"],
    }
    page = server.http.post("/_dash-update-component", json=call).raise_for_status().text
    if "could not be drawn" in page or "No such " in page:
        raise RuntimeError(f"{address} was not drawn")
