"""One server, filled to ten million spans a day's worth at a time, with the commands timed on the way."""

import statistics
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.load import DAY, Load
from benchmarks.plan import Figures, Plan
from benchmarks.reading import answer_times
from benchmarks.serving import command_seconds, fresh_server, ingest
from benchmarks.usage import Usage, wait_until_idle, watching
from tests.servers import Server

ROUNDS = 20
_EARLY_ROUNDS = 2  # a tenth
_BUSY_ROUNDS = 2


def measure(plan: Plan) -> Figures:
    day, rounds = plan.typical, list[Usage]()
    with fresh_server() as server:
        for number in range(1, ROUNDS + 1):
            rounds.append(ingest(server, day.renewed((number - ROUNDS) * DAY)))
            yield from rounds[-1].figures(f"round{number}", day.spans)
            if number == _EARLY_ROUNDS:
                yield from _commands(server, "early", median_age_days=ROUNDS - _EARLY_ROUNDS // 2)
        yield "large.spans", ROUNDS * day.spans
        yield "large.first_rate", day.spans / statistics.mean(usage.seconds for usage in rounds[:_EARLY_ROUNDS])
        yield "large.rate", day.spans / statistics.mean(usage.seconds for usage in rounds[-_EARLY_ROUNDS:])
        yield "large.peak_mb", max(usage.peak_mb for usage in rounds)
        yield "large.disk", server.db.stat().st_size / (ROUNDS * day.spans)
        wait_until_idle(server.process.pid)
        yield from answer_times(server, "idle_reads", range(20))
        yield from _commands(server, "late", median_age_days=ROUNDS // 2)
        yield from _reads_during_ingest(server, day)


def _reads_during_ingest(server: Server, day: Load) -> Figures:
    load = Load([body for _ in range(_BUSY_ROUNDS) for body in day.renewed().bodies], _BUSY_ROUNDS * day.spans)
    with ThreadPoolExecutor(1) as pool:
        ingesting = pool.submit(ingest, server, load)
        yield from answer_times(server, "busy_reads", iter(ingesting.done, True))
        yield from ingesting.result().figures("busy_reads", load.spans)


def _commands(server: Server, name: str, median_age_days: int) -> Figures:
    """Through the server. Only `prune`, which removes the older half, works on the backup."""
    with TemporaryDirectory() as scratch, watching(server.process.pid) as usage:
        backup = Path(scratch) / "backup.duckdb"
        commands = {
            "cost": ("--db", server.db),
            "backup": ("--db", server.db, backup),
            "export": ("--db", server.db, Path(scratch) / "export"),
            "prune": ("--db", backup, "--older-than", f"{median_age_days}d"),
            "reaudit": ("--db", server.db),
        }
        for command, arguments in commands.items():
            yield f"{name}.{command}", command_seconds(server.folder, command, *arguments)
    yield f"{name}.peak_mb", usage.peak_mb
