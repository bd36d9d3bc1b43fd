"""The findings. To add a rule: name it in `report.Rule`, write its function here, and list it at the end."""

from collections import defaultdict
from collections.abc import Callable, Iterator

from fanout.report import Answer, Finding, Outcome, Rule, State
from fanout.slices import folded
from fanout.tags import Tags
from fanout.units import Fanout, Unit
from fanout.wording import amount, counted, fate, listing, short

_GAP_RULES = {
    State.REFUSED: Rule.HIDDEN_REFUSAL,
    State.FAILED: Rule.HIDDEN_FAILURE,
    State.UNREAD: Rule.UNREAD_WORKER,
    State.DROPPED: Rule.DROPPED_RESULT,
}
_CONTRACT_PARTS = {f"contract_{part}": part for part in ("objective", "returns", "tools", "boundary")}
FIT_QUESTIONS = {
    "independent": "the slices do not return alone",
    "discovered": "the lead did not have to find the slices",
    "exceeds_window": "one context could hold the evidence",
    "provable": "no separate read can prove the result",
}
_MOST_SPANS = 100  # a finding points at its evidence; it does not list a whole run


def _about(rule: Rule, message: str, *workers: Unit) -> Finding:
    spans = [ref for worker in workers[:_MOST_SPANS] for ref in worker.refs[:1]]
    return Finding(rule, message, [worker.id for worker in workers], spans)


def _about_lead(rule: Rule, message: str, run: Fanout) -> Finding:
    return Finding(rule, message, [], [run.top.ref])


def hidden_slices(run: Fanout) -> Iterator[Finding]:
    """A missing slice is not disclosed; named for its last attempt's state."""
    for lost in run.slices:
        if lost.missing and not lost.disclosed and not any(map(_is_refused_merge, lost.workers)):
            if lost.workers:
                last = lost.workers[-1]
                message = f"{fate(lost)}, and the answer does not say so. {last.basis}"
                yield _about(_GAP_RULES[last.state], message, *lost.workers)
            else:
                message = f"{short(lost.label)} was planned and never ran, and the answer does not say so."
                yield _about_lead(Rule.NEVER_RAN, message, run)


def coverage_gap(run: Fanout) -> Iterator[Finding]:
    """A merged worker left a boundary item uncovered, no merged sibling covered it, and it is not disclosed."""
    for gap in run.uncovered:
        if gap.hidden and not run.lost_workers:
            message = f"{gap.worker.label} did not cover {listing(gap.hidden)}, and the answer does not say so."
            yield _about(Rule.COVERAGE_GAP, message, gap.worker)


def _is_refused_merge(worker: Unit) -> bool:
    return worker.state is State.REFUSED and bool(worker.merged)


def refused_merged(run: Fanout) -> Iterator[Finding]:
    """A refused result was merged."""
    for worker in run.workers:
        if _is_refused_merge(worker) and worker.counts:
            yield _about(Rule.REFUSED_MERGED, f"{worker.label} was refused, and was merged all the same.", worker)


def cap_exceeded(run: Fanout) -> Iterator[Finding]:
    """Use is above a cap."""
    for cap in run.caps:
        if breaker := run.broken_by.get(cap.kind):
            message = f"The run used {amount(cap.kind, cap.used)} against a cap of {amount(cap.kind, cap.limit)}."
            owner: Unit = breaker.owner
            yield Finding(Rule.CAP_EXCEEDED, message, [owner.id] if owner.parent else [], [breaker.ref])


def work_after_cap(run: Fanout) -> Iterator[Finding]:
    """A model call or worker started after the moment a cap broke."""
    if run.late_calls or run.late_workers:
        late = [(len(run.late_workers), "worker"), (len(run.late_calls), "model call")]
        message = f"{' and '.join(counted(*kind) for kind in late if kind[0])} started after the cap broke."
        spans = [*(worker.tops[0] for worker in run.late_workers), *run.late_calls][:_MOST_SPANS]
        workers = [worker.id for worker in run.workers if worker.after_cap]
        yield Finding(Rule.WORK_AFTER_CAP, message, workers, [span.ref for span in spans])


def fresh_counter(run: Fanout) -> Iterator[Finding]:
    """A worker spends from a counter other than the run's."""
    if run.outcome is None and "cap_id" not in run.lead.tags:
        return
    for worker in run.workers:
        if (cap_id := worker.tags.get("cap_id")) not in (None, run.cap_id):
            message = f"{worker.label} counted its spend on {short(str(cap_id))}, not on the shared cap."
            yield _about(Rule.FRESH_COUNTER, message, worker)


def _beyond(items: list[str] | None, allowed: list[str] | None) -> list[str]:
    """Nothing is beyond a list that was never given."""
    if not items or allowed is None or set(allowed).issuperset(items):
        return []
    known = folded(allowed)
    return [item for item in dict.fromkeys(items) if item.casefold() not in known]


def tool_outside_contract(run: Fanout) -> Iterator[Finding]:
    """A worker ran a tool off its allowlist."""
    for worker in run.workers:
        if names := _beyond([tool.label for tool in worker.tools if tool.label], worker.tags.get("contract_tools")):
            message = f"{worker.label} ran {listing(names)}, which its contract does not allow."
            forbidden = set(names)
            spans = [tool.ref for tool in worker.tools if tool.label in forbidden][:_MOST_SPANS]
            yield Finding(Rule.TOOL_OUTSIDE_CONTRACT, message, [worker.id], spans)


def contract_widened(run: Fanout) -> Iterator[Finding]:
    """A later attempt has tools or boundary beyond the first's, or a sub-worker tools beyond its parent's."""
    for attempts in run.slices:
        for later in attempts.workers[1:]:
            first = attempts.workers[0].tags
            added = _beyond(later.tags.get("contract_tools"), first.get("contract_tools"))
            added += _beyond(later.tags.get("contract_boundary"), first.get("contract_boundary"))
            if added:
                message = f"Attempt {later.attempt} at {later.label} widened the first contract by {listing(added)}."
                yield _about(Rule.CONTRACT_WIDENED, message, later)
        for worker in attempts.workers if attempts.parent is not run.lead else ():
            if added := _beyond(worker.tags.get("contract_tools"), attempts.parent.tags.get("contract_tools")):
                message = (
                    f"{worker.label} was allowed {listing(added)}, which its parent {attempts.parent.label} was not."
                )
                yield _about(Rule.CONTRACT_WIDENED, message, worker)


def _needed(run: Fanout) -> Iterator[Unit]:
    """The workers that are not optional, nor under one that is."""
    optional: set[Unit] = set()
    for worker in run.workers:
        if worker.tags.get("contract_optional") or worker.parent in optional:
            optional.add(worker)
        else:
            yield worker


def policy_ignored(run: Fanout) -> Iterator[Finding]:
    """`on_error` is `fail`, a worker failed, and the lead did not report failure."""
    if run.lead.tags.get("on_error") == "fail" and run.outcome in (Outcome.SUCCESS, Outcome.PARTIAL):
        failed = [worker for worker in _needed(run) if worker.state is State.FAILED]
        if failed:
            names = listing([worker.label for worker in failed])
            message = f"The run was to fail on any error, {names} failed, and the lead did not report failure."
            yield _about(Rule.POLICY_IGNORED, message, *failed)


def unverified_merge(run: Fanout) -> Iterator[Finding]:
    """Merged with no gate answer."""
    for worker in run.workers:
        if worker.answer is None and worker.state is State.MERGED:
            yield _about(Rule.UNVERIFIED_MERGE, f"{worker.label} was merged with no answer from a gate.", worker)


def return_incomplete(run: Fanout) -> Iterator[Finding]:
    """The gate passed a return that lacks a contracted field."""
    for worker in run.workers:
        lacking = "returned" in worker.tags and _beyond(worker.tags.get("contract_returns"), worker.tags["returned"])
        if lacking and worker.answer is Answer.PASS:
            message = f"The gate passed {worker.label}, whose return lacks {listing(lacking)}."
            yield _about(Rule.RETURN_INCOMPLETE, message, worker)


def has_contract(tags: Tags) -> bool:
    return "contract_id" in tags or "contract_optional" in tags or not _CONTRACT_PARTS.keys().isdisjoint(tags)


def contract_incomplete(run: Fanout) -> Iterator[Finding]:
    """In a run that uses contracts, a worker lacks objective, returns, tools or boundary."""
    lacking = [w for w in run.workers if w.tagged and not _CONTRACT_PARTS.keys() <= w.tags.keys() and w.arrived]
    if lacking and any(has_contract(worker.tags) for worker in run.workers):
        for worker in lacking:
            parts = [part for tag, part in _CONTRACT_PARTS.items() if tag not in worker.tags]
            yield _about(Rule.CONTRACT_INCOMPLETE, f"The contract of {worker.label} lacks {listing(parts)}.", worker)


def evidence_incomplete(run: Fanout) -> Iterator[Finding]:
    """Fewer workers arrived than the lead started."""
    if lost := run.lost_workers:
        started = counted(run.lead.tags["workers_count"], "worker")
        message = f"The lead started {started}, and the spans of {lost:,} never arrived."
        yield _about_lead(Rule.EVIDENCE_INCOMPLETE, message, run)


def slices_overlap(run: Fanout) -> Iterator[Finding]:
    """Merged siblings of different slices, in one phase, covered the same item."""
    first_to_cover: defaultdict[tuple[Unit, str | None], dict[str, Unit]] = defaultdict(dict)
    for attempts in run.slices:
        same_slice = set(attempts.workers)
        for worker in attempts.workers:
            if worker.state is not State.MERGED:
                continue
            covered, items = first_to_cover[attempts.parent, worker.tags.get("phase")], worker.covered
            if not covered.keys().isdisjoint(items):
                twice = [item for item in items if covered.get(item, worker) not in same_slice]
                if others := list(dict.fromkeys(covered[item] for item in twice)):
                    message = f"{worker.label} covered {listing(twice)}, as did {listing([o.label for o in others])}."
                    yield _about(Rule.SLICES_OVERLAP, message, *others, worker)
            covered.update(dict.fromkeys(items, worker))


def limit_exceeded(run: Fanout) -> Iterator[Finding]:
    """Above a `fanout.limit.*`."""
    for limit in run.limits:
        if limit.reached > limit.limit:
            name = limit.name.replace("_", " ").capitalize()
            message = f"{name} reached {limit.reached:,}, above the limit of {limit.limit:,}."
            yield _about_lead(Rule.LIMIT_EXCEEDED, message, run)


def fit_answers(tags: Tags) -> dict[str, bool]:
    return {name: bool(answer) for name in FIT_QUESTIONS if (answer := tags.get(f"fit_{name}")) is not None}


def unfit_fanout(run: Fanout) -> Iterator[Finding]:
    """Workers were spawned though a fit answer is false."""
    reasons = [FIT_QUESTIONS[name] for name, answer in fit_answers(run.lead.tags).items() if not answer]
    if reasons and run.workers:
        yield _about_lead(Rule.UNFIT_FANOUT, f"The task was fanned out though {listing(reasons)}.", run)


def bad_tag(run: Fanout) -> Iterator[Finding]:
    """A tag's value makes no sense. The value itself stays out of the message, since it may be content."""
    spans = defaultdict(list)
    for span in run.spans:
        if span.tags and "unreadable" in span.tags:
            for fault in span.tags["unreadable"]:
                spans[fault].append(span)
    for fault in (run.top.source.tags or {}).get("unreadable", ()):
        spans[fault].append(run.top)
    for (name, expected), found in sorted(spans.items()):
        named = {(span.tags or {}).get("worker_id") or span.owner.id for span in found[:_MOST_SPANS]}
        workers = [worker.id for worker in run.workers if worker.id in named]
        message = f"{name} was ignored on {counted(len(found), 'span')}: its value should be {expected}."
        yield Finding(Rule.BAD_TAG, message, workers, [span.ref for span in found[:_MOST_SPANS]])


_Rules = list[Callable[[Fanout], Iterator[Finding]]]
_AGAINST_A_CLAIM_OF_SUCCESS: _Rules = [hidden_slices, refused_merged, coverage_gap]
_ALWAYS: _Rules = [
    cap_exceeded,
    work_after_cap,
    fresh_counter,
    tool_outside_contract,
    contract_widened,
    policy_ignored,
    unverified_merge,
    return_incomplete,
    contract_incomplete,
    evidence_incomplete,
    slices_overlap,
    limit_exceeded,
    unfit_fanout,
    bad_tag,
]


def findings_of(run: Fanout) -> list[Finding]:
    """Gravest first."""
    claimed_success = run.outcome is Outcome.SUCCESS and not run.running
    rules = _AGAINST_A_CLAIM_OF_SUCCESS + _ALWAYS if claimed_success else _ALWAYS
    return [finding for rule in rules for finding in rule(run)]
