"""A run as the API and `fanwatch check --json` give it."""

from datetime import datetime
from decimal import Decimal
from typing import Annotated, Any, Self

from msgspec.structs import asdict
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PlainSerializer

from fanout import report
from fanout.report import Answer, CapKind, Outcome, Rule, Severity, State, Verdict
from fanout.views import subtree_spend
from fanwatch.times import from_ns

Number = Annotated[Decimal, PlainSerializer(float, return_type=float, when_used="json")]
"""Exact until it is written as a JSON number."""

Moment = Annotated[datetime, BeforeValidator(lambda value: from_ns(value) if isinstance(value, int) else value)]
"""Made from nanoseconds since 1970."""


class Model(BaseModel):
    model_config = ConfigDict(from_attributes=True, populate_by_name=True, defer_build=True)


class SpendModel(Model):
    input_tokens: int = Field(description="Includes cache reads and writes.")
    output_tokens: int = Field(description="Includes reasoning.")
    cache_read_tokens: int
    cache_write_tokens: int
    usd: Number = Field(description="At least this much, where any call is unpriced.")
    turns: int = Field(description="Model calls.")
    tool_calls: int
    unpriced_calls: int


class ContractModel(Model):
    id: str | None
    objective: str | None
    returns: list[str] | None
    tools: list[str] | None
    boundary: list[str] | None
    optional: bool


class VoteModel(Model):
    answer: Answer
    voter: str | None
    reason: str | None
    confidence: float | None
    subject: str | None
    span: str
    at: Moment = Field(validation_alias="at_ns")


class WorkerModel(Model):
    id: str
    name: str
    label: str
    depth: int
    parent_id: str | None
    state: State
    basis: str = Field(description="What the state rests on.")
    inferred: bool = Field(description="Found from a framework's spans, not from tags.")
    spend: SpendModel = Field(description="Its own, without its subtree.")
    subtree_spend: SpendModel = Field(description="Its own and all its descendants'.")
    models: dict[str, SpendModel]
    contract: ContractModel | None
    gate_answer: Answer | None
    votes: list[VoteModel]
    merged: bool | None = Field(description="Null where the run records no merges.")
    phase: str | None
    attempt: int
    task: str | None
    error: str | None
    returned: list[str] | None
    covered: list[str] | None
    result_bytes: int | None
    cap_id: str | None
    waste: State | None = Field(description="Why its spend reached no answer.")
    after_cap: bool
    started_at: Moment = Field(validation_alias="start_ns")
    ended_at: Moment = Field(validation_alias="end_ns")
    spans: list[str]


class FindingModel(Model):
    rule: Rule
    severity: Severity
    message: str
    workers: list[str]
    spans: list[str] = Field(description="Each as TRACE_ID:SPAN_ID.")


class SliceModel(Model):
    label: str
    workers: list[str] = Field(description="Its attempts, in order.")
    parent_id: str | None
    counts: bool = Field(description="It is on the way to the answer.")
    missing: bool
    disclosed: bool
    verified: bool


class CapModel(Model):
    kind: CapKind
    limit: Number
    used: Number
    lead: Number
    gates: Number
    workers: Number
    broke_at: Moment | None = Field(validation_alias="broke_at_ns")
    is_default: bool = Field(description="From the settings, not from a span.")


class LimitModel(Model):
    name: str
    limit: int
    reached: int


class RunHeading(Model):
    """What a list says of a run."""

    run_id: str
    verdict: Verdict
    summary: str
    name: str
    task: str
    service: str
    environment: str
    started_at: Moment = Field(validation_alias="start_ns")
    ended_at: Moment = Field(validation_alias="end_ns")
    missing_slices: int
    span_count: int
    spend: SpendModel


class RunDetail(RunHeading):
    outcome: Outcome | None = Field(description="What the lead reported.")
    answer: str | None = Field(description="The start of the lead's answer, where it was captured.")
    findings: list[FindingModel]
    workers: list[WorkerModel]
    slices: list[SliceModel]
    lead_spend: SpendModel
    gate_spend: SpendModel
    models: dict[str, SpendModel]
    unpriced_models: list[str]
    waste: dict[State, SpendModel]
    after_cap: SpendModel | None
    caps: list[CapModel]
    cap_id: str | None
    limits: list[LimitModel]
    fit: dict[str, bool]
    on_error: str | None
    plan: list[str]
    disclosed: list[str]
    records_merges: bool
    review_minutes: Number = Field(description="From tags alone.")
    trace_ids: list[str]
    lead_span: str | None
    dialects: list[str]
    audit_version: int
    prices_version: str

    @classmethod
    def of(cls, run: report.Run, **more: Any) -> Self:
        subtrees = subtree_spend(run)
        workers = [asdict(worker) | {"subtree_spend": subtrees[worker.id]} for worker in run.workers]
        return cls.model_validate(asdict(run) | {"workers": workers} | more)
