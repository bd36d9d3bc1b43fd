"""The one function from spans to what is said about them."""

import logging
from collections.abc import Callable, Container, Iterable, Mapping
from dataclasses import dataclass
from decimal import Decimal

from fanout import orphans, tree
from fanout.caps import hold_to_caps, measure_limits
from fanout.copies import find_paid
from fanout.grouping import links_of, runs_of
from fanout.lineage import arrange
from fanout.money import PriceList
from fanout.parts import Part, split
from fanout.report import Audit, CapKind, Run, Trace
from fanout.reporting import report, report_failure
from fanout.slices import find_slices
from fanout.span import Span
from fanout.spend import price
from fanout.states import decide_states
from fanout.units import Fanout
from fanout.workers import find_workers

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Policy:
    prices: PriceList
    default_cap: Callable[[str], Mapping[CapKind, Decimal]] = lambda service: {}


def audit(traces: Iterable[tuple[Trace, list[Span]]], policy: Policy, stalled: Container[str] | None) -> Audit:
    """Audit whole traces, each with its distinct spans in time order.

    `stalled` holds the ids of the traces that have been quiet for the stall time. None means all: a file has ended.
    """
    result = Audit([], [], [])
    dialects: dict[str, list[str]] = {}
    linked: list[Part] = []  # may join parts of traces yet to come

    def judge(parts: list[Part]) -> None:
        for run_id, part in runs_of(parts):
            result.runs.append(_audit_run(run_id, part, policy, stalled, dialects))

    for trace, spans in traces:
        result.traces.append(trace)
        dialects[trace.trace_id] = trace.dialects
        parts = split(spans)
        links = [link for part in parts for link in links_of(part)]
        result.links += links
        kept = (
            {span for part in parts for span in part.spans} if sum(len(p.spans) for p in parts) < len(spans) else None
        )
        if kept is not None:
            tree.release(span for span in spans if span not in kept)
        if links:
            linked += parts
        else:
            judge(parts)
    judge(linked)
    return result


def _audit_run(
    run_id: str, part: Part, policy: Policy, stalled: Container[str] | None, dialects: Mapping[str, list[str]]
) -> Run:
    trace_ids = sorted({top.trace_id for top in part.tops})
    is_stalled = stalled is None or all(trace_id in stalled for trace_id in trace_ids)
    try:
        run = Fanout(orphans.settle(part), part.spans, is_stalled)
        for span in run.spans:
            span.owner = run.lead
        find_workers(run, part.frames)
        arrange(run)
        find_paid(run)
        price(run, policy.prices)
        decide_states(run)
        find_slices(run)
        hold_to_caps(run, policy.default_cap(run.top.source.service))
        measure_limits(run)
        found = report(run, run_id, trace_ids, policy.prices.version)
    except Exception as error:  # one run's fault must not cost the others their audit
        log.exception("The audit of run %r raised", run_id)
        found = report_failure(part.spans, run_id, trace_ids, policy.prices.version, error)
    finally:
        tree.release(part.spans)
    found.dialects = sorted({name for trace_id in trace_ids for name in dialects[trace_id]})
    return found
