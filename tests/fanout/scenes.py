"""Spans written by hand, and audited by way of OTLP bytes and the real decoder.

Times are seconds. A keyword that is not named here is a tag: `gate_answer="pass"` sets `fanout.gate.answer`.
"""

import json
import random
from functools import cache

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.trace.v1.trace_pb2 import Span

from fanout.tags import TAG_NAMES
from fanwatch.judge import Judge
from fanwatch.settings import Settings
from ingest.protobuf import decode
from tests.runs import SECOND, tag

EPOCH = 1_780_000_000 * SECOND
LIVE = frozenset()  # as `stalled`: no trace has been quiet for long
_ATTRIBUTES = {name.removeprefix("fanout.").replace(".", "_"): name for name in TAG_NAMES}
_REMOTE_PARENT = 0x300


@cache
def default_judge():
    return Judge(Settings())


def attributes_of(**tags):
    return {_ATTRIBUTES[name]: value for name, value in tags.items()}


def _messages(role, text):
    return text and json.dumps([{"role": role, "parts": [{"type": "text", "content": text}]}])


class Node:
    """A span. Its methods add a child and return it. A child is on its parent's resource unless it names another."""

    def __init__(self, scene, proto, resource, scope):
        self.scene, self.proto, self.resource, self.scope = scene, proto, resource, scope

    def span(self, name, start, end, attributes=None, *, error=None, raised=None, resource=None, scope="", **tags):
        ids, above = self.scene.ids, self.proto
        proto = Span(
            trace_id=above.trace_id or ids.randbytes(16),
            span_id=ids.randbytes(8),
            parent_span_id=above.span_id,
            name=name,
            start_time_unix_nano=EPOCH + round(start * SECOND),
            end_time_unix_nano=0 if end is None else EPOCH + round(end * SECOND),
        )
        tag(proto, (attributes or {}) | attributes_of(**tags))
        if error is not None:
            proto.status.code, proto.status.message = 2, error
        if raised:
            tag(proto.events.add(name="exception"), {"exception.type": raised})
        node = Node(self.scene, proto, resource or self.resource, scope)
        self.scene.nodes.append(node)
        return node

    def lead(self, start=0, end=100, **more):
        return self.span("lead", start, end, **{"role": "lead"} | more)

    def call(self, start, end=None, tokens=(1000, 100), attributes=None, *, reads=None, says=None, finish=None, **more):
        usual = {
            "gen_ai.operation.name": "chat",
            "gen_ai.provider.name": "openai",
            "gen_ai.request.model": "gpt-4.1",
            "gen_ai.usage.input_tokens": tokens and tokens[0],
            "gen_ai.usage.output_tokens": tokens and tokens[1],
            "gen_ai.response.finish_reasons": finish and [finish],
            "gen_ai.input.messages": _messages("user", reads),
            "gen_ai.output.messages": _messages("assistant", says),
        }
        return self.span("chat", start, start + 1 if end is None else end, usual | (attributes or {}), **more)

    def agent(self, name, start, end, attributes=None, **more):
        usual = {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": name}
        return self.span("invoke_agent", start, end, usual | (attributes or {}), **more)

    def busy(self, name, start, end, *, task=None, says=None, finish=None, **more):
        """An agent whose one call fills its time."""
        agent = self.agent(name, start, end, **more)
        agent.call(start, end, reads=task, says=says, finish=finish)
        return agent

    def tool(self, name, start, end, attributes=None, *, task=None, says=None, **more):
        usual = {
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.name": name,
            "gen_ai.tool.call.arguments": task and json.dumps({"question": task}),
            "gen_ai.tool.call.result": says,
        }
        return self.span("execute_tool", start, end, usual | (attributes or {}), **more)

    def worker(self, name, start=10, end=20, **more):
        """Has an id and a whole contract."""
        usual = {
            "worker_id": name,
            "contract_id": name,
            "contract_objective": f"Review {name}",
            "contract_returns": ["findings"],
            "contract_tools": ["grep"],
            "contract_boundary": [f"{more.get('contract_id', name)}.py"],
        }
        return self.span("worker", start, end, **usual | more)

    def good(self, name, start=10, end=20, **more):
        return self.worker(name, start, end, **{"gate_answer": "pass", "merged": True} | more)

    def gate(self, worker_id, answer, start=20, end=21, **more):
        return self.span("gate", start, end, role="gate", worker_id=worker_id, gate_answer=answer, **more)

    def lost(self):
        """It is not sent, though its children are."""
        self.scene.nodes.remove(self)
        return self

    def remote(self):
        """Its parent is in a process that sends nothing."""
        self.proto.parent_span_id, self.proto.flags = self.scene.ids.randbytes(8), _REMOTE_PARENT
        return self


class Scene(Node):
    """Each of its own children starts a trace."""

    def __init__(self, seed=0):
        super().__init__(self, Span(), {"service.name": "review-bot"}, "")
        self.ids, self.nodes = random.Random(seed), []

    def frame(self, nodes=None):
        request, groups = ExportTraceServiceRequest(), {}
        for node in self.nodes if nodes is None else nodes:
            if (key := (repr(node.resource), node.scope)) not in groups:
                resource_spans = request.resource_spans.add()
                tag(resource_spans.resource, node.resource)
                groups[key] = resource_spans.scope_spans.add(scope={"name": node.scope}).spans
            groups[key].append(node.proto)
        decoded = decode([request.SerializeToString()])
        assert not decoded.rejections
        return decoded.spans

    def runs(self, stalled=None, settings=None, until=None):
        """Oldest first. With `until`, of the spans that had ended by then, while more may come."""
        nodes = self.nodes
        if until is not None:
            nodes, stalled = [n for n in nodes if n.proto.end_time_unix_nano <= EPOCH + until * SECOND], LIVE
        judge = Judge(settings) if settings else default_judge()
        return sorted(judge.audit(self.frame(nodes), stalled).runs, key=lambda run: (run.start_ns, run.run_id))

    def run(self, stalled=None, settings=None, until=None):
        [run] = self.runs(stalled, settings, until)
        return run


def said(run):
    """The verdict, then the rules that it broke."""
    return " ".join([run.verdict, *sorted({finding.rule for finding in run.findings})])


def states(run):
    return {worker.label: worker.state for worker in run.workers}


def tokens(spend):
    return spend.input_tokens, spend.output_tokens
