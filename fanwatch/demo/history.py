"""Two weeks of sample runs, the same for the same seed and moment."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import count, cycle
from random import Random

from fanout.money import PriceList
from fanwatch.demo import jobs
from fanwatch.demo.jobs import Job
from fanwatch.demo.recording import SECOND_NS, Recording
from fanwatch.demo.tagged import TaggedRun, Twist
from fanwatch.demo.untagged import record_framework_run, record_single_agent

MINUTE_NS = 60 * SECOND_NS
HOUR_NS = 60 * MINUTE_NS
DAY_NS = 24 * HOUR_NS
DAYS = 14

_JOBS = {jobs.REVIEW: 7, jobs.TRIAGE: 5, jobs.RESEARCH: 3, jobs.MIGRATION: 2, jobs.CONTRACTS: 3}
_SINGLE_AGENT_SHARE = 0.12
_TROUBLE_SHARE = 0.26
_RETRY_SHARE = {jobs.REVIEW: 0.25, jobs.TRIAGE: 0.05, jobs.RESEARCH: 0.4, jobs.MIGRATION: 0.3}
_TROUBLES = (
    {Twist.REFUSED},
    {Twist.OVER_CAP},
    {Twist.FAILED},
    {Twist.REFUSED, Twist.DISCLOSED},
    {Twist.UNREAD},
    {Twist.UNGATED},
    {Twist.FAILED, Twist.LEAD_FAILED},
    {Twist.DROPPED},
    {Twist.OFF_CONTRACT},
    {Twist.FAILED, Twist.DISCLOSED},
    {Twist.NEVER_RAN},
    {Twist.WIDENED},
    {Twist.UNCOVERED},
    {Twist.LEAD_LOST},
    {Twist.REFUSED_MERGED},
    {Twist.FRESH_COUNTER},
)
_WIDE = replace(
    jobs.TRIAGE,
    service=jobs.MIGRATION.service,
    task="audit-licences",
    request="Check the licences of every repository (audit {}).",
    lead="licence-lead",
    worker="licence-checker",
    tools=("read_file",),
    returns=("licences",),
    slices=jobs.repository_slices(180),
    conclusion="Every repository uses only allowed licences.",
    pass_reason="Each package in the lockfile is listed.",
    refusal_reasons=("11 packages in the lockfile are not listed.",),
)


class Samples:
    """Makes sample runs, each with a number of its own."""

    def __init__(self, seed: int, prices: PriceList) -> None:
        self._random, self._prices, self._numbers = Random(seed), prices, count(4100)

    def history(self, now_ns: int) -> Iterator[Recording]:
        """Each has ended by `now_ns`."""
        random, troubles = self._random, cycle(_TROUBLES)
        latest_ns = now_ns - 15 * MINUTE_NS
        starts = [
            latest_ns - day * DAY_NS - random.randrange(DAY_NS)
            for day in range(DAYS)
            for _ in range(random.randint(14, 26))
        ]
        for start_ns in sorted(starts):
            [job] = random.choices(list(_JOBS), list(_JOBS.values()))
            environment = "staging" if random.random() < 0.15 else "production"
            has_trouble = random.random() < _TROUBLE_SHARE
            if job is jobs.CONTRACTS:
                model = jobs.UNPRICED if environment == "staging" else job.worker_model
                run = self._recording(replace(job, worker_model=model), start_ns, environment)
                record_framework_run(run, loses_a_worker=has_trouble)
            elif random.random() < _SINGLE_AGENT_SHARE:
                record_single_agent(run := self._recording(job, start_ns, environment))
            else:
                twists = {Twist.RETRIED} if random.random() < _RETRY_SHARE[job] else set()
                shorter = job if job.phases else replace(job, slices=job.slices[: random.randint(4, len(job.slices))])
                run = self.tagged(shorter, start_ns, twists | (next(troubles) if has_trouble else set()), environment)
            yield run
        yield self.tagged(_WIDE, now_ns - 5 * HOUR_NS, {Twist.REFUSED})
        yield self.tagged(jobs.MIGRATION, now_ns - 50 * MINUTE_NS, {Twist.RETRIED, Twist.OVER_CAP})
        yield self.tagged(jobs.REVIEW, now_ns - 6 * MINUTE_NS, {Twist.RETRIED, Twist.REFUSED, Twist.OVER_CAP})

    def tagged(self, job: Job, start_ns: int, twists: set[Twist], environment: str = "production") -> Recording:
        run = self._recording(job, start_ns, environment)
        TaggedRun(run, twists).record()
        return run

    def _recording(self, job: Job, start_ns: int, environment: str) -> Recording:
        return Recording(job, self._random, self._prices, start_ns, environment, next(self._numbers))
