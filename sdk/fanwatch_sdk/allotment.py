"""The parent's side of a worker in another process: a carrier goes out and a receipt comes back."""

from __future__ import annotations

import json
import secrets
from dataclasses import asdict
from decimal import Decimal
from typing import TYPE_CHECKING, Any

from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from fanwatch_sdk.cap import FUEL, Amounts, Cap, Spend, dollars, whole
from fanwatch_sdk.slices import Gap

if TYPE_CHECKING:
    from fanwatch_sdk.agent import Worker

FORMAT = 1
PROPAGATOR = TraceContextTextMapPropagator()


class Allotment:
    """A share of the cap. All of it stays drawn until a receipt says how much was used."""

    def __init__(self, worker: Worker, share: Cap) -> None:
        capped = worker.counter.cap.amounts
        amounts = {kind: 0 for kind in ("workers", "retries") if kind in capped} | dict(share.amounts)
        if unstated := [kind for kind in capped if kind not in amounts]:
            raise ValueError(f"The run caps {', '.join(unstated)}, so the allotment must state a share of each.")
        worker.draw({}, amounts, FUEL)
        self._worker = worker
        self._id = secrets.token_hex(8)
        self._held: Amounts = amounts
        self._receipts: set[str] = set()
        shared = worker.shared
        parent_span: dict[str, str] = {}
        PROPAGATOR.inject(parent_span, worker.inner_context())
        self.carrier = pack(
            "carrier",
            allotment=self._id,
            run=shared.run_id,
            cap_id=shared.counter.id,
            share=amounts,
            reserve=shared.reserve,
            limits=asdict(shared.limits),
            on_error=shared.on_error,
            worker=worker.id,
            parent=worker.parent_id,
            depth=worker.depth,
            phase=worker.phase,
            contract=asdict(worker.contract),
            span=parent_span,
        )

    def settle(self, receipt: str) -> None:
        """Count what the other process used and give back the rest. A receipt that comes twice counts once."""
        fields = unpack("receipt", receipt)
        if fields["allotment"] != self._id:
            raise ValueError("This receipt belongs to another allotment.")
        own, others = read_amounts(fields["own"]), read_amounts(fields["others"])
        gaps = [Gap(**gap) for gap in fields["gaps"]]
        if fields["id"] in self._receipts:
            return
        self._receipts.add(fields["id"])
        worker, held, self._held = self._worker, self._held, {}
        # Where the other side could not measure its use, its share stays drawn.
        release = {kind: amount for kind, amount in held.items() if kind not in fields["unsettled"]}
        worker.counter.settle(Spend(), others, {})
        worker.settle(own, release)
        worker.remote_gaps.extend(gaps)
        worker.last_failure = fields["last_failure"]
        if fields["covered"] is not None:
            worker.cover(fields["covered"])


def pack(kind: str, **fields: object) -> str:
    """ASCII JSON on one line, which fits an argument, a header or a message."""
    return json.dumps({kind: FORMAT, **fields}, separators=(",", ":"), default=str)


def unpack(kind: str, text: str) -> dict[str, Any]:
    try:
        fields = json.loads(text)
    except ValueError as error:
        raise ValueError(f"This is not a {kind}: {error}.") from None
    if not isinstance(fields, dict) or fields.get(kind) != FORMAT:
        raise ValueError(f"This is not a {kind} in format {FORMAT}. Do both sides have the same fanwatch-sdk?")
    return fields


def read_amounts(packed: dict[str, Any]) -> dict[str, int | Decimal]:
    return {name: dollars(amount, name) if name == "usd" else whole(amount, name) for name, amount in packed.items()}
