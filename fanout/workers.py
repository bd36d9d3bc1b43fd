"""Giving every span of a run to the lead, the gates or a worker."""

from collections import Counter

from fanout import tree
from fanout.shapes import Scope, is_hollow_twin, working_agents, working_nodes, working_steps, working_tools
from fanout.span import AGENT, CALL, CHECK, HANDOFF, NODE, OTHER, TOOL, Span, in_time_order
from fanout.tags import Tags, names_gate, names_worker
from fanout.units import Fanout, Unit

_ABOUT_A_WORKER = frozenset(["gate_answer", "merged", "contract_objective", "contract_boundary", "contract_tools"])
_Step = tuple[Span, Span | None]  # a span, and the tool call that it is inside


class _Walk:
    def __init__(self, run: Fanout) -> None:
        self.run = run
        self.by_id: dict[str, Unit] = {}
        self.votes: list[tuple[Span, Unit]] = []  # gate spans, and whom they lie under
        self.hosts: list[tuple[Span, Unit]] = []  # spans whose scope is yet to be read
        self.lead_id = (run.top.tags or {}).get("worker_id")

    def read(self, host: Span, unit: Unit) -> None:
        scope = Scope(host, unit)
        self.take(host, unit, None)
        steps: list[_Step] = [(child, None) for child in host.children or ()]
        while steps:
            self.descend(steps, unit, scope)
            steps = self.choose(scope, unit) if scope.agents or scope.nodes or scope.steps or scope.tools else []

    def descend(self, steps: list[_Step], unit: Unit, scope: Scope) -> None:
        """Take spans for `unit`, stopping at each that may be somebody else's."""
        for span, tool in steps:
            kind = span.kind
            if span.tags is not None and self.follow_tags(span, span.tags, unit, tool, scope):
                continue
            if kind is CALL:
                pass
            elif kind is CHECK:
                self.judge(span, unit)
                continue
            elif kind is AGENT and is_hollow_twin(span):
                pass
            elif kind is AGENT and (tool or span.dispatches):
                self.dispatch(span, unit, tool, scope)
                continue
            elif kind is AGENT:
                scope.agents.append(span)
                continue
            elif kind is TOOL and (span.holds & tree.OWN_CALL or span.failed):
                scope.tools.append(span)
                continue
            elif kind is NODE and tool is None:
                scope.nodes.append(span)
                continue
            elif kind is OTHER and tool is None and span.holds & tree.OWN_CALL:
                scope.steps.append(span)
                continue
            elif kind is HANDOFF:
                scope.handoffs.append(span)
            self.take(span, unit, tool)
            if span.children:
                inside = span if kind is TOOL else tool
                steps += [(child, inside) for child in span.children]

    def choose(self, scope: Scope, unit: Unit) -> list[_Step]:
        """Decide on what `descend` stopped at. Returns what turned out to be `unit`'s own, to descend further."""
        workers = working_tools(scope) | working_nodes(scope) | working_steps(scope)
        if scope.agents:
            workers |= working_agents(scope)
        further: list[_Step] = []
        for span in [*scope.agents, *scope.nodes, *scope.steps, *scope.tools]:
            if span in workers:
                worker = self.add(span, unit, span if span.kind is TOOL else None)
                worker.name = worker.name or (span.name if span.kind is OTHER else None)
            elif span.kind is AGENT:
                self.hosts.append((span, unit))
            else:
                self.take(span, unit, None)
                further += [(child, span if span.kind is TOOL else None) for child in span.children or ()]
        scope.agents, scope.nodes, scope.steps, scope.tools = [], [], [], []
        return further

    def take(self, span: Span, unit: Unit, tool: Span | None) -> None:
        span.owner = unit
        kind = span.kind
        if kind is CALL:
            (unit.turns if tool is None and not span.aside else unit.side_calls).append(span)
        elif kind is TOOL:
            if span is unit.dispatch and unit.parent is not None:
                unit.parent.tools.append(span)
            elif not span.paused and not (tool is not None and tool.label == span.label and span.parent is tool):
                unit.tools.append(span)
        elif kind is AGENT:
            unit.agents.append(span)
        if span.paused:
            unit.pauses.append(span)
        if (tags := span.tags) is not None:
            if "merge_workers" in tags:
                self.run.merges.append(span)
            if unit is self.run.gates or (tags.get("role") == "merge" and "worker_id" in tags):
                self.votes.append((span, unit))
            else:
                unit.tagged_spans.append(span)

    def follow_tags(self, span: Span, tags: Tags, unit: Unit, tool: Span | None, scope: Scope) -> bool:
        """Whether the tags of `span` give it to a gate or to another worker."""
        if names_gate(tags):
            self.judge(span, unit)
            return True
        if not self.starts_worker(span, tags, unit):
            return False
        if not span.absent or span.holds:
            scope.tagged.append(span)
            self.add_tagged(span, tags, unit, tool)
        return True

    def starts_worker(self, span: Span, tags: Tags, unit: Unit) -> bool:
        is_lead = unit.parent is None
        if not names_worker(tags):
            is_plain = "role" not in tags and span.kind is not CALL and tags.get("depth") != 0
            return is_lead and is_plain and bool(span.holds & tree.ANY_CALL) and not _ABOUT_A_WORKER.isdisjoint(tags)
        worker_id = tags.get("worker_id")
        is_inner = span.kind is CALL or (span.kind is TOOL and not span.holds & tree.ANY_CALL)
        if worker_id is not None:
            if worker_id in (unit.id, self.lead_id) and (not is_lead or worker_id == self.lead_id):
                return False
            if is_inner and not is_lead and not unit.tagged and worker_id not in self.by_id:
                unit.id, unit.tagged, self.by_id[worker_id] = worker_id, True, unit  # only its calls carry its id
                return False
            return True
        if is_lead:
            return True
        if is_inner:
            return False
        own: Tags = unit.tops[0].tags or {}
        if "depth" in tags:
            return tags["depth"] > own.get("depth", unit.depth)
        if "role" in tags:
            return True
        contract_id = tags.get("contract_id")
        return contract_id is not None and own.get("contract_id", contract_id) != contract_id

    def add_tagged(self, span: Span, tags: Tags, unit: Unit, tool: Span | None) -> None:
        worker_id = tags.get("worker_id")
        if worker_id in self.by_id:
            worker = self.by_id[worker_id]
            worker.tops.append(span)
            self.hosts.append((span, worker))
            return
        is_dispatch = span.kind is TOOL and (span.holds & tree.ANY_CALL or len(tags.keys() - {"run_id", "depth"}) > 1)
        worker = self.add(span, unit, span if is_dispatch else tool)
        worker.tagged = True
        if worker_id is not None:
            worker.id, self.by_id[worker_id] = worker_id, worker

    def dispatch(self, agent: Span, unit: Unit, tool: Span | None, scope: Scope) -> None:
        """An agent inside a tool call is a worker, unless the worker before it handed over to it."""
        if tool is not None:
            scope.dispatch_names.add(tool.label)
        before = self.run.workers[-1] if self.run.workers else None
        if before and before.tops[-1].parent is agent.parent and before.tops[-1].holds & tree.OWN_HANDOFF:
            before.tops.append(agent)
            self.hosts.append((agent, before))
        else:
            self.add(agent, unit, tool)

    def add(self, top: Span, parent: Unit, dispatch: Span | None) -> Unit:
        name = top.worker_name or top.label
        worker = Unit(f"{top.span_id:016x}", parent, [top], name=name, dispatch=dispatch, depth=parent.depth + 1)
        self.run.workers.append(worker)
        self.hosts.append((top, worker))
        return worker

    def judge(self, gate: Span, unit: Unit) -> None:
        """Everything under a gate is the gate's, its agents too, but for workers that are tagged as such."""
        spans = [gate]
        judged = (gate.tags or {}).get("worker_id")
        for span in spans:
            tags = span.tags
            if tags and span is not gate and tags.get("role") == "worker" and tags.get("worker_id") != judged:
                self.add_tagged(span, tags, unit, None)
                continue
            if tags and judged and "gate_answer" in tags:
                tags.setdefault("worker_id", judged)
            noted = len(self.votes)
            self.take(span, self.run.gates, None)
            self.votes[noted:] = [(vote, unit) for vote, _ in self.votes[noted:]]
            spans += span.children or ()

    def deliver_votes(self) -> None:
        """Gates name their worker by id, or lie under it. A worker known only from its gate is still a worker."""
        inferred = [worker for worker in self.run.workers if not worker.tagged] if self.votes else []
        namesakes = Counter(worker.name for worker in inferred)
        by_name = {worker.name: worker for worker in inferred if namesakes[worker.name] == 1}
        for span, unit in self.votes:
            tags: Tags = span.tags or {}
            worker_id = tags.get("worker_id")
            if worker_id is None or worker_id == self.lead_id:
                if unit.parent is not None:
                    unit.tagged_spans.append(span)
                continue
            worker = self.by_id.get(worker_id) or by_name.get(worker_id)
            if worker is None:
                worker = self.by_id[worker_id] = Unit(worker_id, unit, tagged=True)
                self.run.workers.append(worker)
            worker.tagged_spans.append(span)


def find_workers(run: Fanout, frames: list[Span]) -> None:
    """Fills `run.workers`, in no order yet, and sets each span's owner."""
    run.lead.tops = sorted([run.top, *frames], key=in_time_order)
    walk = _Walk(run)
    walk.hosts = [(top, run.lead) for top in run.lead.tops]
    for host, unit in walk.hosts:
        walk.read(host, unit)
    walk.deliver_votes()
