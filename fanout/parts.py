"""Splitting a trace into parts: what it holds of each run."""

from collections import defaultdict
from dataclasses import dataclass, field

from fanout import tree
from fanout.joins import in_order, nearest
from fanout.span import AGENT, CALL, TOOL, Span, in_time_order
from fanout.tags import Tags, names_gate, names_lead, names_worker

# A resource's tags about who is running apply to its top spans. Its run id and caps are read where they are needed.
_NOT_INHERITED = ("run_id", "cap_", "review_minutes", "cost_usd", "unreadable")
_LEADS_OWN = frozenset(["outcome", "plan", "task"])


@dataclass(slots=True, eq=False)
class Part:
    key: str | None  # the run id, where a tag gives one
    spans: list[Span]
    lead: Span | None = None
    named_lead: bool = False  # by a tag
    frames: list[Span] = field(default_factory=list)  # other tops that are the lead's own: wrappers, further turns
    loose: list[Span] = field(default_factory=list)  # tops whose parent is elsewhere or absent
    above: "Part | None" = None
    start_ns: int = 0
    end_ns: int = 0

    @property
    def trace_id(self) -> str:
        return self.spans[0].trace_id

    @property
    def leads(self) -> bool:
        return self.lead is not None

    @property
    def tops(self) -> list[Span]:
        return [*([self.lead] if self.lead else []), *self.frames, *self.loose]

    def absorb(self, other: "Part", *, as_own: bool = False) -> None:
        self.spans += other.spans
        self.frames += other.frames
        self.loose += other.loose
        if other.lead:
            (self.frames if as_own else self.loose).append(other.lead)


def split(spans: list[Span]) -> list[Part]:
    """The parts of one trace that belong to a run. `spans` come in time order."""
    tops = tree.grow(spans)
    order = tree.top_down(tops)
    if len(order) < len(spans):
        order = tree.top_down([*tops, *tree.cut_cycles(spans, order)])
    parts = _cut(order)
    tree.detach([part.spans[0] for part in parts])
    tree.survey(order)
    for part in parts:
        top = part.spans[0]
        part.start_ns, part.end_ns = top.start, top.last_end if top.absent else top.end
        if part.named_lead or _can_lead(top, part):
            part.lead = top
        else:
            part.loose.append(top)
    if len(parts) > 1:
        parts = _rejoin(parts)
    for part in parts:
        if part.key and not part.named_lead and part.lead and _is_only_a_carrier(part):
            part.loose.append(part.lead)
            part.lead = None
    return [part for part in parts if any(map(tree.is_of_a_run, part.tops))]


def _cut(order: list[Span]) -> list[Part]:
    """A new part starts at each top, each new run id, and each lead that is not inside one."""
    parts = []
    for span in order:
        parent = span.parent
        above: Part | None = parent.owner if parent is not None else None
        key = above.key if above is not None else None
        if (shared := span.source.tags) is not None:
            key = key or shared.get("run_id")
            if parent is None or parent.source.clock != span.source.clock:
                _inherit(span, shared)
        is_lead = False
        if (tags := span.tags) is not None:
            key, is_lead = tags.get("run_id", key), names_lead(tags) and _can_be_named_lead(span, tags)
        if above is None or key != above.key or (is_lead and not above.named_lead):
            span.owner = Part(key, [span], named_lead=is_lead, above=above)
            parts.append(span.owner)
        else:
            span.owner = above
            above.spans.append(span)
    return parts


def _inherit(span: Span, shared: Tags) -> None:
    inherited: Tags = {k: v for k, v in shared.items() if not k.startswith(_NOT_INHERITED)}  # type: ignore[assignment]
    if names_lead(inherited) and not (_is_anchored(span) or span.parent):
        return  # an orphan in the lead's process is not the lead
    if span.tags and (names_worker(span.tags) or "role" in span.tags):
        inherited.pop("role", None)
        inherited.pop("depth", None)
    span.tags = inherited | (span.tags or {}) or None


def _can_be_named_lead(span: Span, tags: Tags) -> bool:
    """Depth 0 may be repeated on the lead's own calls, tools and steps, which arrive before it."""
    if "role" in tags or span.parent_id == 0:
        return True
    if span.kind in (CALL, TOOL):
        return False
    if span.parent is not None:
        return not _repeats_depth(span.parent, tags)
    if span.remote_parent or span.absent or span.kind is AGENT or not _LEADS_OWN.isdisjoint(tags):
        return True
    return bool(span.children) and not any(_repeats_depth(child, tags) for child in span.children or ())


def _repeats_depth(other: Span, tags: Tags) -> bool:
    return other.tags is not None and other.tags.get("depth") == 0 and other.tags.get("run_id") == tags.get("run_id")


def _is_anchored(top: Span) -> bool:
    return top.parent_id == 0 or top.remote_parent


def _can_lead(top: Span, part: Part) -> bool:
    if not (_is_anchored(top) or part.above):
        return False
    tags = top.tags
    return not tags or not (names_worker(tags) or names_gate(tags) or tags.get("role") == "merge")


def _is_only_a_carrier(part: Part) -> bool:
    """A trace that brings one worker, vote, call or note to a run whose lead is elsewhere."""
    assert part.lead is not None
    top = part.lead
    if top.kind in (CALL, TOOL):
        return True
    if top.kind is AGENT or top.holds & (tree.OWN_CALL | tree.OWN_AGENT):
        return False
    tagged = [span.tags for span in part.spans if span.tags]
    if any(tags.get("role") == "merge" or not _LEADS_OWN.isdisjoint(tags) for tags in tagged):
        return False
    workers = {tags.get("worker_id", id(tags)) for tags in tagged if names_worker(tags)}
    return len(workers) < (1 if top.tags and "run_id" in top.tags else 2)


def _rejoin(parts: list[Part]) -> list[Part]:
    """Within one trace, join the parts that are one run."""
    keys = {part.key for part in parts if part.key}
    for part in parts:
        above = part.above
        if above and not above.key and len(keys) == 1 and (not part.lead or part.lead.kind in (CALL, TOOL)):
            above.key = part.key  # only its workers or calls named the run
    wrappers = {part.above for part in parts}
    by_key: defaultdict[str | None, list[Part]] = defaultdict(list)
    for part in sorted(parts, key=in_order):
        by_key[part.key].append(part)
    orphans = [part for part in by_key[None] if not part.lead] if keys else []
    if orphans:
        by_key[None] = [part for part in by_key[None] if part.lead]
    joined = [run for same in by_key.values() if same for run in _join(same, wrappers)]
    homes = sorted((part for part in joined if part.key or any(map(tree.is_of_a_run, part.tops))), key=in_order)
    homes = [part for part in homes if part.lead] or homes
    for orphan in orphans:
        homes[nearest(homes, orphan)].absorb(orphan)
    return joined


def _join(parts: list[Part], wrappers: set[Part | None]) -> list[Part]:
    """Parts of one trace and one id, in order: a run for each tagged lead, else one run."""
    leads = [part for part in parts if part.named_lead] or [_unnamed_lead(parts)]
    chosen = set(leads)
    for part in parts:
        if part in chosen:
            continue
        home = leads[nearest(leads, part)]
        is_beside = not home.named_lead and (part.start_ns < home.start_ns or part.start_ns >= home.end_ns)
        is_sibling = bool(part.lead and home.lead and part.lead.parent_id == home.lead.parent_id != 0)
        if part in wrappers and not part.lead:
            part.lead, part.loose = part.spans[0], []
        if not home.lead and part.lead:
            part.loose, part.lead = [*part.loose, part.lead], None
        home.absorb(part, as_own=part in wrappers or is_beside or (is_sibling and not home.named_lead))
    return leads


def _unnamed_lead(parts: list[Part]) -> Part:
    """A root; else a span with a remote parent, unless something began before it: then the lead is still to come."""
    roots = [part for part in parts if part.lead and (part.lead.parent_id == 0 or part.above)]
    return min(
        roots, key=lambda part: (not tree.is_of_a_run(part.spans[0]), in_time_order(part.spans[0])), default=parts[0]
    )
