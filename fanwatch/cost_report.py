"""The cost audit as the API, the command line and the CSV download give it."""

import io
from decimal import Decimal
from typing import TYPE_CHECKING, Literal, Self

from pydantic import Field

from fanwatch.api.models import Model, Number

if TYPE_CHECKING:
    from store.costs import Costs
    from store.scope import Scope

By = Literal["task", "service", "model", "day"]


class CostGroup(Model):
    """A cost per outcome is the fan-outs' spend, plus their reviews, over that many outcomes. Null with none."""

    key: str | None = Field(description="The task, service, model or UTC day. Null for the total.")
    runs: int
    fanout_runs: int
    gated_runs: int
    claimed_success_runs: int = Field(description="Fan-outs only.")
    hidden_gap_runs: int
    no_gap_runs: int = Field(description="Verified or unverified.")
    verified_runs: int
    verified_slices: int
    usd: Number = Field(description="Spent by all runs. At least this much, where any call is unpriced.")
    unpriced_calls: int
    fanout_usd: Number
    fanout_unpriced_calls: int
    review_minutes: Number
    review_usd: Number
    usd_per_verified_outcome: Number | None
    usd_per_claimed_success: Number | None
    usd_per_verified_slice: Number | None
    usd_per_no_gap_run: Number | None
    waste_usd: Number = Field(description="Spent on results never merged. Its causes are null by model.")
    refused_usd: Number | None
    unread_usd: Number | None
    dropped_usd: Number | None
    failed_usd: Number | None
    after_cap_usd: Number | None = Field(description="Calls that started after a cap broke. They may be waste too.")
    tokens: int
    fanout_tokens: int
    tokens_per_verified_outcome: float | None
    tokens_per_claimed_success: float | None
    tokens_per_verified_slice: float | None
    tokens_per_no_gap_run: float | None
    waste_tokens: int
    refused_tokens: int | None
    unread_tokens: int | None
    dropped_tokens: int | None
    failed_tokens: int | None
    after_cap_tokens: int | None


class WorkerGroup(Model):
    """All the workers of one name in one service."""

    name: str
    service: str
    attempts: int
    refused: int
    refusal_rate: float | None
    lost: int = Field(description="Attempts whose spend reached no answer.")
    usd: Number
    tokens: int
    unpriced_calls: int
    waste_usd: Number
    waste_tokens: int


class TaskComparison(Model):
    """A task's finished fan-outs against its single-agent runs."""

    task: str
    fanout_runs: int
    single_runs: int
    fanout_tokens_per_run: float
    single_tokens_per_run: float
    token_multiple: float | None
    fanout_usd_per_run: Number | None
    single_usd_per_run: Number | None
    unpriced_calls: int


class CostReport(Model):
    by: By
    review_hourly_rate: Number
    groups: list[CostGroup] = Field(description="Days in order, other groups by dollars.")
    omitted_groups: int = Field(description="Beyond the limit. The total includes them.")
    total: CostGroup
    unpriced_models: dict[str, int] = Field(description="Unpriced calls by model, for the 100 with most.")
    workers: list[WorkerGroup] = Field(description="The 20 that wasted most.")
    comparisons: list[TaskComparison] = Field(description="The 20 largest tasks that ran both ways.")

    @classmethod
    def of(cls, costs: "Costs", scope: "Scope", by: By, hourly_rate: Decimal, limit: int | None = None) -> Self:
        audit = costs.audit(scope, by, hourly_rate, limit)
        return cls.model_validate(
            vars(audit)
            | {
                "by": by,
                "review_hourly_rate": hourly_rate,
                "unpriced_models": costs.unpriced_models(scope) if audit.total.unpriced_calls else {},
                "workers": costs.workers(scope),
                "comparisons": costs.comparisons(scope),
            }
        )

    def as_csv(self) -> bytes:
        """One row a group. There is no row for the total, so that a column can be summed."""
        import polars as pl  # not at the top: a command that goes through a server loads no database

        from store.export import write_csv

        columns = {name: [getattr(group, name) for group in self.groups] for name in CostGroup.model_fields}
        write_csv([pl.DataFrame(columns).rename({"key": self.by})], file := io.BytesIO())
        return file.getvalue()
