"""How long data is kept. By default, for ever."""

import logging
import threading
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass
from datetime import timedelta
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PlainSerializer, model_validator

from fanwatch.times import parse_duration

if TYPE_CHECKING:
    from store import Store

log = logging.getLogger(__name__)

_PASS_SECONDS = 3600


def _with_unit(value: Any) -> Any:
    """A bare 30, meant as days and read as seconds, would empty the store."""
    if isinstance(value, timedelta):
        return value
    seconds = parse_duration(value) if isinstance(value, str) and value.strip()[-1:].isalpha() else None
    if seconds is None:
        raise ValueError('write an age with its unit, such as "30d" or "12h"')
    return timedelta(seconds=min(seconds, 100 * 365 * 86400))


Age = Annotated[
    timedelta,
    BeforeValidator(_with_unit),
    Field(ge=timedelta(0)),
    PlainSerializer(lambda age: f"{age.total_seconds():f}s", when_used="json"),
]


class RetentionSettings(BaseModel):
    """`[retention]`: the ages at which things are removed."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    runs: Age | None = None  # a run's spans
    summaries: Literal["forever"] | Age | None = None  # its audit, without content. None: with its spans
    other_traces: Age | None = None  # traces that are no run. None: as runs

    @model_validator(mode="after")
    def _check_summaries(self) -> Self:
        if isinstance(self.summaries, timedelta) and (self.runs is None or self.summaries < self.runs):
            raise ValueError("summaries are kept at least as long as runs, so set `runs` to that age or less")
        return self

    @property
    def removes_anything(self) -> bool:
        return self.runs is not None or self.other_traces is not None


@dataclass(frozen=True)
class Pruned:
    spans: int
    runs: int  # gone altogether
    summarised: int  # kept without spans or content
    other_traces: int
    bytes_before: int
    bytes_after: int


def prune(
    store: "Store",
    policy: RetentionSettings,
    *,
    dry_run: bool = False,
    compact: bool = True,
    progress: Callable[[str, int, int | None], None] | None = None,
) -> Pruned:
    """Remove what is older than the policy allows. Without `compact` the room is reused, but not given back."""
    from store.upkeep import Removed

    now, before, removed = time.time_ns(), store.engine.size(), Removed()
    report = progress or (lambda *_: None)

    def ago(age: timedelta | Literal["forever"]) -> int:
        return -(2**63) if age == "forever" else now - int(age.total_seconds() * 1e9)

    if policy.runs is not None:
        moments = ago(policy.runs), ago(policy.summaries or policy.runs)
        store.upkeep.expire_runs(*moments, removed, dry_run=dry_run, advance=partial(report, "Removing old runs"))
    if (age := policy.runs if policy.other_traces is None else policy.other_traces) is not None:
        advance = partial(report, "Removing other traces")
        store.upkeep.expire_other_traces(ago(age), removed, dry_run=dry_run, advance=advance)
    if compact and not dry_run:
        report("Giving disk space back", 0, None)
        store.upkeep.compact()
        report("Giving disk space back", 1, 1)
    return Pruned(**asdict(removed), bytes_before=before, bytes_after=store.engine.size())


class _Stopped(Exception):
    pass


class Janitor:
    """Applies the policy at the start and every hour."""

    def __init__(self, store: "Store", policy: RetentionSettings) -> None:
        self._store, self._policy = store, policy
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._run, name="janitor", daemon=True)

    def start(self) -> None:
        if self._policy.removes_anything:
            self._thread.start()

    def stop(self) -> None:
        self._stopped.set()
        if self._thread.is_alive():
            self._thread.join()

    def _run(self) -> None:
        while not self._stopped.is_set():
            try:
                pruned = prune(self._store, self._policy, compact=False, progress=self._stop_if_asked)
                if pruned.spans or pruned.runs:
                    log.info("Retention removed %d spans and %d runs.", pruned.spans, pruned.runs)
            except _Stopped:
                return
            except Exception:
                log.exception("Retention failed, and is tried again in an hour.")
            self._stopped.wait(_PASS_SECONDS)

    def _stop_if_asked(self, *_: object) -> None:
        if self._stopped.is_set():
            raise _Stopped
