"""The other process's side: joining a run as one of its workers."""

import secrets
from dataclasses import asdict
from typing import Self

from opentelemetry import context, trace

from fanwatch_sdk.agent import Worker
from fanwatch_sdk.allotment import PROPAGATOR, pack, read_amounts, unpack
from fanwatch_sdk.cap import Cap, Counter
from fanwatch_sdk.contract import Contract
from fanwatch_sdk.errors import FanoutError, describe
from fanwatch_sdk.limits import Limits
from fanwatch_sdk.scope import Shared
from fanwatch_sdk.spans import TRACER_NAME


class RemoteWorker(Worker):
    """Made by `join`."""

    def __init__(self, carrier: str, own_trace: bool, tracer_provider: trace.TracerProvider | None) -> None:
        fields = unpack("carrier", carrier)
        shared = Shared(
            fields["run"],
            Counter(fields["cap_id"], Cap(**fields["share"])),
            Limits(**fields["limits"]),
            fields["on_error"],
            trace.get_tracer(TRACER_NAME, tracer_provider=tracer_provider),
            read_amounts(fields["reserve"]),
        )
        contract = Contract(**fields["contract"])
        super().__init__(shared, None, fields["depth"], fields["worker"], fields["parent"], contract, fields["phase"])
        self._allotment_id = fields["allotment"]
        self._receipt_id = secrets.token_hex(8)
        self._parent_span = fields["span"]
        self._own_trace = own_trace

    @property
    def receipt(self) -> str:
        """What was used, covered and left missing, for the parent's `settle`. Send it after a failure too."""
        if not self.has_ended:
            raise FanoutError("The receipt is ready once the `with` block has ended.")
        own = self.own_spend.amounts()
        return pack(
            "receipt",
            allotment=self._allotment_id,
            id=self._receipt_id,
            own=own,
            others={name: total - own[name] for name, total in self.counter.spend.amounts().items()},
            last_failure=self.last_failure,
            unsettled=self.counter.unsettled(),
            covered=None if self.stated_cover is None else self.covered,
            gaps=[asdict(gap) for gap in self.gaps],
        )

    def __enter__(self) -> Self:
        if self._active:
            raise FanoutError("A worker can be entered only once.")
        parent = trace.get_current_span(PROPAGATOR.extract(self._parent_span))
        self.start(trace.set_span_in_context(trace.INVALID_SPAN if self._own_trace else parent, context.get_current()))
        if self._own_trace and parent.get_span_context().is_valid:
            self.span.add_link(parent.get_span_context())
        # Its calls are exported before its own span. This ties them to the run meanwhile, and if the process dies.
        self._emit("start", {"fanout.marker": "start", **self._identity()})
        return self

    def __exit__(self, _type: object, error: BaseException | None, _traceback: object) -> None:
        if error:
            self.last_failure = describe(error)
        self.stop("its allotment has been handed back")
        self.close({}, error)


def join(carrier: str, *, own_trace: bool = False, tracer_provider: trace.TracerProvider | None = None) -> RemoteWorker:
    """A `with` block in which this process is the worker that made the carrier, and spends from its allotment."""
    return RemoteWorker(carrier, own_trace, tracer_provider)
