"""Runs, their reviews, and the store's counts."""

from decimal import Decimal
from typing import Annotated, Any, Literal

from fastapi import APIRouter, HTTPException, Path, Query, Response
from pydantic import BaseModel, ConfigDict, Field
from starlette.convertors import PathConvertor, register_url_convertor

from fanout.report import Outcome, Rule, Severity, Verdict
from fanwatch.api.models import Model, Moment, Number, RunDetail, RunHeading
from fanwatch.api.parameters import Since, StoreDep, Until, bad_parameter
from store.reviews import LONGEST_NOTE, MOST_MINUTES, ReviewStatus
from store.runs import BadCursor, RunFilter

MOST_RUNS = 500


class _AnyText(PathConvertor):
    regex = "(?s:.*)"  # a run id may hold line breaks too


register_url_convertor("path", _AnyText())  # also for the dashboard, whose catch-all route uses it
router = APIRouter()

RunId = Annotated[str, Path(description="A run's present id or an earlier one, percent-encoded.")]


class Problem(Model):
    detail: str


_OR_NOT_FOUND: dict[int | str, dict[str, Any]] = {404: {"model": Problem}}


class Stats(Model):
    spans: int = Field(description="Distinct spans stored.")
    pending: int = Field(description="Runs that await an audit. Until then, each of a run's traces counts as one.")


class ListedRun(RunHeading):
    outcome: Outcome | None
    worker_count: int
    rules: list[Rule] = Field(description="Of its findings.")
    severity: Severity | None = Field(description="Of its gravest finding.")
    cap_share: float | None = Field(description="The highest share of any cap used.")


class RunList(Model):
    runs: list[ListedRun]
    next_cursor: str | None


class NewReview(BaseModel):
    model_config = ConfigDict(extra="forbid")

    status: ReviewStatus
    note: str = Field("", max_length=LONGEST_NOTE)
    minutes: float = Field(0, ge=0, le=MOST_MINUTES, description="They enter the cost at the hourly rate.")


class ReviewModel(Model):
    run_id: str
    status: ReviewStatus
    note: str
    minutes: Number
    saved_at: Moment = Field(validation_alias="saved_ns")


class StoredRun(RunDetail):
    review: ReviewModel | None


@router.get("/stats")
def get_stats(store: StoreDep) -> Stats:
    return Stats.model_validate(store.spans.stats())


@router.get("/runs")
def list_runs(
    store: StoreDep,
    since: Since,
    until: Until,
    limit: Annotated[int, Query(ge=1, le=MOST_RUNS)] = 100,
    cursor: Annotated[str, Query(description="The `next_cursor` of the page before.")] = "",
    verdict: Annotated[tuple[str, ...], Query(description=f"Any of: {', '.join(Verdict)}.")] = (),
    rule: Annotated[Rule | Literal[""], Query(description="Runs with a finding of this rule.")] = "",
    service: str = "",
    environment: str = "",
    task: str = "",
    model: str = "",
    q: Annotated[str, Query(description="Part of a run's id, name or task, a trace id, or a worker's name.")] = "",
) -> RunList:
    """Newest first. An empty parameter sets no condition."""
    only = RunFilter(
        verdicts=[_verdict(name) for given in verdict for name in given.split(",") if name],
        rule=rule or None,
        service=service or None,
        environment=environment or None,
        task=task or None,
        model=model or None,
        since_ns=since,
        until_ns=until,
        q=q,
    )
    try:
        rows, next_cursor = store.runs.newest(only, limit=limit, cursor=cursor or None)
    except BadCursor as error:
        raise bad_parameter("cursor", str(error)) from None
    runs = [ListedRun.model_validate(row | {"spend": row}) for row in rows.to_dicts()]
    return RunList(runs=runs, next_cursor=next_cursor)


@router.get("/runs/{run_id:path}", response_model=StoredRun, responses=_OR_NOT_FOUND)
def get_run(run_id: RunId, store: StoreDep) -> Response:
    if (run := store.runs.get(run_id)) is None:
        raise _no_such("run")
    detail = StoredRun.of(run, review=store.reviews.get(run.run_id))
    return Response(detail.model_dump_json(), media_type="application/json")  # FastAPI would do this on the loop


@router.delete("/runs/{run_id:path}", status_code=204, responses=_OR_NOT_FOUND)
def delete_run(run_id: RunId, store: StoreDep) -> None:
    """Removes the run with its spans and its review, for good. Where tokens are set, use `fanwatch delete`."""
    if not store.upkeep.delete_run(run_id):
        raise _no_such("run")


@router.get("/reviews/{run_id:path}", responses=_OR_NOT_FOUND)
def get_review(run_id: RunId, store: StoreDep) -> ReviewModel:
    if (review := store.reviews.get(run_id)) is None:
        raise _no_such("review")
    return ReviewModel.model_validate(review)


@router.put("/reviews/{run_id:path}", responses=_OR_NOT_FOUND | {400: {"model": Problem}})
def save_review(run_id: RunId, review: NewReview, store: StoreDep) -> ReviewModel:
    """Takes the place of the run's earlier review. A false alarm resolves the run's alert."""
    if store.runs.resolve(run_id) is None:
        raise _no_such("run")
    saved = store.reviews.save(run_id, review.status, review.note, Decimal(str(review.minutes)))
    return ReviewModel.model_validate(saved)


@router.delete("/reviews/{run_id:path}", status_code=204)
def delete_review(run_id: RunId, store: StoreDep) -> None:
    store.reviews.remove(run_id)


def _verdict(name: str) -> Verdict:
    try:
        return Verdict(name)
    except ValueError:
        raise bad_parameter("verdict", f"Choose from {', '.join(Verdict)}.") from None


def _no_such(thing: str) -> HTTPException:
    return HTTPException(404, f"There is no such {thing}.")
