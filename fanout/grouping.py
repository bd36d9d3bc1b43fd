"""Joining parts of traces into runs, and naming the runs."""

from collections import defaultdict
from collections.abc import Iterator

from fanout import tree
from fanout.joins import RUN_KEY, SESSION_KEY, episodes, in_order, nearest
from fanout.parts import Part
from fanout.report import Link
from fanout.sessions import background_ends, join_wakes, session_of
from fanout.span import CLOCK_SKEW, SECOND, Span
from fanout.tags import names_worker

# Work that starts this long after a lead has ended belongs to the id's next lead, which has yet to arrive.
LATEST_START = 15 * 60 * SECOND


def links_of(part: Part) -> list[Link]:
    """How parts of other traces may find this one."""
    if part.key:
        return [Link(RUN_KEY + part.key, part.trace_id, part.start_ns, part.end_ns, part.leads)]
    if session := session_of(part):
        end = max(top.last_end for top in part.tops)
        return [Link(SESSION_KEY + session, part.trace_id, part.start_ns, end, bool(background_ends(part)))]
    return []


def runs_of(parts: list[Part]) -> Iterator[tuple[str, Part]]:
    """Each run's id and everything in it."""
    by_key: defaultdict[str, list[Part]] = defaultdict(list)
    by_trace: defaultdict[str, list[Part]] = defaultdict(list)
    for part in parts:
        if part.key:
            by_key[part.key].append(part)
    for part in join_wakes([part for part in parts if not part.key]):
        by_trace[part.trace_id].append(part)
    for trace_id, runs in by_trace.items():
        yield from _named(trace_id, runs)
    for key, keyed in by_key.items():
        yield from _named(key, [run for episode in episodes(keyed) for run in _runs_in(episode)])


def _named(run_id: str, runs: list[Part]) -> Iterator[tuple[str, Part]]:
    first, *later = sorted(runs, key=in_order)
    yield run_id, first
    for run in later:
        yield f"{run_id}~{run.trace_id[:8]}{run.spans[0].span_id:016x}", run


def _runs_in(episode: list[Part]) -> list[Part]:
    opener, *others = episode
    has_named_lead = any(part.named_lead for part in episode)
    leads = [part for part in others if _is_second_lead(part, opener, has_named_lead)]
    if opener.named_lead or not has_named_lead:
        leads.insert(0, opener)
    chosen, latecomers = set(leads), []
    for part in episode:
        if part not in chosen:
            home = leads[nearest(leads, part)]
            if _is_for_the_next_lead(part, home):
                latecomers.append(part)
            else:
                home.absorb(part, as_own=part is opener and part.end_ns >= home.end_ns)
    for part in latecomers[1:]:
        latecomers[0].absorb(part)
    return leads + latecomers[:1]


def _is_second_lead(part: Part, opener: Part, has_named_lead: bool) -> bool:
    """An untagged top span is a worker of a tagged lead, or of a top span of another name that surrounds it."""
    if not part.lead or not opener.lead:
        return False
    if has_named_lead:
        return part.named_lead
    return _name(part.lead) == _name(opener.lead) or part.end_ns > opener.end_ns + CLOCK_SKEW


def _name(top: Span) -> tuple[str, str | None]:
    return top.name, top.label


def _is_for_the_next_lead(part: Part, home: Part) -> bool:
    """New work after a lead's end: long after, or under a span of another trace that is still open."""
    if not home.lead or home.lead.absent or part.start_ns <= home.end_ns + CLOCK_SKEW:
        return False
    top = part.spans[0]
    awaits_its_root = top.parent_id != 0 and not (top.remote_parent or part.above) and part.trace_id != home.trace_id
    return (awaits_its_root or part.start_ns > home.end_ns + LATEST_START) and _works(part)


def _works(part: Part) -> bool:
    """It brings new work, where a late vote, merge flag or review would not."""
    return any(
        span.tags and names_worker(span.tags) and tree.shows(span) & tree.ANY_CALL for span in part.spans
    ) or any(tree.shows(top) & (tree.OWN_CALL | tree.OWN_AGENT) for top in part.tops)
