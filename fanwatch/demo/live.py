"""Sample runs that are under way: each span is handed over when it ends, and each run has a successor."""

from dataclasses import dataclass

import polars as pl

from fanout.frame import SPAN_SCHEMA
from fanwatch.demo import jobs
from fanwatch.demo.history import Samples
from fanwatch.demo.jobs import Job
from fanwatch.demo.recording import decoded
from fanwatch.demo.tagged import Twist

_RUN_SECONDS = 12 * 60


@dataclass
class _Lane:
    job: Job
    twists: set[Twist]
    unsent: pl.DataFrame


class LiveRuns:
    def __init__(self, samples: Samples, now_ns: int) -> None:
        self._samples = samples
        self._lanes = [
            _Lane(job, twists, self._run(job, twists, now_ns, share_sent))
            for job, twists, share_sent in (
                (jobs.REVIEW, {Twist.RETRIED, Twist.NEAR_CAP}, 0.8),
                (jobs.RESEARCH, {Twist.RETRIED, Twist.NEAR_CAP}, 0.5),
                (jobs.MIGRATION, set(), 0.25),
            )
        ]

    def due(self, now_ns: int) -> pl.DataFrame:
        """The spans that have ended since the last call."""
        ended = [pl.DataFrame(schema=SPAN_SCHEMA)]
        for lane in self._lanes:
            ended.append(lane.unsent.filter(pl.col("end_ns") <= now_ns))
            lane.unsent = lane.unsent.filter(pl.col("end_ns") > now_ns)
            if lane.unsent.is_empty():
                lane.unsent = self._run(lane.job, lane.twists, now_ns, share_sent=0)
        return pl.concat(ended)

    def _run(self, job: Job, twists: set[Twist], now_ns: int, share_sent: float) -> pl.DataFrame:
        run = self._samples.tagged(job, now_ns, twists)
        ends = sorted(span.end for span in run.spans)
        run.pace = _RUN_SECONDS / ends[-1]
        run.start_ns -= run.at_ns(ends[int(len(ends) * share_sent)]) - now_ns
        return decoded([run])
