"""Research a question, then follow leads until the dollar cap ends the run.

A decision model holds each claim against its source. It refuses one, whose replacement passes.

--bug         The refused question is not asked again. The lead admits only the leads that the cap cut, and reports
              success.
--no-reserve  Calls reserve nothing, so the last one starts under the cap and ends over it.
"""

from dataclasses import dataclass
from functools import partial

import fanwatch_sdk as fw
from support.program import command_line, start_tracing
from support.scripted import ScriptedModel

SOURCES = {
    "pricing": "The managed queue costs 40 cents for a million messages.",
    "ordering": "Order is kept within a partition only.",
    "retention": "Messages are kept for 14 days at most.",
    "migration": "The old and new queues can run side by side.",
}
LEADS = {
    "egress-fees": "Traffic between regions is billed apart.",
    "partition-limits": "A topic has at most 256 partitions.",
    "replay-speed": "Replay is throttled to twice the live rate.",
    "outage-history": "There were two regional outages last year.",
    "client-support": "Clients exist for six languages.",
}
LIBRARY = SOURCES | LEADS


@dataclass
class Claim:
    claim: str
    quote: str


def write_claim(prompt: str) -> Claim:
    topic = next(topic for topic in LIBRARY if topic in prompt)
    if topic == "retention" and "refused" not in prompt:
        return Claim("Messages are kept forever.", quote="Messages are kept indefinitely.")
    return Claim(LIBRARY[topic], quote=LIBRARY[topic])


def score_support(prompt: str) -> float:
    quote, source = prompt.split("\n")
    return 0.96 if quote in source else 0.07


planner = ScriptedModel("claude-sonnet-4-5", "anthropic", lambda prompt: list(SOURCES), context_tokens=3_000)
researcher = ScriptedModel("claude-sonnet-4-5", "anthropic", write_claim, context_tokens=20_000)
decider = ScriptedModel("gpt-4o-mini", "openai", score_support, context_tokens=1_500)


def contract_for(topic: str) -> fw.Contract:
    objective = f"What do the vendor's documents say about {topic}?"
    return fw.Contract(topic, objective, returns=Claim, tools=["search"], boundary=[f"docs/{topic}.md"])


def research(worker: fw.Worker, reserve_usd: float | None) -> Claim:
    with worker.tool_call("search"):
        prompt = worker.contract.objective
    if worker.previous:
        prompt += f" An earlier answer was refused: {worker.previous.reason}"
    claim: Claim = researcher.ask(worker, prompt, reserve_usd=reserve_usd)
    return claim


def is_supported(result: Claim, read: str) -> fw.Decision:
    support = decider.ask(fw.current(), f"{result.quote}\n{read}")
    if support > 0.5:
        return fw.Decision(True, confidence=support)
    return fw.Decision(False, "The quote is not in the source.", confidence=1 - support)


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("--no-reserve", action="store_true", help="let a call in flight break the cap")
    options = parser.parse_args()
    start_tracing("research-agent", options)

    try:
        fw.Fit(independent=True, discovered=False, exceeds_window=False, provable=True).check()
    except fw.KeepOneAgent as refusal:
        print(f"What does a message cost? {refusal}")

    fit = fw.Fit(independent=True, discovered=True, exceeds_window=True, provable=True)
    gate = fw.Gate(is_supported, read=lambda contract: LIBRARY[contract.id], timeout=30)
    work = partial(research, reserve_usd=None if options.no_reserve else 0.12)
    leads = [contract_for(topic) for topic in LEADS]
    with fw.Run("research", fit=fit, cap=fw.Cap(usd=0.65, retries=2), plan=leads) as run:
        questions = [contract_for(topic) for topic in planner.ask(run, "Should we move to the managed queue?")]
        claims = run.map(work, questions, gate=gate, retries=0 if options.bug else 1, phase="questions").merge()
        for lead in leads:
            batch = run.map(work, [lead], gate=gate, phase="leads")
            claims |= batch.merge()
            if any(isinstance(failure.error, fw.CapReached) for failure in batch.failures):
                break

        print("Should we move to the managed queue?", *(claim.claim for claim in claims.values()), sep="\n  ")
        if options.bug:
            print(run.disclose(name for name in run.missing if name in LEADS))
            run.report("success", despite_gaps=True)
        else:
            print(run.disclose())
    print(f"Reported {run.outcome}, for ${run.spend.usd:.2f} of a $0.65 cap.")


if __name__ == "__main__":
    main()
