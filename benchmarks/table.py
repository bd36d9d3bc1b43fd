"""The figures as Markdown, each held to its target."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from math import isnan, nan
from pathlib import Path
from typing import Any

from benchmarks.large import ROUNDS
from benchmarks.reading import ADDRESSES
from benchmarks.sdk_overhead import MODES, WIDTHS

Results = dict[str, Any]  # a figure that was not measured is NaN
Row = Sequence[str]

_MARKS = "<!-- written by scripts/benchmark -->", "<!-- end of what it writes -->"
_PEERS = {"Jaeger": 2, "MLflow": 25, "Phoenix": 300}  # the lead that is aimed at
_SHAPES = {
    "prompts": "4 KB of prompt on every model call",
    "wide": "one run of 100,000 spans",
    "small": "200 senders, 1 to 10 spans a request",
    "captures": "real frameworks' captures, under new ids",
}
_COMMANDS = ("reaudit", "export", "backup", "prune", "cost")
_CLIFF = 0.25  # of the typical rate


def render(figures: Results) -> str:
    r = defaultdict(lambda: nan, figures)
    reads = ((f"`{address}`", _n(r[f"idle_reads.{address}"]), _n(r[f"busy_reads.{address}"])) for address in ADDRESSES)
    rounds = (1, 2, 5, 10, 15, ROUNDS)
    growth = [
        ("spans a second", *(_n(r[f"round{number}.rate"]) for number in rounds)),
        ("peak MB", *(_n(r[f"round{number}.peak_mb"]) for number in rounds)),
    ]
    sizes = (_n(number * r["round1.spans"] / 1e6, 1) for number in rounds)
    tables = [
        _table("Targets", ("what", "measured", "target", "result"), *_targets(r)),
        _table(
            "Ingest, beside the peers",
            (
                "store and load",
                "spans",
                "spans a second",
                "slowest try",
                "CPU µs a span",
                "peak MB",
                "disk bytes a span",
            ),
            *_footprints(r),
        ),
        _table("As the store grows", ("million spans stored", *sizes), *growth),
        _table("Pages and API at 10 million spans", ("95th percentile, ms", "idle", "during ingest"), *reads),
        _table(
            "One replica on ClickHouse",
            ("role", "spans a second", "its CPU µs a span", "the engine's", "peak MB"),
            *_replicas(r),
        ),
        _table("The SDK, in CPU µs a worker beyond its spans", ("workers in the run", *map(_n, WIDTHS)), *_sdk(r)),
        _table("Other figures", ("what", "measured"), *_others(r)),
    ]
    return "\n\n".join(tables)


def replace_in(page: Path, tables: str) -> None:
    before, _, after = re.split("|".join(map(re.escape, _MARKS)), page.read_text())
    page.write_text(f"{before}{_MARKS[0]}\n\n{tables}\n\n{_MARKS[1]}{after}")


def _targets(r: Results) -> Iterator[Row]:
    http = r["http.rate"]
    yield _at_least("Ingest, typical runs, HTTP protobuf", http, 60_000, " spans/s")
    for peer, lead in _PEERS.items():
        yield _at_least(f"The same, against {peer}", http / r[f"{peer}.rate"], lead, " times", digits=1)
    ways = {"grpc": "gRPC", "json": "OTLP JSON", "import": "`fanwatch import`", "check": "`fanwatch check`"}
    for way, label in ways.items():
        rate = r[f"{way}.rate"]
        yield _at_least(label, 100 * rate / http, 95 if way == "grpc" else 50, "% of HTTP", f"{_n(rate)} spans/s")
    for shape, label in _SHAPES.items():
        rate, heavier = r[f"{shape}.rate"], r[f"{shape}.sent_bytes"] / r["http.sent_bytes"]
        note = f"{_n(rate)} spans/s" + (f", each {heavier:.0f} times as large" if heavier > 1.5 else "")
        yield _at_least(f"No cliff: {label}", 100 * rate / http, 100 * _CLIFF, "% of typical", note)
    share, note = 100 * r["large.rate"] / r["large.first_rate"], f"{_n(r['large.rate'])} spans/s"
    yield _at_least("Ingest of the tenth million", share, 80, "% of the first", note)
    yield _under("Slowest page or API call at 10 million spans", r["idle_reads.worst"], 300, " ms")
    yield _under("The same, during full-rate ingest", r["busy_reads.worst"], 1000, " ms")
    yield _under("A run of 1,000 workers and 50,000 spans, in Chromium", r["browser.seconds"], 1, " s", digits=2)
    yield _under("The same, on a browser's first visit", r["browser.first_seconds"], 1, " s", digits=2)
    yield _under("The same run's span waterfall", r["browser.spans_seconds"], 1, " s", digits=2)
    yield _under("Acknowledged to visible, at 5,000 spans/s", r["visible.seconds"], 1, " s", digits=2)
    yield _under("Peak memory, filling to 10 million spans", r["large.peak_mb"], 1000, " MB")
    yield _under("Disk for a typical span, at 10 million", r["large.disk"], 150, " bytes")
    yield _under("Start to ready", r["ready.seconds"], 2, " s", digits=2)
    yield _under("`fanwatch --help`", r["help.seconds"], 0.3, " s", digits=2)
    yield _under("`fanwatch check` on one run", r["check_small.seconds"], 1, " s", digits=2)
    yield _under("Idle", r["idle.percent"], 1, "% of a core", digits=1)
    for command in _COMMANDS:
        early, late = r[f"early.{command}"], r[f"late.{command}"]
        label, note = f"`fanwatch {command}`, 10 million against 1", f"{_n(late, 1)} s, {_n(early, 1)} s"
        yield _under(label, late / early, 10, " times", note, digits=1)
    slowest = max(r[f"sdk.{workers}.{mode}"] for workers in WIDTHS for mode in MODES)
    yield _under("The SDK's CPU time beyond its spans, at its worst", slowest, 200, " µs a worker")


def _footprints(r: Results) -> Iterator[Row]:
    labels = {"http": "fanwatch, typical runs"}
    labels |= {peer: f"{peer} {r.get(f'{peer}.version', '')}, typical runs" for peer in _PEERS}
    labels |= {name: f"fanwatch, {label}" for name, label in ({"grpc": "gRPC", "json": "OTLP JSON"} | _SHAPES).items()}
    for name, label in labels.items():
        figures = "spans", "rate", "slowest_rate", "cpu_us", "peak_mb", "disk"
        yield label, *(_n(r[f"{name}.{figure}"]) for figure in figures)


def _replicas(r: Results) -> Iterator[Row]:
    for role in ("ingest", "audit"):
        yield role, *(_n(r[f"replica.{role}.{figure}"]) for figure in ("rate", "cpu_us", "engine_us", "peak_mb"))


def _others(r: Results) -> Iterator[Row]:
    bare = r["bare.rate"]
    yield "Bare DuckDB insert of the same span rows", f"{_n(bare)} a second; fanwatch is at {r['http.rate'] / bare:.0%}"
    yield "Ingest while pages are asked for without pause", f"{_n(r['busy_reads.rate'])} spans/s"
    yield "Peak memory in that time", f"{_n(r['busy_reads.peak_mb'])} MB"
    yield "Peak memory of the server during the commands, at 10 million spans", f"{_n(r['late.peak_mb'])} MB"
    yield "Disk for a typical span on ClickHouse", f"{_n(r['replica.disk'])} bytes"
    yield "Memory when idle", f"{_n(r['idle.peak_mb'])} MB"
    for state, label in {
        "idle": "idle",
        "under_load": f"at {_n(r['alert.under_load.spans_per_second'])} spans/s",
        "flooded": f"flooded with {_n(r['alert.flooded.spans_per_second'])} spans/s",
    }.items():
        median, most = (_n(r[f"alert.{state}.{figure}_ms"]) for figure in ("median", "max"))
        yield f"From the span that breaks a cap to the webhook, {label}", f"median {median} ms, at most {most} ms"


def _sdk(r: Results) -> Iterator[Row]:
    for mode in MODES:
        yield mode, *(_n(r[f"sdk.{workers}.{mode}"]) for workers in WIDTHS)


def _at_least(what: str, value: float, target: float, unit: str, note: str = "", digits: int = 0) -> Row:
    return _judged(what, value, unit, note, digits, f"at least {target:,g}", value >= target)


def _under(what: str, value: float, target: float, unit: str, note: str = "", digits: int = 0) -> Row:
    return _judged(what, value, unit, note, digits, f"at most {target:,g}", value <= target)


def _judged(what: str, value: float, unit: str, note: str, digits: int, target: str, is_met: bool) -> Row:
    target += "%" * unit.startswith("%")
    if isnan(value):
        return what, "", target, "not measured"
    return what, _n(value, digits) + unit + (f" ({note})" if note else ""), target, "met" if is_met else "**missed**"


def _n(value: float, digits: int = 0) -> str:
    """Whole numbers keep three figures, as no more of them repeat."""
    if isnan(value):
        return "?"
    return f"{value:,.{digits}f}" if digits else f"{float(f'{value:.3g}'):,.0f}"


def _table(title: str, head: Row, *rows: Row) -> str:
    lines = (f"| {' | '.join(row)} |" for row in (head, ["---"] * len(head), *rows))
    return "\n".join((f"## {title}", "", *lines))
