"""What a person waits for: a start, a run to show up, a large run in the browser."""

import shutil
import statistics
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

from playwright.sync_api import Page, sync_playwright

from benchmarks.load import REQUEST_SPANS, Load, typical, wide
from benchmarks.plan import Figures, Plan
from benchmarks.reading import p95
from benchmarks.senders import over_http
from benchmarks.serving import command_seconds, fresh_server, ingest
from benchmarks.usage import watching
from tests.servers import Server, build_run, wait_for

REPEATS = 5
STEADY_RATE = 5000  # spans a second


def starts(plan: Plan) -> Figures:
    with TemporaryDirectory() as name:
        folder = Path(name)
        Load.of(typical(1)).save_framed(file := folder / "run.pb")
        yield "help.seconds", _median(lambda: command_seconds(folder, "--help"))
        yield "check_small.seconds", _median(lambda: command_seconds(folder, "check", file))
    yield "ready.seconds", _median(_seconds_to_ready)
    with fresh_server() as server:
        ingest(server, plan.typical.head(plan.scaled(20_000)))
        time.sleep(12)  # for its alerts to settle
        with watching(server.process.pid) as usage:
            time.sleep(max(2, plan.scaled(15)))
    yield "idle.percent", 100 * usage.cpu_seconds / usage.seconds
    yield "idle.peak_mb", usage.peak_mb


def visibility(plan: Plan) -> Figures:
    """From a run's 200 until the API has it, beside a steady stream."""
    load, waits = plan.typical.head(STEADY_RATE * max(3, plan.scaled(15))), []
    with fresh_server() as server, ThreadPoolExecutor(1) as pool:
        sending = pool.submit(over_http, server.port, _paced(load.bodies), connections=1)
        while not sending.done():
            spans, expected = build_run()
            server.send(spans)
            began = time.perf_counter()
            wait_for(lambda: server.http.get(f"/api/v1/runs/{expected['run_id']}").is_success)  # noqa: B023
            waits.append(time.perf_counter() - began)
            time.sleep(0.13)
        sending.result()
    yield "visible.seconds", p95(waits)


def browser(plan: Plan) -> Figures:
    """From the address bar until the page is drawn, with the scripts not yet cached and then cached."""
    run = wide(plan.scaled(50_000))
    with (
        fresh_server() as server,
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=shutil.which("chromium")) as chromium,
    ):
        ingest(server, Load.of(run.spans))
        page, address = chromium.new_page(), f"{server.url}/runs/{run.run_id}"
        yield "browser.first_seconds", _seconds_to_show(page, address)
        yield "browser.seconds", _median(lambda: _seconds_to_show(page, address))
        yield "browser.spans_seconds", _median(lambda: _seconds_to_show(page, address + "?view=spans"))


def _seconds_to_show(page: Page, address: str) -> float:
    page.goto("about:blank")
    began = time.perf_counter()
    page.goto(address, wait_until="commit")
    page.wait_for_selector("html[data-shown]")
    seconds = time.perf_counter() - began
    if page.title().startswith(("No such", "This page could not")):
        raise RuntimeError(f"{address} was not drawn")
    return seconds


def _seconds_to_ready() -> float:
    with TemporaryDirectory() as folder:
        began = time.perf_counter()
        server = Server(Path(folder)).start()
        try:
            server.http.get("/healthz").raise_for_status()
            return time.perf_counter() - began
        finally:
            server.kill()


def _paced(bodies: list[bytes]) -> Iterator[bytes]:
    began = time.perf_counter()
    for number, body in enumerate(bodies):
        time.sleep(max(0, began + number * REQUEST_SPANS / STEADY_RATE - time.perf_counter()))
        yield body


def _median(seconds: Callable[[], float]) -> float:
    return statistics.median(seconds() for _ in range(REPEATS))
