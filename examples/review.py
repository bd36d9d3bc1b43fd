"""Review 12 files in 4 groups of 3. One reviewer misses a file, which is sent again alone.

--bug  The lead skips the coverage check and reports that all 12 were reviewed.
"""

from typing import Any

import fanwatch_sdk as fw
from support.program import command_line, start_tracing
from support.scripted import ScriptedModel

GROUPS = {
    "auth": ["auth/login.py", "auth/session.py", "auth/tokens.py"],
    "billing": ["billing/invoice.py", "billing/refund.py", "billing/tax.py"],
    "search": ["search/index.py", "search/query.py", "search/rank.py"],
    "mail": ["mail/queue.py", "mail/render.py", "mail/send.py"],
}
FAULTS = {
    "auth/tokens.py": "An expired token is accepted.",
    "billing/refund.py": "A refund can be paid twice.",
    "search/query.py": "The page size has no limit.",
}


def write_review(prompt: str) -> dict[str, Any]:
    asked = prompt.split()[1:]
    files = [name for name in asked if name != "billing/refund.py" or len(asked) == 1]
    return {"files": files, "findings": {name: FAULTS[name] for name in files if name in FAULTS}}


lead = ScriptedModel("claude-sonnet-4-5", "anthropic", lambda prompt: prompt, context_tokens=4_000)
reviewer = ScriptedModel("gpt-4.1", "openai", write_review, context_tokens=14_000)


def contract_for(name: str, files: list[str]) -> fw.Contract:
    objective = f"Review {' '.join(files)}"
    return fw.Contract(name, objective, returns=["files", "findings"], tools=["read_file"], boundary=files)


def review(worker: fw.Worker) -> dict[str, Any]:
    for _ in worker.contract.boundary:
        with worker.tool_call("read_file"):
            pass
    reply: dict[str, Any] = reviewer.ask(worker, worker.contract.objective)
    worker.cover(reply["files"])
    return reply


def cites_changed_files(result: dict[str, Any], read: set[str]) -> bool:
    return set(result["findings"]) <= read


def main() -> None:
    options = command_line(__doc__).parse_args()
    start_tracing("review-bot", options)

    fit = fw.Fit(independent=True, discovered=True, exceeds_window=True, provable=True)
    gate = fw.Gate(cites_changed_files, read=lambda contract: {name for group in GROUPS.values() for name in group})
    contracts = [contract_for(name, files) for name, files in GROUPS.items()]
    with fw.Run("code-review", fit=fit, cap=fw.Cap(usd=0.50, workers=6, tool_calls=30), plan=contracts) as run:
        lead.ask(run, "Group the changed files.")
        reviews = run.map(review, contracts, gate=gate).merge()
        if options.bug:
            run.report("success", despite_gaps=True)
        else:
            reviews |= run.map(review, [contract_for(name, [name]) for name in run.uncovered], gate=gate).merge()
        findings = [f"{name}: {fault}" for each in reviews.values() for name, fault in each["findings"].items()]
        print(lead.ask(run, "\n  ".join(["Reviewed 12 files.", *findings])))
    print(f"Reported {run.outcome}, for ${run.spend.usd:.2f}.")


if __name__ == "__main__":
    main()
