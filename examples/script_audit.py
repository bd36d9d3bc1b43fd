"""Audit 140 scripts in 8 chunks on asyncio, then write a synthesis. Three skeptics vote on a sample of the findings.

The model is on a subscription, so the cap is in tokens. Scripts that could not be read are disclosed.

--bug  The lead takes the first five reports on their word, never reads the other three, and reports success.
"""

import argparse
import asyncio
from functools import partial
from typing import Any

import fanwatch_sdk as fw
from support.program import command_line, start_tracing
from support.scripted import ScriptedModel

SCRIPTS = [f"ops/{number:03}.sh" for number in range(1, 141)]
UNREADABLE = {"ops/047.sh", "ops/112.sh"}
UNSAFE = set(SCRIPTS[4::9])
HARMLESS_AFTER_ALL = {"ops/023.sh"}


def write_report(prompt: str) -> dict[str, Any]:
    first, last = (SCRIPTS.index(name) for name in prompt.split()[1::2])
    read = [name for name in SCRIPTS[first : last + 1] if name not in UNREADABLE]
    return {
        "read": read,
        "findings": {name: "deletes a path from an unset variable" for name in read if name in UNSAFE},
    }


def doubt(prompt: str) -> bool:
    angle, script = prompt.split()[-2:]
    return script not in HARMLESS_AFTER_ALL or angle == "syntax"


auditor = ScriptedModel("team-plan-model", None, write_report, context_tokens=40_000)
writer = ScriptedModel("team-plan-model", None, lambda prompt: {"summary": prompt}, context_tokens=12_000)
skeptic = ScriptedModel("team-plan-model", None, doubt, context_tokens=3_000)


async def audit(worker: fw.Worker) -> dict[str, Any]:
    with worker.tool_call("read_files"):
        pass
    report: dict[str, Any] = await auditor.ask_async(worker, worker.contract.objective)
    worker.cover(report["read"])
    return report


async def synthesize(findings: dict[str, str], worker: fw.Worker) -> dict[str, str]:
    summary: dict[str, str] = await writer.ask_async(worker, f"{len(findings)} scripts are unsafe.")
    return summary


def cites_own_scripts(contract: fw.Contract, result: dict[str, Any]) -> bool:
    return set(result["findings"]) <= set(contract.boundary)


async def upholds(angle: str, result: str) -> bool:
    return bool(await skeptic.ask_async(fw.current(), f"Try to refute this finding, by {angle} {result}"))


def chunks() -> list[fw.Contract]:
    parts = [SCRIPTS[number * 140 // 8 : (number + 1) * 140 // 8] for number in range(8)]
    shape: dict[str, Any] = {"returns": ["read", "findings"], "tools": ["read_files"]}
    return [
        fw.Contract(f"chunk-{number}", f"Audit {part[0]} to {part[-1]}", boundary=part, **shape)
        for number, part in enumerate(parts, 1)
    ]


async def lead(options: argparse.Namespace) -> None:
    fit = fw.Fit(independent=True, discovered=True, exceeds_window=True, provable=True)
    skeptics = fw.Gate({f"skeptic-{angle}": partial(upholds, angle) for angle in ("syntax", "callers", "history")})
    with fw.Run("script-audit", fit=fit, cap=fw.Cap(tokens=600_000), limits=fw.Limits(concurrency=16)) as run:
        batch = await run.amap(audit, chunks(), gate=None if options.bug else fw.Gate(cites_own_scripts), phase="audit")
        reports = batch.successes[:5] if options.bug else batch.successes
        merged = run.merge(reports)
        findings = {script: fault for report in merged.values() for script, fault in report["findings"].items()}

        for attempt in reports[:4]:
            sample = min(merged[attempt.contract.id]["findings"])
            votes = await run.avote(skeptics, attempt, {sample: sample})
            if not votes[sample].passed:
                del findings[sample]

        contract = fw.Contract("synthesis", "Sum up the findings", returns=["summary"], boundary=["findings"])
        counts_all = fw.Gate(lambda result: result["summary"].startswith(f"{len(findings)} "))
        synthesis = await run.amap(partial(synthesize, findings), [contract], gate=counts_all, phase="synthesis")
        print(synthesis.merge()["synthesis"]["summary"])
        if options.bug:
            run.disclose(run.uncovered)
            run.report("success", despite_gaps=True)
        else:
            print(run.disclose())
    print(f"Reported {run.outcome}, for {run.spend.tokens:,} tokens.")


def main() -> None:
    options = command_line(__doc__).parse_args()
    start_tracing("script-auditor", options)
    asyncio.run(lead(options))


if __name__ == "__main__":
    main()
