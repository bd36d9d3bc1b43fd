"""From the audit's working picture to the records that are kept."""

from fanout import spend
from fanout.lineage import display_name
from fanout.money import ZERO
from fanout.reading import results_of
from fanout.report import AUDIT_VERSION, LOST_STATES, Contract, Outcome, Run, Slice, Spend, State, Verdict, Worker
from fanout.retries import task_of
from fanout.rules import findings_of, fit_answers, has_contract
from fanout.span import Span, in_time_order
from fanout.states import awaits_approval
from fanout.tree import UNKNOWN_PARENT
from fanout.units import Fanout, Unit
from fanout.verdicts import summary_of, verdict_of
from fanout.wording import short

_LONGEST_ANSWER = 4000
_LONGEST_NOTE = 400


def report(run: Fanout, run_id: str, trace_ids: list[str], prices_version: str) -> Run:
    findings = findings_of(run)
    verdict = verdict_of(run, findings)
    tags, top = run.lead.tags, run.top
    start = min([span.start for span in run.spans])
    name = short(_lead_name(run), _LONGEST_NOTE)
    workers, waste = _workers(run)
    units = (run.lead, run.gates, *run.workers)
    return Run(
        run_id=run_id,
        verdict=verdict,
        summary=summary_of(run, verdict, findings),
        name=name,
        task=short(tags.get("task", name), _LONGEST_NOTE),
        service=top.source.service,
        environment=top.source.environment,
        start_ns=start,
        end_ns=max(top.last_end for top in run.lead.tops),
        trace_ids=trace_ids,
        span_count=_arrived(run.spans),
        spend=spend.total(unit.spend for unit in units),
        lead_spend=run.lead.spend,
        gate_spend=run.gates.spend,
        audit_version=AUDIT_VERSION,
        prices_version=prices_version,
        outcome=run.outcome,
        awaits_approval=run.outcome is Outcome.PAUSED or (run.outcome is None and awaits_approval(run)),
        lead_span=None if top.absent else top.ref,
        answer=_answer(run),
        missing_slices=sum(attempts.missing for attempts in run.slices),
        findings=findings,
        workers=workers,
        slices=[
            Slice(s.label, [w.id for w in s.workers], _id(s.parent), s.counts, s.missing, s.disclosed, s.verified)
            for s in run.slices
        ],
        models=spend.by_model(unit.models for unit in units),
        unpriced_models=sorted(run.unpriced_models),
        waste=waste,
        after_cap=_spend_of(run.late_calls) if run.late_calls else None,
        caps=run.caps,
        cap_id=run.cap_id,
        limits=run.limits,
        fit=fit_answers(tags),
        on_error=tags.get("on_error"),
        plan=tags.get("plan", []),
        disclosed=list(dict.fromkeys(item for unit in units for item in unit.tags.get("disclosed", ()))),
        records_merges=run.records_merges,
        review_minutes=sum(
            [s.tags["review_minutes"] for s in run.spans if s.tags and "review_minutes" in s.tags], ZERO
        ),
        curve=spend.curve(run, start),
    )


def _arrived(spans: list[Span]) -> int:
    return sum([span.parent_id != UNKNOWN_PARENT for span in spans])


def _id(parent: Unit | None) -> str | None:
    return parent.id if parent is not None and parent.parent is not None else None


def _lead_name(run: Fanout) -> str:
    top = run.top
    if top.label or (top.tags and top.tags.get("role") == "lead" and top.name):
        return top.label or top.name
    agents = [agent for agent in run.lead.agents if agent.label]
    if len(agents) == 1 or (agents and not top.name):
        return agents[0].label or ""
    names = (span.label or span.name for span in (top, *run.lead.tops))
    return next(filter(None, names), None) or run.lead.tags.get("task") or top.source.service


def _answer(run: Fanout) -> str | None:
    if run.outcome is None:
        return None
    text = next(results_of(run.lead), run.top.content.result() if run.top.content else None)
    return short(text, _LONGEST_ANSWER) if text else None


def _spend_of(calls: list[Span]) -> Spend:
    found = Spend()
    for call in calls:
        spend.charge(found, call)
    return found


def _workers(run: Fanout) -> tuple[list[Worker], dict[State, Spend]]:
    workers, causes, waste = [], dict[Unit | None, State](), dict[State, Spend]()
    for unit in run.workers:
        is_lost = unit.state in LOST_STATES and not unit.merged
        if cause := unit.state if is_lost else causes.get(unit.parent):
            causes[unit] = cause
            waste.setdefault(cause, Spend()).add(unit.spend)
        workers.append(_worker(unit, cause))
    return workers, waste


def _worker(unit: Unit, waste: State | None) -> Worker:
    tags = unit.tags
    contract = None
    if has_contract(tags):
        contract = Contract(
            tags.get("contract_id"),
            tags.get("contract_objective"),
            tags.get("contract_returns"),
            tags.get("contract_tools"),
            tags.get("contract_boundary"),
            tags.get("contract_optional", False),
        )
    return Worker(
        id=unit.id,
        name=display_name(unit),
        label=unit.label,
        state=unit.state,
        basis=unit.basis,
        depth=unit.depth,
        start_ns=unit.start,
        end_ns=unit.end,
        spans=unit.refs,
        spend=unit.spend,
        models=unit.models,
        parent_id=_id(unit.parent),
        phase=tags.get("phase"),
        attempt=unit.attempt,
        inferred=not unit.tagged,
        task=None if "contract_objective" in tags else short(task_of(unit), _LONGEST_NOTE) or None,
        error=short(unit.error, _LONGEST_NOTE) if unit.error else None,
        contract=contract,
        gate_answer=unit.answer,
        votes=unit.votes,
        merged=unit.merged,
        returned=tags.get("returned"),
        covered=tags.get("covered"),
        result_bytes=tags.get("result_bytes"),
        cap_id=tags.get("cap_id"),
        waste=waste,
        after_cap=unit.after_cap,
    )


def report_failure(spans: list[Span], run_id: str, trace_ids: list[str], prices_version: str, error: Exception) -> Run:
    first = min(spans, key=in_time_order)
    return Run(
        run_id=run_id,
        verdict=Verdict.AUDIT_ERROR,
        summary=f"The audit of this run raised {type(error).__name__}, so nothing is known of it; its spans are kept.",
        name=first.name,
        task=first.name,
        service=first.source.service,
        environment=first.source.environment,
        start_ns=first.start,
        end_ns=max(span.end for span in spans),
        trace_ids=trace_ids,
        span_count=_arrived(spans),
        spend=Spend(unpriced_calls=1),
        lead_spend=Spend(),
        gate_spend=Spend(),
        audit_version=AUDIT_VERSION,
        prices_version=prices_version,
    )
