"""Telling workers from the lead's own stages, by the shape of untagged spans."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from itertools import groupby

from fanout import tree
from fanout.span import AGENT, CALL, Span, in_time_order
from fanout.tags import names_lead
from fanout.units import Unit

_WORKS = tree.OWN_CALL | tree.OWN_AGENT


@dataclass(slots=True)
class Scope:
    """What lies directly under one span, down to the next agent, graph node or tool that may be a worker."""

    host: Span
    unit: Unit  # whose the host is
    agents: list[Span] = field(default_factory=list)
    steps: list[Span] = field(default_factory=list)  # plain spans with model calls under them
    nodes: list[Span] = field(default_factory=list)
    tools: list[Span] = field(default_factory=list)
    tagged: list[Span] = field(default_factory=list)
    dispatch_names: set[str | None] = field(default_factory=set)  # of tools that did start a worker
    handoffs: list[Span] = field(default_factory=list)


def side_by_side(spans: list[Span]) -> set[Span]:
    """Those that ran at the same time as another."""
    found: set[Span] = set()
    longest: Span | None = None
    for span in sorted(spans, key=in_time_order):
        if longest is not None and span.start < longest.end - _jitter(span, longest):
            found |= {span, longest}
        if longest is None or span.end > longest.end:
            longest = span
    return found


def _jitter(one: Span, other: Span) -> int:
    """A span is often closed just after its successor opens."""
    return min(one.end - one.start, other.end - other.start) // 20


def is_hollow_twin(agent: Span) -> bool:
    """A second span for one invocation: it holds no call, and a namesake beside it, at the same time, does."""
    if agent.holds & tree.ANY_CALL or agent.has_usage or agent.parent is None or not agent.label:
        return False
    siblings = agent.parent.children or []
    if len(siblings) != 2:
        return False  # among many, it may be a worker that failed before its first call
    twin = siblings[0] if siblings[1] is agent else siblings[1]
    is_alike = twin.label == agent.label and twin.name != agent.name
    return is_alike and bool(twin.holds & tree.ANY_CALL) and twin.start <= agent.end and agent.start <= twin.end


def _with_namesakes(chosen: set[Span], spans: list[Span]) -> set[Span]:
    """A retry runs alone, under the name that its first attempt had."""
    names = {span.label for span in chosen if span.label}
    return {span for span in spans if span in chosen or span.label in names}


def working_agents(scope: Scope) -> set[Span]:
    """Which of the agents that no tool dispatched are workers. The rest are the host itself, or its stages."""
    host, agents = scope.host, sorted(scope.agents, key=in_time_order)
    parallel = _with_namesakes(side_by_side(agents + scope.tagged), agents)
    is_tagged_worker = scope.unit.tagged and host in scope.unit.tops
    if scope.tagged or is_tagged_worker or scope.handoffs or any(a.holds & tree.OWN_HANDOFF for a in agents):
        return parallel
    leaves = [agent for agent in agents if not agent.holds & tree.ANY_WORKER]
    is_named_lead = bool(host.tags and names_lead(host.tags))
    if (is_named_lead or host.kind is AGENT) and host.holds & tree.OWN_CALL:
        return set(agents if host.kind is AGENT or len(agents) > 1 else leaves)
    if is_named_lead and not parallel and leaves == agents:
        is_wrapper = len(agents) == 1 and not (agents[0].failed and agents[0].label != host.label and not host.failed)
        return set() if is_wrapper else set(agents)
    return parallel or _loop_before_a_merge(agents)


def _loop_before_a_merge(agents: list[Span]) -> set[Span]:
    """Agents in turn are a pipeline, unless one is run again and again, or fails, and another then carries on."""
    *earlier, last = agents
    turns = Counter(label for label, _ in groupby(agent.label for agent in agents))
    earlier = [agent for agent in earlier if agent.label != last.label]
    failed = [agent for agent in earlier if agent.failed]
    if failed and not _stands_in(last, failed, agents):
        return set(earlier)
    if max(turns.values()) > 1:
        return set()  # agents that take turns are a loop, such as a draft and its review
    runs = Counter(agent.label for agent in earlier)
    return {agent for agent in earlier if runs[agent.label] > 1 and len(failed) < len(earlier)}


def _stands_in(last: Span, failed: list[Span], agents: list[Span]) -> bool:
    """The last agent is a fallback: nothing before it gave a result to merge, or it was given the same task."""
    if all(agent.failed for agent in agents[:-1]):
        return True
    task = _first_task(last)
    return bool(task) and all(_first_task(agent) == task for agent in failed)


def _first_task(agent: Span) -> str:
    calls = [span for span in tree.top_down([agent]) if span.kind is CALL and span.content]
    first = min(calls, key=in_time_order, default=None)
    return first.content.task() if first and first.content else ""


def working_steps(scope: Scope) -> set[Span]:
    """With no framework, a fan-out is one function run side by side. Where tags name the workers, they suffice."""
    if scope.unit.tagged or scope.tagged:
        return set()
    by_name: defaultdict[str, list[Span]] = defaultdict(list)
    for step in scope.steps:
        by_name[step.name].append(step)
    return {step for steps in by_name.values() if side_by_side(steps) for step in steps}


def working_nodes(scope: Scope) -> set[Span]:
    """Graph nodes that were sent work, or that ran as parallel branches, and call a model themselves."""
    busy = [node for node in scope.nodes if node.holds & _WORKS]
    if len(busy) == 1 and busy[0].label == scope.unit.name:
        return set()  # a subgraph named after its node
    chosen = _with_namesakes({node for node in busy if node.dispatches} | side_by_side(busy), scope.nodes)
    return {node for node in chosen if node.holds & _WORKS or node.failed}


def working_tools(scope: Scope) -> set[Span]:
    """Tool calls that are a worker with no span of its own. A tool that makes one model call is just a tool."""
    busy = [tool for tool in scope.tools if tool.holds & tree.OWN_CALL]
    chosen = {tool for tool in busy if tool.dispatches or tool.holds & tree.OWN_TOOL}
    if not scope.unit.tagged and not scope.tagged:
        chosen |= side_by_side([tool for tool in busy if not tool.holds & tree.ANY_WORKER])
    names = scope.dispatch_names | {tool.label for tool in chosen}
    return chosen | {
        tool
        for tool in scope.tools
        if not tool.holds & tree.ANY_WORKER and (tool.dispatches or (tool.label and tool.label in names))
    }
