"""Each paid call counts once, however many spans tell of it."""

from collections import defaultdict

from fanout import tree
from fanout.money import ZERO
from fanout.span import AGENT, CALL, TOOL, Finish, Span, in_end_order, in_time_order, tolerance
from fanout.units import Fanout, Unit

_RECENT = 32  # copies start together, so a call is compared with no more of those before it than this


def find_paid(run: Fanout) -> None:
    """Fills `run.paid` in order of end, and drops copies from each unit's turns."""
    calls, others = [], []
    for span in run.spans:
        if span.kind is CALL:
            calls.append(span)
        elif span.cost is not None or span.tokens_in is not None or span.tokens_out is not None:
            others.append(span)
    for call in reversed([call for call in calls if call.holds & tree.ANY_CALL]):  # inner ones first
        _fold_nested(call)
    if len({call.source.scope for call in calls}) > 1 or _repeat_an_id(calls):
        _fold_overlapping([call for call in calls if not call.is_copy])
    others = [span for span in others if _stands_for_calls(span)]
    run.paid = sorted([span for span in calls + others if not span.is_copy], key=in_end_order)
    for unit in (run.lead, *run.workers):
        unit.turns = sorted([call for call in unit.turns if not call.is_copy], key=in_end_order)


def _repeat_an_id(calls: list[Span]) -> bool:
    ids = [call.response_id for call in calls if call.response_id]
    return len(set(ids)) < len(ids) or len({call.trace_id for call in calls}) > 1


def _calls_inside(outer: Span) -> list[Span]:
    """Those that `outer` wraps. Calls of a tool or a worker under it are their own."""
    found = []
    spans = list(outer.children or ())
    for span in spans:
        if span.owner is outer.owner and span.kind not in (TOOL, AGENT):
            if span.kind is CALL and not span.is_copy:
                found.append(span)
            else:
                spans += span.children or ()
    return found


def _fold_nested(outer: Span) -> None:
    inner = [call for call in _calls_inside(outer) if not _is_another_call(call, outer)]
    metered = [call for call in inner if call.has_usage]
    if len(metered) > 1:
        outer.is_copy = True  # a sum
        return
    for call in inner:
        call.is_copy = True
    if metered and outer.has_usage and metered[0].tokens_out != outer.tokens_out:
        outer.tokens_in = outer.tokens_out = outer.cost = outer.terms = None
        outer.cache_read = outer.cache_write = 0
    if inner:
        last = metered[0] if metered else max(inner, key=in_end_order)
        if last.failed and not outer.has_usage and outer.finish is None:
            outer.failed, outer.error = True, outer.error or last.error
        _merge(outer, last)


def _is_another_call(inner: Span, outer: Span) -> bool:
    if (outer.has_usage or outer.failed) and _are_apart(outer, inner):
        return True  # a context that was never closed makes each call the parent of the next
    if not (inner.has_usage and outer.has_usage):
        return inner.aside and not outer.aside and inner.model != outer.model
    if (inner.tokens_in, inner.tokens_out) == (outer.tokens_in, outer.tokens_out):
        return False
    both_answered = bool(inner.response_id and outer.response_id and inner.response_id != outer.response_id)
    return (inner.aside and not outer.aside) or (both_answered and inner.model != outer.model)


def _merge(kept: Span, copy: Span) -> None:
    """Instrumentations differ in what they leave out, so take what either knows."""
    copy.is_copy = True
    if copy.has_usage:
        kept.tokens_in = max(kept.tokens_in or 0, copy.tokens_in or 0)
        kept.tokens_out = max(kept.tokens_out or 0, copy.tokens_out or 0)
    kept.cache_read = max(kept.cache_read, copy.cache_read)
    kept.cache_write = max(kept.cache_write, copy.cache_write)
    if copy.terms:
        kept.add_terms(copy.terms)
    if kept.cost is None or (copy.tags and "cost_usd" in copy.tags and "cost_usd" not in (kept.tags or {})):
        kept.cost = copy.cost
    if not kept.model or (copy.model and copy.parent is kept and copy.has_usage):
        kept.model, kept.provider = copy.model, copy.provider or kept.provider  # the inner one is nearer the wire
    kept.response_id = kept.response_id or copy.response_id
    kept.content = kept.content or copy.content
    if kept.finish is None or copy.finish is Finish.REFUSED:
        kept.finish = copy.finish


def _fold_overlapping(calls: list[Span]) -> None:
    alike: defaultdict[object, list[Span]] = defaultdict(list)
    for call in sorted(calls, key=in_time_order):
        if call.response_id:
            alike[call.response_id].append(call)
        if call.tokens_in:
            alike[call.tokens_in, call.tokens_out].append(call)
    for candidates in alike.values():
        folded: set[tuple[Span, str]] = set()  # one instrumentation records a call once
        for index in range(1, len(candidates)):
            call = candidates[index]
            earlier = [other for other in candidates[max(0, index - _RECENT) : index] if _are_copies(other, call)]
            earlier = [other for other in earlier if (other, call.source.scope) not in folded]
            if earlier:
                kept, copy = sorted([earlier[-1], call], key=_better_placed)
                folded.add((kept, copy.source.scope))
                _merge(kept, copy)


def _better_placed(call: Span) -> tuple[bool, bool]:
    """A copy that lost its context hangs under the lead, or stands alone."""
    owner: Unit = call.owner
    return owner.parent is None, call.parent_id == 0


def _are_apart(first: Span, second: Span) -> bool:
    """Copies overlap in time."""
    return second.start >= first.end + tolerance(first, second) and second.start != first.start


def _are_copies(one: Span, other: Span) -> bool:
    if one.is_copy or other.is_copy or _are_apart(one, other):
        return False
    if one.owner is not other.owner and one.owner.parent is not None and other.owner.parent is not None:
        return False
    if one.has_usage and other.has_usage and (one.tokens_out or 0) != (other.tokens_out or 0):
        return False
    elsewhere = one.source.scope != other.source.scope
    if one.response_id and other.response_id:
        same_input = one.tokens_in == other.tokens_in
        is_stray = one.trace_id != other.trace_id or one.parent is other.parent
        return one.response_id == other.response_id and (elsewhere or (is_stray and same_input))
    return elsewhere and other.end <= one.end + (one.end - one.start) // 10


def _stands_for_calls(span: Span) -> bool:
    """A sum counts only where no call with usage is recorded under it. A tool's stated cost is its own."""
    if span.holds & tree.ANY_USAGE:
        span.tokens_in = span.tokens_out = None
        span.cache_read = span.cache_write = 0
        return span.kind is TOOL and "cost_usd" in (span.tags or {})
    if not span.has_usage:
        return span.kind is TOOL or all(inner.cost is None for inner in tree.descendants(span))
    for call in tree.descendants(span):
        if call.kind is CALL and call.cost is None:
            call.cost = ZERO  # paid for by the sum
            span.model, span.provider = span.model or call.model, span.provider or call.provider
    return True
