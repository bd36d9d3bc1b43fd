"""Measure fanwatch beside its peers, and write the tables of docs/performance.md."""

import argparse
import json
import os
import time
import traceback
from collections.abc import Callable
from pathlib import Path

from benchmarks import alert_latency, ingest, large, peers, replicas, sdk_overhead, table, waits
from benchmarks.plan import Figures, Plan

ROOT = Path(__file__).parents[1]


def _alerts(plan: Plan) -> Figures:
    for state, figures in alert_latency.measure(samples=max(3, plan.scaled(15))).items():
        yield from ((f"alert.{state}.{name}", value) for name, value in figures.items())


def _sdk(plan: Plan) -> Figures:
    for workers in sdk_overhead.WIDTHS:
        for mode in sdk_overhead.MODES:
            yield f"sdk.{workers}.{mode}", sdk_overhead.overhead_per_worker(plan.scaled(workers), mode)


SECTIONS: dict[str, Callable[[Plan], Figures]] = {
    "headline": ingest.headline,
    "peers": peers.measure,
    "interfaces": ingest.interfaces,
    "shapes": ingest.shapes,
    "starts": waits.starts,
    "visibility": waits.visibility,
    "browser": waits.browser,
    "large": large.measure,
    "alerts": _alerts,
    "sdk": _sdk,
    "replicas": replicas.measure,
}


def main() -> int:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("--only", nargs="*", choices=SECTIONS, help="these sections; other figures are kept")
    parser.add_argument("--scale", type=float, default=1, help="of every load; at any but 1 the tables are only shown")
    parser.add_argument("--results", type=Path, help="default, at scale 1: benchmarks/results.json")
    arguments = parser.parse_args()
    plan, failed = Plan(arguments.scale), []
    saved = arguments.results or (ROOT / "benchmarks" / "results.json" if plan.scale == 1 else None)
    results = json.loads(saved.read_text()) if saved and saved.exists() and arguments.only is not None else {}
    for section in SECTIONS if arguments.only is None else arguments.only:
        print(f"{time.strftime('%X')} {section}, at a load average of {os.getloadavg()[0]:.1f}", flush=True)
        results[section] = {}
        try:
            for name, value in SECTIONS[section](plan):
                results[section][name] = value if isinstance(value, str) else round(value, 3)
                print(f"  {name} = {results[section][name]}", flush=True)
                if saved:
                    saved.write_text(json.dumps(results, indent=1) + "\n")
        except Exception:  # the other sections are still worth their time
            traceback.print_exc()
            failed.append(section)
    print(tables := table.render({name: value for figures in results.values() for name, value in figures.items()}))
    if plan.scale == 1:
        table.replace_in(ROOT / "docs" / "performance.md", tables)
    if failed:
        print("Failed:", ", ".join(failed))
    return bool(failed)


if __name__ == "__main__":
    raise SystemExit(main())
