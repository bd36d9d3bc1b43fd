"""What a program uses, over all its processes."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from benchmarks.plan import Figures


@dataclass
class Usage:
    seconds: float = 0
    cpu_seconds: float = 0
    peak_mb: float = 0  # resident; pages that processes share count for each

    def figures(self, name: str, spans: int) -> Figures:
        yield f"{name}.spans", spans
        yield f"{name}.rate", spans / self.seconds
        yield f"{name}.cpu_us", self.cpu_seconds / spans * 1e6
        yield f"{name}.peak_mb", self.peak_mb


def family(pid: int) -> list[psutil.Process]:
    top = psutil.Process(pid)
    return [top, *top.children(recursive=True)]


def cpu_seconds(pid: int) -> float:
    total = 0.0
    for process in family(pid):
        with suppress(psutil.Error):
            total += sum(process.cpu_times()[:4])
    return total


@contextmanager
def watching(pid: int) -> Iterator[Usage]:
    """The figures are there once the block has ended."""
    usage, ended, processes = Usage(), threading.Event(), family(pid)

    def sample() -> None:
        while True:
            with suppress(psutil.Error):
                usage.peak_mb = max(usage.peak_mb, sum(process.memory_info().rss for process in processes) / 1e6)
            if ended.wait(0.1):
                return

    sampler = threading.Thread(target=sample)
    sampler.start()
    cpu_before, began = cpu_seconds(pid), time.perf_counter()
    try:
        yield usage
        usage.seconds, usage.cpu_seconds = time.perf_counter() - began, cpu_seconds(pid) - cpu_before
    finally:
        ended.set()
        sampler.join()


def wait_until_idle(pid: int) -> None:
    """So that start-up work is not charged to the load."""
    for _ in range(120):
        before = cpu_seconds(pid)
        time.sleep(1)
        if cpu_seconds(pid) - before < 0.05:
            return


def disk_bytes(folder: Path) -> int:
    """Without the holes in sparse files."""
    stats = [path.stat() for path in folder.rglob("*") if path.is_file()]
    return sum(min(stat.st_size, stat.st_blocks * 512) for stat in stats)
