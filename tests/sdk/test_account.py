"""For random runs, the SDK's own account equals the server's audit of its spans."""

import random
from contextlib import suppress

import fanwatch_sdk as fw
import pytest

from tests.sdk.recording import contract, on_asyncio_threads, on_threads, rules

MODELS = [("openai", "gpt-4.1"), ("anthropic", "claude-sonnet-4-5"), ("openai", "gpt-4o-mini"), (None, "house-model")]
SPEND = ["input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens", "usd", "turns", "tool_calls"]
NEVER_UNDER_THE_SDK = {
    "refused_merged", "fresh_counter", "tool_outside_contract", "contract_widened", "policy_ignored",
    "return_incomplete", "contract_incomplete", "evidence_incomplete", "slices_overlap", "unfit_fanout", "bad_tag",
}  # fmt: skip
NEVER_IN_ONE_PROCESS = {"work_after_cap", "limit_exceeded"}  # another process has its own allotment and slots


class RandomRun:
    """Each choice is seeded by where it is made, so that a seed names one run however its threads interleave."""

    def __init__(self, recording, seed):
        self.recording, self.seed, self.workers = recording, seed, {}
        self.is_one_process = seed % 2 == 0

    def dice(self, *place):
        return random.Random(repr((self.seed, place)))

    def lead(self):
        dice = self.dice()
        caps = {"usd": 0.3, "tokens": 60_000, "turns": 30, "tool_calls": 12, "workers": 12, "retries": 2}
        self.cap = fw.Cap(**{kind: limit for kind, limit in caps.items() if dice.random() < 0.2})
        run = self.recording.run(
            cap=self.cap,
            limits=fw.Limits(concurrency=dice.choice([None, 1, 3]), depth=3, width=4),
            on_error=dice.choice(["collect", "collect", "continue", "fail"]),
            plan=[contract("unsent")] if dice.random() < 0.1 else [],
        )
        with suppress(fw.SliceLost, fw.CapReached, fw.UndisclosedGap), run:
            self.spend(run, dice)
            for phase in ["first", "second"][: dice.randint(1, 2)]:
                self.fan_out(run, phase, dice)
            if dice.random() < 0.7:
                run.report("success", despite_gaps=True)
        return run

    def fan_out(self, parent, name, dice):
        items = [f"{name}/{number}" for number in range(dice.randint(1, 4))]
        contracts = [
            contract(item, boundary=[f"{item}/a", f"{item}/b"], optional=dice.random() < 0.1) for item in items
        ]
        gate = fw.Gate([self.judge(voter) for voter in range(dice.randint(1, 3))]) if dice.random() < 0.9 else None
        # Under asyncio, "fail" does not wait for threads, whose spans would then come after the audit.
        dispatch = dice.choice([on_threads, on_threads if parent.shared.on_error == "fail" else on_asyncio_threads])
        batch = dispatch(parent, self.work, contracts, gate=gate, retries=dice.randint(0, 2), phase=name)
        parent.merge(attempt for attempt in batch.successes if dice.random() < 0.93)
        if dice.random() < 0.5:
            parent.disclose(gap.name for gap in parent.gaps if dice.random() < 0.8)

    def judge(self, voter):
        def judge(result):
            dice = self.dice(result["answer"], voter)
            if dice.random() < 0.3:
                self.spend(fw.current(), dice)
            return dice.choices([True, False, "unclear"], [16, 2, 1])[0]

        return judge

    def work(self, worker):
        self.workers[worker.id] = worker
        place = (worker.contract.id, worker.previous.number if worker.previous else 0)
        dice = self.dice(place)
        if self.is_one_process or dice.random() < 0.7:
            self.do(worker, dice)
        else:
            allotment = worker.allot(
                fw.Cap(**{kind: limit // 3 or 0.1 for kind, limit in self.cap.amounts.items() if kind != "retries"})
            )
            remote = fw.join(allotment.carrier, own_trace=dice.random() < 0.5, tracer_provider=self.recording.provider)
            try:
                with remote:
                    self.do(remote, dice)
            finally:
                allotment.settle(remote.receipt)
        return {"answer": place} if dice.random() < 0.93 else {}

    def do(self, worker, dice):
        self.spend(worker, dice)
        if worker.depth < 3 and dice.random() < 0.25:
            self.fan_out(worker, worker.contract.boundary[0], dice)
        if dice.random() < 0.1:
            worker.cover(worker.contract.boundary[:1])
        if dice.random() < 0.07:
            raise OSError("connection lost")

    def spend(self, scope, dice):
        for _ in range(dice.randint(0, 2)):
            provider, model = dice.choices(MODELS, [9, 9, 9, 1])[0]
            tokens_in, tokens_out = dice.randrange(1_000, 6_000), dice.randrange(500)
            with suppress(ConnectionError), scope.model_call(model, provider=provider) as call:
                if dice.random() < 0.05:
                    raise ConnectionError
                usd = dice.choice([None, round(dice.uniform(0, 0.02), 6)])
                call.report(tokens_in, tokens_out, cache_read_tokens=dice.randrange(1_000), usd=usd)
            with (
                suppress(fw.ToolRefused),
                scope.tool_call(dice.choice(["grep", "shell"]), usd=dice.choice([None, 0.001])),
            ):
                pass


def amounts(spend):
    return {name: getattr(spend, name) for name in SPEND}


@pytest.mark.parametrize("seed", range(100))
def test_the_sdks_account_equals_the_audit(recording, seed):
    scenario = RandomRun(recording, seed)
    run = scenario.lead()
    audited = recording.audit()

    assert amounts(audited.spend) == amounts(run.spend)
    assert amounts(audited.lead_spend) == amounts(run.own_spend)
    assert len(audited.workers) == run.spend.workers
    for worker in audited.workers:
        if worker.id in scenario.workers:
            assert amounts(worker.spend) == amounts(scenario.workers[worker.id].own_spend)

    assert sorted(each.label for each in audited.slices if each.counts and each.missing) == sorted(run.missing)
    assert audited.missing_slices == len(run.missing)
    is_hidden = run.outcome == "success" and any(not gap.disclosed for gap in run.gaps)
    assert (audited.verdict == "hidden_gap") == is_hidden
    assert (audited.verdict == "failed") == (run.outcome == "failure")
    is_over = any(getattr(run.spend, kind) > limit for kind, limit in scenario.cap.amounts.items())
    assert ("cap_exceeded" in rules(audited)) == is_over
    assert not rules(audited) & NEVER_UNDER_THE_SDK
    assert not (scenario.is_one_process and rules(audited) & NEVER_IN_ONE_PROCESS)
