"""Finding a place for spans whose parent is in another trace, or never came."""

from collections import defaultdict

from fanout import tree
from fanout.parts import Part
from fanout.span import AGENT, CALL, CLOCK_SKEW, TOOL, Span, in_time_order, tolerance

_HOSTS_TRIED = 32  # of those open when an absent worker began, the latest


def settle(part: Part) -> Span:
    """Hang every loose span under the lead, or under a stand-in for its absent worker. Returns the lead."""
    siblings: defaultdict[tuple[str, int], list[Span]] = defaultdict(list)
    for span in sorted(part.loose, key=in_time_order):
        is_orphan = span.parent_id > 0 and not span.remote_parent
        siblings[span.trace_id, span.parent_id if is_orphan else -span.span_id].append(span)
    lead = part.lead or _absent_lead(part)
    hosts = _Hosts(part.spans if siblings else [])
    for (_, parent_id), orphans in siblings.items():
        if parent_id > 0 and parent_id != lead.span_id and _were_a_worker(orphans):
            worker = _absent_worker(orphans)
            part.spans.append(worker)
            host = hosts.around(worker) or lead
            worker.label = host.worker_name
            tree.attach(worker, host)
        else:
            for span in orphans:
                tree.attach(span, lead)
    return lead


def _absent_lead(part: Part) -> Span:
    """A lead starts before its workers, so the earliest orphan is taken to be its own."""
    lead = tree.stand_in(min(part.loose, key=in_time_order))
    lead.last_end = lead.end
    part.spans.append(lead)
    return lead


def _were_a_worker(orphans: list[Span]) -> bool:
    """They hold an agent's own work. One call that went well might be anybody's."""
    shown = [tree.shows(span) for span in orphans]
    calls = sum(1 for bits in shown if bits & tree.OWN_CALL)
    if not calls:
        return False
    return calls > 1 or any(bits & tree.OWN_TOOL for bits in shown) or any(span.failed for span in orphans)


def _absent_worker(orphans: list[Span]) -> Span:
    worker = tree.stand_in(orphans[0])
    worker.kind, worker.dispatches = AGENT, True
    for span in orphans:
        tree.attach(span, worker)
    worker.end = worker.last_end
    return worker


def _lost_a_child(span: Span) -> bool:
    """A step that failed, or a tool with nothing under it, may be what awaited an absent worker."""
    return (span.failed and span.kind is not CALL) or (span.kind is TOOL and not span.holds)


class _Hosts:
    """Is asked about absent workers in order of start."""

    def __init__(self, spans: list[Span]) -> None:
        self.skew = CLOCK_SKEW if len({span.source.clock for span in spans}) > 1 else 0
        self.coming = sorted(filter(_lost_a_child, spans), key=in_time_order, reverse=True)
        self.open: list[Span] = []

    def around(self, worker: Span) -> Span | None:
        """The shortest that surrounds it."""
        while self.coming and self.coming[-1].start - self.skew < worker.start:
            self.open.append(self.coming.pop())
        latest: list[Span] = []
        while self.open and len(latest) < _HOSTS_TRIED:
            if (host := self.open.pop()).end + self.skew > worker.start:
                latest.append(host)
        self.open += reversed(latest)
        around = sorted((h for h in latest if _surrounds(h, worker)), key=lambda h: (h.end - h.start, h.span_id))
        return next((host for host in around if worker not in tree.ancestors(host)), None)


def _surrounds(host: Span, worker: Span) -> bool:
    slack = tolerance(host, worker)
    return host.start - slack < worker.start and worker.end < host.end + slack
