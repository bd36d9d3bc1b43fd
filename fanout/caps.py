"""The shared cap and the limits: what was set, who used it, and when it broke."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from decimal import Decimal
from typing import Any

from fanout.money import ZERO
from fanout.report import Cap, CapKind, Limit
from fanout.span import CALL, CLOCK_SKEW, Span, tolerance
from fanout.spend import is_turn
from fanout.tags import Tags
from fanout.units import Fanout, Unit

_CAP_TAGS = {f"cap_{kind}": kind for kind in CapKind}
_Use = tuple[int, Span, Decimal | int]  # when it counted, what used the cap, and how much


def hold_to_caps(run: Fanout, defaults: Mapping[CapKind, Decimal]) -> None:
    tags: Mapping[str, Any] = next((t for t in _cap_carriers(run) if not _CAP_TAGS.keys().isdisjoint(t)), {})
    limits = {kind: Decimal(tags[name]) for name, kind in _CAP_TAGS.items() if name in tags} if tags else defaults
    run.cap_id = _counter(run)
    for kind, limit in limits.items():
        cap = Cap(kind, limit, *_used(kind, run), is_default=not tags)
        run.caps.append(cap)
        if cap.used > limit:
            cap.broke_at_ns, run.broken_by[kind] = _breaking(_uses(kind, run), limit)
    if broken := [cap for cap in run.caps if cap.broke_at_ns is not None]:
        _find_late_work(run, [(cap.broke_at_ns or 0, run.broken_by[cap.kind]) for cap in broken])


def _cap_carriers(run: Fanout) -> Iterator[Tags]:
    """Where the cap may be written, in order of authority."""
    yield run.lead.tags
    yield run.top.source.tags or {}
    yield from (source.tags for source in {id(s.source): s.source for s in run.lead.turns}.values() if source.tags)
    if run.outcome is None:
        for worker in sorted(run.workers, key=lambda worker: worker.depth):
            yield worker.tags
            yield from (top.source.tags for top in worker.tops if top.source.tags)


def _counter(run: Fanout) -> str | None:
    """The lead's; where it names none, the one that all its workers share."""
    named = run.lead.tags.get("cap_id") or (run.top.source.tags or {}).get("cap_id")
    if named is not None:
        return named
    ids = Counter(worker.tags.get("cap_id") for worker in run.lead.children)
    if run.outcome is None:
        ids.pop(None, None)
    return ids.most_common(1)[0][0] if ids and (run.outcome is None or len(run.lead.children) > 1) else None


def _started(run: Fanout) -> list[Unit]:
    """Until the run ends, an absent span may yet prove to be a gate or a step, and no worker."""
    return [worker for worker in run.workers if worker.tops and (worker.tagged or worker.arrived or not run.running)]


def _used(kind: CapKind, run: Fanout) -> tuple[Decimal, Decimal, Decimal]:
    """By the lead, the gates and the workers."""
    if kind in (CapKind.WORKERS, CapKind.RETRIES):
        return ZERO, ZERO, Decimal(len(_uses(kind, run)))
    workers = sum(getattr(worker.spend, kind) for worker in run.workers)
    return Decimal(getattr(run.lead.spend, kind)), Decimal(getattr(run.gates.spend, kind)), Decimal(workers)


def _uses(kind: CapKind, run: Fanout) -> list[_Use]:
    """A call counts when it ends, a worker or a tool call when it starts."""
    match kind:
        case CapKind.USD:
            return [(span.end, span, span.cost or ZERO) for span in run.paid]
        case CapKind.TOKENS:
            return [(span.end, span, (span.tokens_in or 0) + (span.tokens_out or 0)) for span in run.paid]
        case CapKind.TURNS:
            return [(span.end, span, 1) for span in run.paid if is_turn(span)]
        case CapKind.TOOL_CALLS:
            return [(tool.start, tool, 1) for unit in (run.lead, run.gates, *run.workers) for tool in unit.tools]
        case CapKind.WORKERS:
            return [(worker.start, worker.tops[0], 1) for worker in _started(run)]
        case CapKind.RETRIES:
            return [(worker.start, worker.tops[0], 1) for worker in _started(run) if worker.attempt > 1]


def _breaking(uses: list[_Use], limit: Decimal) -> tuple[int, Span]:
    used: Decimal | int = 0
    for at, span, amount in sorted(uses, key=lambda use: (use[0], use[1].start, use[1].span_id)):
        used += amount
        if used > limit:
            return at, span
    raise AssertionError("a cap's total and its uses disagree")


def _find_late_work(run: Fanout, breaks: list[tuple[int, Span]]) -> None:
    def is_late(start: int, span: Span) -> bool:
        return any(start > at + tolerance(span, breaker) for at, breaker in breaks)

    run.late_calls = [span for span in run.paid if span.kind is CALL and is_late(span.start, span)]
    run.late_workers = [worker for worker in _started(run) if is_late(worker.start, worker.tops[0])]
    for unit in [*run.late_workers, *(call.owner for call in run.late_calls)]:
        unit.after_cap = True


def measure_limits(run: Fanout) -> None:
    tags = run.lead.tags
    if "limit_concurrency" in tags:
        # By depth: a worker that waits for its own workers could otherwise never free a place for them.
        levels: defaultdict[int, list[Unit]] = defaultdict(list)
        for worker in _started(run):
            levels[worker.depth].append(worker)
        run.limits.append(
            Limit("concurrency", tags["limit_concurrency"], max(map(_most_at_once, levels.values()), default=0))
        )
    if "limit_width" in tags:
        started = set(_started(run))
        firsts = [s.workers[0] for s in run.slices if s.workers and s.workers[0] in started]
        widths = Counter((worker.parent, worker.tags.get("phase")) for worker in firsts)
        run.limits.append(Limit("width", tags["limit_width"], max(widths.values(), default=0)))
    if "limit_depth" in tags:
        run.limits.append(Limit("depth", tags["limit_depth"], max((w.depth for w in _started(run)), default=0)))
    if "limit_result_bytes" in tags:
        largest = max((worker.tags.get("result_bytes", 0) for worker in run.workers), default=0)
        run.limits.append(Limit("result_bytes", tags["limit_result_bytes"], largest))


def _most_at_once(workers: list[Unit]) -> int:
    """On any one clock; or across clocks, counting only overlaps that skew cannot explain."""
    by_clock: defaultdict[str, list[tuple[int, int]]] = defaultdict(list)
    for worker in workers:
        by_clock[worker.tops[0].source.clock].append((worker.start, worker.end))
    certain = [(w.start, w.end - CLOCK_SKEW) for w in workers if w.end - w.start > CLOCK_SKEW]
    return max(map(_peak, [certain, *by_clock.values()]))


def _peak(intervals: list[tuple[int, int]]) -> int:
    peak = now = 0
    for _, change in sorted([(start, 1) for start, _ in intervals] + [(end, -1) for _, end in intervals]):
        now += change
        peak = max(peak, now)
    return peak
