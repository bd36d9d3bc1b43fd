"""Send 25 specialists, 5 at once, to child workflows in other processes, each with a trace of its own.

Each spends from an allotment of the run's cap. One fails and one returns over 512 KB. Both are collected.

--bug  The lead reads the successes, never looks at the failures, and reports success.
"""

import argparse
import multiprocessing
from concurrent.futures import Executor, ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from multiprocessing.synchronize import Barrier

import fanwatch_sdk as fw
from opentelemetry import trace
from support.program import command_line, start_tracing
from support.scripted import ScriptedModel

SERVICES = [
    f"{area}-{part}"
    for area in ("orders", "ledger", "catalog", "shipping", "identity")
    for part in ("api", "db", "cache", "queue", "jobs")
]


def diagnose(prompt: str) -> dict[str, str]:
    service = prompt.split()[1]
    if service == "ledger-db":
        raise ConnectionError("the provider closed the connection")
    return {"service": service, "health": "normal", "evidence": "x" * 600_000 if service == "catalog-cache" else "ok"}


lead = ScriptedModel("claude-sonnet-4-5", "anthropic", lambda prompt: prompt, context_tokens=8_000)
specialist = ScriptedModel("claude-haiku-4-5", "anthropic", diagnose, context_tokens=9_000)


@dataclass
class Reply:
    receipt: str
    report: dict[str, str] | None = None
    error: Exception | None = None


def child_workflow(carrier: str) -> Reply:
    """Runs in another process."""
    worker = fw.join(carrier, own_trace=True)
    try:
        with worker:
            with worker.tool_call("query_metrics"):
                pass
            report = specialist.ask(worker, worker.contract.objective, reserve_usd=0.03)
    except Exception as error:
        return Reply(worker.receipt, error=error)
    finally:
        trace.get_tracer_provider().force_flush()  # type: ignore[attr-defined]
    return Reply(worker.receipt, report)


def delegate(pool: Executor, worker: fw.Worker) -> dict[str, str] | None:
    allotment = worker.allot(fw.Cap(usd=0.05))
    reply = pool.submit(child_workflow, allotment.carrier).result()
    allotment.settle(reply.receipt)
    if reply.error:
        raise reply.error
    return reply.report


def triage(pool: Executor, options: argparse.Namespace) -> None:
    fit = fw.Fit(independent=True, discovered=True, exceeds_window=True, provable=True)
    limits = fw.Limits(width=25, concurrency=5, depth=1, result_bytes=512 * 1024)
    gate = fw.Gate(read=lambda contract: {"service": contract.id})
    contracts = [
        fw.Contract(name, f"Diagnose {name}", returns=["service", "health"], tools=["query_metrics"], boundary=[name])
        for name in SERVICES
    ]
    with fw.Run("incident-triage", fit=fit, cap=fw.Cap(usd=1, workers=25), limits=limits, on_error="collect") as run:
        batch = run.map(partial(delegate, pool), contracts, gate=gate)
        batch.merge()
        if options.bug:
            print(lead.ask(run, "All services are normal."))
            run.report("success", despite_gaps=True)
        else:
            print(lead.ask(run, f"{batch.succeeded} of {batch.total} services are normal. {run.disclose()}"))
            for failure in batch.failures:
                print(f"  {failure.contract.id}: {failure.reason}")
    print(f"Reported {run.outcome}, for ${run.spend.usd:.2f}.")


def start_child(options: argparse.Namespace, all_ready: Barrier) -> None:
    start_tracing("incident-specialist", options)
    all_ready.wait()


def main() -> None:
    options = command_line(__doc__).parse_args()
    start_tracing("incident-lead", options)
    processes = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(5, processes, start_child, (options, processes.Barrier(5))) as pool:
        list(pool.map(int, range(5)))  # have all five up before the run, as a workflow engine's would be
        triage(pool, options)


if __name__ == "__main__":
    main()
