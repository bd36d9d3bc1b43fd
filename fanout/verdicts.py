"""A run's verdict, and the sentence that says it."""

from fanout.report import Finding, Outcome, Rule, Severity, State, Verdict
from fanout.units import Fanout
from fanout.wording import amount, counted, fate, listing, short


def verdict_of(run: Fanout, findings: list[Finding]) -> Verdict:
    """The first line that holds."""
    if run.outcome is None and run.stalled:
        return Verdict.INCOMPLETE
    if run.running:
        return Verdict.RUNNING
    if run.outcome is Outcome.FAILURE:
        return Verdict.FAILED
    if findings and findings[0].severity is Severity.CRITICAL:
        return Verdict.HIDDEN_GAP
    counting = [attempts for attempts in run.slices if attempts.counts]
    owned_up = any(s.missing and s.disclosed for s in counting) or any(gap.disclosed for gap in run.uncovered)
    if run.outcome is Outcome.PARTIAL or owned_up:
        return Verdict.PARTIAL
    if not run.workers and not run.lost_workers:
        return Verdict.SINGLE
    is_whole = run.outcome is Outcome.SUCCESS and not run.lost_workers
    if is_whole and counting and all(attempts.verified for attempts in counting):
        return Verdict.VERIFIED
    return Verdict.UNVERIFIED


def summary_of(run: Fanout, verdict: Verdict, findings: list[Finding]) -> str:
    """Holds names and counts, and no content: it goes into alerts."""
    broken = [amount(cap.kind, cap.limit) for cap in run.caps if cap.broke_at_ns is not None]
    sentence = _sentence(run, verdict, findings)
    return f"{sentence}; it broke its cap of {' and '.join(broken)}." if broken else f"{sentence}."


def _sentence(run: Fanout, verdict: Verdict, findings: list[Finding]) -> str:
    slices = sum(attempts.counts for attempts in run.slices)
    workers = counted(len(run.workers), "worker")
    match verdict:
        case Verdict.INCOMPLETE:
            return f"Went quiet after {workers}, and the lead never reported"
        case Verdict.RUNNING if run.outcome is None:
            return f"Still running, with {workers} so far"
        case Verdict.RUNNING:
            working = [worker.label for worker in run.workers if worker.state is State.WORKING]
            return f"The lead has answered, and is still waiting on {listing(working, 3)}"
        case Verdict.FAILED:
            return _joined("Reported failure", ", and ", _gaps(run, slices))
        case Verdict.HIDDEN_GAP:
            return _joined("Reported success", ", but ", _gaps(run, slices) + _tainted(run, findings))
        case Verdict.PARTIAL:
            opening = "Reported a partial result" if run.outcome is Outcome.PARTIAL else "Disclosed what it lacks"
            return _joined(opening, "; ", _gaps(run, slices))
        case _ if run.outcome is Outcome.PAUSED:
            return "Paused for a human's approval, and has claimed nothing yet"
        case Verdict.SINGLE:
            return "One agent did the work, with no fan-out"
        case Verdict.VERIFIED:
            whole = "its one slice was" if slices == 1 else f"all {slices:,} slices were"
            return f"Reported success, and {whole} passed by the gate and merged"
        case _ if run.lost_workers:
            return (
                f"Reported success, but the spans of {counted(run.lost_workers, 'worker')} never arrived to be checked"
            )
        case _:
            unchecked = sum(attempts.counts and not attempts.verified for attempts in run.slices)
            proof = f"{unchecked:,} of {counted(slices, 'slice')} had no gate's pass and merge on record"
            return _joined("Reported success and no gap was found", ", but ", [proof] if unchecked else [])


def _joined(opening: str, link: str, clauses: list[str]) -> str:
    return opening + link + "; ".join(clauses) if clauses else opening


def _gaps(run: Fanout, slices: int) -> list[str]:
    clauses = []
    if missing := sorted((attempts for attempts in run.slices if attempts.missing), key=lambda s: s.disclosed):
        is_mixed = run.outcome is Outcome.SUCCESS and not missing[0].disclosed
        fates = [fate(s) + (" (disclosed)" if s.disclosed and is_mixed else "") for s in missing]
        verb = "is" if len(missing) == 1 else "are"
        clauses.append(f"{len(missing):,} of {counted(slices, 'slice')} {verb} missing: {listing(fates, 4)}")
    if items := [item for gap in run.uncovered for item in gap.hidden + gap.disclosed]:
        clauses.append(f"nobody covered {listing(items, 3)}")
    return clauses


def _tainted(run: Fanout, findings: list[Finding]) -> list[str]:
    merged = {name for finding in findings if finding.rule is Rule.REFUSED_MERGED for name in finding.workers}
    labels = [short(worker.label) for worker in run.workers if worker.id in merged]
    return [f"the refused result of {listing(labels, 3)} was merged"] if labels else []
