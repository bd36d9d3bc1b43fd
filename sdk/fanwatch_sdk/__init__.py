"""Run an agent fan-out with a fit test, contracts, a gate and a shared cap, and emit the spans that fanwatch audits."""

from fanwatch_sdk.agent import Worker
from fanwatch_sdk.allotment import Allotment
from fanwatch_sdk.batch import Batch
from fanwatch_sdk.cap import Cap, Spend
from fanwatch_sdk.contract import Contract
from fanwatch_sdk.errors import (
    CapReached,
    ContractError,
    FanoutError,
    FreshCounter,
    KeepOneAgent,
    LimitExceeded,
    NotPassed,
    SliceLost,
    Stopped,
    ToolRefused,
    UndisclosedGap,
)
from fanwatch_sdk.fit import Fit
from fanwatch_sdk.gate import Decision, Gate
from fanwatch_sdk.limits import Limits
from fanwatch_sdk.remote import join
from fanwatch_sdk.run import Run
from fanwatch_sdk.scope import Scope, current
from fanwatch_sdk.slices import Attempt, Gap

__all__ = [
    "Allotment",
    "Attempt",
    "Batch",
    "Cap",
    "CapReached",
    "Contract",
    "ContractError",
    "Decision",
    "FanoutError",
    "Fit",
    "FreshCounter",
    "Gap",
    "Gate",
    "KeepOneAgent",
    "LimitExceeded",
    "Limits",
    "NotPassed",
    "Run",
    "Scope",
    "SliceLost",
    "Spend",
    "Stopped",
    "ToolRefused",
    "UndisclosedGap",
    "Worker",
    "current",
    "join",
]
