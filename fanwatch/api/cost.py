"""The cost audit, as JSON and as a spreadsheet."""

from codecs import BOM_UTF8
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Response

from fanwatch.api.parameters import SettingsDep, Since, StoreDep, Until
from fanwatch.cost_report import By, CostReport
from store.scope import Scope

router = APIRouter()


class CsvResponse(Response):
    media_type = "text/csv"


async def _scope(
    since: Since, until: Until, service: str | None = None, environment: str | None = None, task: str | None = None
) -> Scope:
    return Scope(since, until, service or None, environment or None, task or None)


ScopeDep = Annotated[Scope, Depends(_scope)]


@router.get("/cost")
def cost(
    store: StoreDep,
    settings: SettingsDep,
    scope: ScopeDep,
    by: By = "task",
    limit: Annotated[int, Query(ge=1, le=100_000, description="The most groups to give.")] = 1000,
) -> CostReport:
    """Cost per verified outcome, and waste."""
    return CostReport.of(store.costs, scope, by, settings.review_hourly_rate, limit)


@router.get("/cost.csv", response_class=CsvResponse)
def cost_csv(store: StoreDep, settings: SettingsDep, scope: ScopeDep, by: By = "task") -> CsvResponse:
    """Every group of the cost audit, one to a row."""
    report = CostReport.of(store.costs, scope, by, settings.review_hourly_rate)
    # Without the byte order mark, Excel reads names in the local code page.
    return CsvResponse(
        BOM_UTF8 + report.as_csv(), headers={"Content-Disposition": f'attachment; filename="cost-by-{by}.csv"'}
    )
