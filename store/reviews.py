"""What a person made of a run's gap. A review is a record: no audit changes it, and it follows a run's new id."""

import time
from collections.abc import Collection
from dataclasses import asdict, dataclass, replace
from decimal import Decimal
from enum import StrEnum

import polars as pl

from fanout.money import ZERO
from store.engine import MONEY, Delete, Engine, Put, StoreError, Table

LONGEST_NOTE = 10_000
MOST_MINUTES = 100_000


class ReviewStatus(StrEnum):
    CONFIRMED = "confirmed"
    FALSE_ALARM = "false_alarm"


def _merged(reviews: pl.DataFrame) -> pl.DataFrame:
    """Runs that turn out to be one keep every note and minute. It was a false alarm only if each was."""
    is_confirmed = (pl.col("status") == ReviewStatus.CONFIRMED.value).any()
    return (
        reviews.sort("saved_ns", "note")
        .group_by("run_id")
        .agg(
            status=pl.when(is_confirmed).then(pl.lit(ReviewStatus.CONFIRMED.value)).otherwise(pl.last("status")),
            note=pl.col("note").filter(pl.col("note") != "").unique(maintain_order=True).str.join(" / "),
            minutes=pl.sum("minutes"),
            saved_ns=pl.max("saved_ns"),
        )
    )


REVIEWS = Table(
    "reviews",
    ("run_id",),
    pl.Schema(
        {"run_id": pl.String(), "status": pl.String(), "note": pl.String(), "minutes": MONEY, "saved_ns": pl.Int64()}
    ),
    merge=_merged,
)


class BadReview(StoreError):
    """The review was not saved."""


@dataclass(frozen=True)
class Review:
    run_id: str
    status: ReviewStatus
    note: str
    minutes: Decimal
    saved_ns: int


class Reviews:
    """One review a run, which may be named by its present id or an earlier one."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def get(self, run_id: str) -> Review | None:
        rows = self._engine.query(
            "SELECT * FROM reviews WHERE run_id = $run_id", {"run_id": self._present_id(run_id) or run_id}
        )
        if rows.is_empty():
            return None
        fields = rows.row(0, named=True)
        return Review(status=ReviewStatus(fields.pop("status")), **fields)

    def statuses(self, run_ids: Collection[str]) -> dict[str, ReviewStatus]:
        """Of those runs, by present id, that have a review."""
        rows = self._engine.query("SELECT run_id, status FROM reviews WHERE run_id IN $ids", {"ids": list(run_ids)})
        return {run_id: ReviewStatus(status) for run_id, status in rows.iter_rows()}

    def save(self, run_id: str, status: ReviewStatus, note: str = "", minutes: Decimal = ZERO) -> Review:
        """Takes the place of the run's earlier review."""
        if not (minutes.is_finite() and 0 <= minutes <= MOST_MINUTES):
            raise BadReview(f"Minutes must be between 0 and {MOST_MINUTES:,}.")
        if len(note) > LONGEST_NOTE:
            raise BadReview(f"A note may have up to {LONGEST_NOTE:,} characters.")
        if (present_id := self._present_id(run_id)) is None:
            raise BadReview("That run is not in the store.")
        valid_note = note.encode(errors="replace").decode()
        review = Review(present_id, ReviewStatus(status), valid_note, round(minutes, 2), time.time_ns())
        self._engine.write(Put(REVIEWS, REVIEWS.frame([asdict(review)])))
        if (moved_to := self._present_id(present_id)) and moved_to != present_id:  # re-keyed just before the write
            review = replace(review, run_id=moved_to)
            left_behind = pl.DataFrame({"run_id": [present_id]})
            self._engine.write(Delete(REVIEWS, left_behind), Put(REVIEWS, REVIEWS.frame([asdict(review)])))
        return review

    def remove(self, run_id: str) -> None:
        self._engine.write(Delete(REVIEWS, pl.DataFrame({"run_id": [self._present_id(run_id) or run_id]})))

    def _present_id(self, run_id: str) -> str | None:
        for sql in ("SELECT run_id FROM runs WHERE run_id = $id", "SELECT run_id FROM aliases WHERE old_id = $id"):
            if found := self._engine.query(sql, {"id": run_id})["run_id"].to_list():
                return str(found[0])
        return None
