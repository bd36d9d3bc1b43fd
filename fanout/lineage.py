"""Each worker's tags, times, parent, depth and name."""

from collections import Counter

from fanout.span import CALL, TOOL, Span, in_end_order
from fanout.tags import Tags
from fanout.units import Fanout, Unit

_LONGEST_NAME = 200


def arrange(run: Fanout) -> None:
    """Afterwards `run.workers` has parents before children, and siblings in order of start."""
    _match_absent(run)
    run.lead.tags = _gathered(run.lead.tagged_spans) | (run.top.tags or {})
    run.lead.start = run.lead.tops[0].start
    run.lead.end = max(top.end for top in run.lead.tops)
    for worker in run.workers:
        _describe(worker)
    _link_parents(run)
    ordered: list[Unit] = []
    stack = [run.lead]
    while stack:
        unit = stack.pop()
        ordered.append(unit)
        unit.children.sort(key=lambda worker: (worker.start, worker.id))
        for child in unit.children:
            child.depth = child.tags.get("depth") or unit.depth + 1
        stack += reversed(unit.children)
    run.workers = ordered[1:]
    _label(run.workers)


def _match_absent(run: Fanout) -> None:
    """Where a worker's span is lost, its orphans and its gate's answer are one worker, not two."""
    judged = [worker for worker in run.workers if not worker.tops]
    if not judged:
        return
    absent = [worker for worker in run.workers if not worker.tagged and not worker.arrived]
    judged.sort(key=lambda worker: (worker.tagged_spans[0].start, worker.id))
    absent.sort(key=lambda worker: in_end_order(worker.tops[0]))
    matched = set()
    for named, worker in zip(judged, absent, strict=False):
        worker.id, worker.tagged = named.id, True
        worker.tagged_spans += named.tagged_spans
        matched.add(named)
    run.workers = [worker for worker in run.workers if worker not in matched]


def _gathered(spans: list[Span]) -> Tags:
    """The latest value of each tag, and everything that was ever planned or disclosed."""
    if len(spans) == 1:
        return spans[0].tags or {}
    tags: Tags = {}
    planned: list[str] = []
    disclosed: list[str] = []
    for span in sorted(spans, key=in_end_order):
        own: Tags = span.tags or {}
        tags |= own
        planned += own.get("plan", ())
        disclosed += own.get("disclosed", ())
    if planned:
        tags["plan"] = list(dict.fromkeys(planned))
    if disclosed:
        tags["disclosed"] = list(dict.fromkeys(disclosed))
    return tags


def _describe(worker: Unit) -> None:
    worker.tags = _gathered(worker.tagged_spans)
    tops = worker.tops or worker.tagged_spans
    if len(tops) > 1:
        tops.sort(key=in_end_order)
    if "depth" in worker.tags and (own := tops[0].tags or {}).get("depth") != worker.tags["depth"]:
        worker.tags = worker.tags | {"depth": own.get("depth", 0)}  # a gate's depth is not its worker's
    worker.start = min([top.start for top in tops])
    # A worker with no span of its own lasts as long as its work does.
    worker.end = max([top.last_end if top.kind is TOOL or top.absent else top.end for top in tops])
    if worker.name is None or tops[0].kind in (CALL, TOOL):
        inner = worker.agents[0].label if worker.agents else None
        worker.name = inner or (worker.name if tops[0] is worker.dispatch else None)


def _link_parents(run: Fanout) -> None:
    by_id: dict[str, Unit] = {}
    for worker in run.workers:
        if worker.id in by_id:  # span ids are unique only within a trace
            worker.id = worker.refs[0]
        by_id[worker.id] = worker
    enclosing: dict[Unit, Unit | None] = {}  # of the workers whose tag names another parent
    for worker in run.workers:
        if (parent := by_id.get(worker.tags.get("worker_parent_id", ""), worker.parent)) is not worker.parent:
            enclosing[worker], worker.parent = worker.parent, parent
    if enclosing:
        _undo_cycles(run, enclosing)
    for worker in run.workers:
        assert worker.parent is not None
        worker.parent.children.append(worker)


def _undo_cycles(run: Fanout, enclosing: dict[Unit, Unit | None]) -> None:
    """Where tags make a worker its own ancestor, the earliest such worker stays where its span is."""
    rooted = {run.lead}
    for worker in run.workers:
        path: dict[Unit, int] = {}
        step: Unit | None = worker
        while step is not None and step not in rooted:
            if step in path:
                cycle = [unit for unit in list(path)[path[step] :] if unit in enclosing]
                earliest = min(cycle, key=lambda unit: (unit.start, unit.id))
                earliest.parent = enclosing.pop(earliest)
                step, path = worker, {}
            else:
                path[step] = len(path)
                step = step.parent
        rooted.update(path)


def display_name(worker: Unit) -> str:
    name = worker.name or (worker.tops[0].name if worker.tops and worker.tops[0].kind is not CALL else "")
    return (name or (worker.id if worker.tagged else "unnamed worker"))[:_LONGEST_NAME]


def _label(workers: list[Unit]) -> None:
    unlabelled = []
    for worker in workers:
        worker.label = (worker.tags.get("contract_id") or worker.tags.get("worker_id", ""))[:_LONGEST_NAME]
        if not worker.label:
            unlabelled.append((worker, display_name(worker)))
    if unlabelled:
        shared, seen = Counter(name for _, name in unlabelled), Counter[str]()
        for worker, name in unlabelled:
            seen[name] += 1
            worker.label = f"{name} #{seen[name]}" if shared[name] > 1 else name
