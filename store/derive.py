"""An audit as rows of the derived tables. Pure, so that it can run in the process that judges."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, fields
from decimal import Decimal
from operator import attrgetter
from typing import Any, Self

import msgspec
import polars as pl

from fanout.money import ZERO
from fanout.report import LOST_STATES, Audit, Cap, Contract, Run, Spend
from store.engine import MONEY, Table
from store.schema import FINDINGS, LINKS, RUN_MODELS, RUN_TRACES, RUNS, TRACES, WORKERS

_SPEND_FIELDS = (*Spend.__struct_fields__, "tokens")
_NOTHING, _NO_CONTRACT = Spend(), Contract()
_MOST = 10**18  # of any count or amount in a column; a run's report keeps an absurd figure as it is

Columns = dict[str, Sequence[Any]]


@dataclass(frozen=True)
class Derived:
    """The tables' rows, without what only a commit knows: sequence numbers and times of arrival."""

    runs: pl.DataFrame
    workers: pl.DataFrame
    findings: pl.DataFrame
    run_models: pl.DataFrame
    run_traces: pl.DataFrame
    traces: pl.DataFrame
    links: pl.DataFrame

    def __iter__(self) -> Iterator[pl.DataFrame]:
        return (getattr(self, field.name) for field in fields(self))

    def __add__(self, other: Self) -> Self:
        return type(self)(*(pl.concat(pair) for pair in zip(self, other, strict=True)))

    def without_traces(self, trace_ids: Collection[str]) -> Self:
        among = pl.col("trace_id").is_in(list(trace_ids))
        rest = self.without_runs(self.run_traces.filter(among)["run_id"].to_list())
        return type(self)(*(rows.remove(among) if "trace_id" in rows else rows for rows in rest))

    def without_runs(self, run_ids: Collection[str]) -> Self:
        among = pl.col("run_id").is_in(list(run_ids))
        return type(self)(*(rows.remove(among) if "run_id" in rows else rows for rows in self))

    def renamed(self, names: dict[str, str]) -> Self:
        new_id = pl.col("run_id").replace(names)
        return type(self)(*(rows.with_columns(new_id) if "run_id" in rows else rows for rows in self))


def derive(audit: Audit) -> Derived:
    runs = _runs(audit.runs)
    run_traces = [(run.run_id, trace_id) for run in audit.runs for trace_id in run.trace_ids]
    return Derived(
        runs=runs,
        workers=_with_run(WORKERS, runs, *_workers(audit.runs)),
        findings=_with_run(FINDINGS, runs, *_findings(audit.runs)),
        run_models=_with_run(RUN_MODELS, runs, *_models(audit.runs)),
        run_traces=_frame(RUN_TRACES, _transpose(run_traces, "run_id", "trace_id")),
        traces=_frame(
            TRACES, _pick(audit.traces, "trace_id", "span_count", "start_ns", "end_ns", "service", "dialects")
        ),
        links=_frame(LINKS, _pick(audit.links, "trace_id", "start_ns", "end_ns", "leads", link_key="key")),
    )


def _runs(runs: list[Run]) -> pl.DataFrame:
    columns = _pick(runs, "run_id", "verdict", "outcome", "claimed_success", "service", "environment", "task", "name")
    columns |= _pick(runs, "summary", "start_ns", "end_ns", "lead_span", "span_count", "missing_slices")
    columns |= _pick(runs, "review_minutes", "unpriced_models")
    columns |= _pick([run.spend for run in runs], *_SPEND_FIELDS)
    parts = {str(cause): [run.waste.get(cause, _NOTHING) for run in runs] for cause in LOST_STATES}
    parts["waste"] = [_total(run.waste.values()) for run in runs]
    parts["after_cap"] = [run.after_cap or _NOTHING for run in runs]
    for name, spends in parts.items():
        columns |= _pick(spends, **{f"{name}_usd": "usd", f"{name}_tokens": "tokens"})
    fullest = [max(((_share(cap), cap.kind) for cap in run.caps), default=(None, None)) for run in runs]
    columns |= _transpose(fullest, "cap_share", "cap_kind")
    columns |= {
        "worker_count": [len(run.workers) for run in runs],
        "gated_workers": [sum(worker.gate_answer is not None for worker in run.workers) for run in runs],
        "slices": [sum(part.counts for part in run.slices) for run in runs],
        "verified_slices": [sum(part.counts and part.verified for part in run.slices) for run in runs],
        "severity": [run.findings[0].severity if run.findings else None for run in runs],
        "rules": [list(dict.fromkeys(finding.rule for finding in run.findings)) for run in runs],
        "models": [list(run.models) for run in runs],
        "search": [_search_text(run) for run in runs],
        "report": [msgspec.json.encode(run).decode() for run in runs],
    }
    return _frame(RUNS, columns)


def _workers(runs: list[Run]) -> tuple[list[int], Columns]:
    workers = [worker for run in runs for worker in run.workers]
    columns = _pick(workers, "parent_id", "name", "label", "state", "depth", "phase", "attempt", worker_id="id")
    columns |= _pick(workers, "inferred", "start_ns", "end_ns", "gate_answer", "merged", "waste", "after_cap")
    columns |= _pick([worker.spend for worker in workers], *_SPEND_FIELDS)
    contracts = [worker.contract or _NO_CONTRACT for worker in workers]
    columns |= _pick(contracts, **{f"contract_{name}": name for name in Contract.__struct_fields__})
    return [index for index, run in enumerate(runs) for _ in run.workers], columns


def _findings(runs: list[Run]) -> tuple[list[int], Columns]:
    columns = _pick([finding for run in runs for finding in run.findings], "rule", "severity", "message", "workers")
    columns["ordinal"] = [ordinal for run in runs for ordinal in range(len(run.findings))]
    return [index for index, run in enumerate(runs) for _ in run.findings], columns


def _models(runs: list[Run]) -> tuple[list[int], Columns]:
    columns = _pick([spend for run in runs for spend in run.models.values()], *_SPEND_FIELDS)
    columns["model"] = [model for run in runs for model in run.models]
    waste = []
    for run in runs:
        lost = [worker.models for worker in run.workers if worker.waste]
        waste += [_total([models[model] for models in lost if model in models]) for model in run.models]
    columns |= _pick(waste, waste_usd="usd", waste_tokens="tokens")
    return [index for index, run in enumerate(runs) for _ in run.models], columns


def _with_run(table: Table, runs: pl.DataFrame, owners: list[int], columns: Columns) -> pl.DataFrame:
    """Adds the columns that the table repeats from `runs`."""
    repeated = [name for name in table.schema if name in runs and name not in columns]
    of_run = runs.select(*repeated, run_start_ns="start_ns")[pl.Series(owners, dtype=pl.UInt32)]
    return of_run.hstack(_frame(table, columns))


def _total(spends: Collection[Spend]) -> Spend:
    if not spends:
        return _NOTHING
    total = Spend()
    for spend in spends:
        total.add(spend)
    return total


def _share(cap: Cap) -> float:
    """A cap of zero counts as used twice over by any use."""
    return float(cap.used / cap.limit) if cap.limit > ZERO else 2.0 * (cap.used > ZERO)


def _search_text(run: Run) -> str:
    names = (text for worker in run.workers for text in (worker.id, worker.name, worker.label))
    return "\n".join(dict.fromkeys((run.run_id, run.name, run.task, *run.trace_ids, *names))).lower()


def _pick(records: Iterable[object], *names: str, **renamed: str) -> Columns:
    sources = {name: name for name in names} | renamed
    return {name: list(map(attrgetter(source), records)) for name, source in sources.items()}


def _transpose(rows: Sequence[tuple[Any, ...]], *names: str) -> Columns:
    return {name: [row[index] for row in rows] for index, name in enumerate(names)}


def _frame(table: Table, columns: Columns) -> pl.DataFrame:
    return pl.DataFrame([_series(name, values, table.schema[name]) for name, values in columns.items()])


def _series(name: str, values: Sequence[Any], dtype: pl.DataType) -> pl.Series:
    if isinstance(dtype, pl.List):  # from Python values Polars would build a Series for each list
        lists: pl.Series = pl.Series([msgspec.json.encode(values).decode()]).str.json_decode(pl.List(dtype))[0]
        return lists.alias(name)
    if dtype in (MONEY, pl.Int64) and not name.endswith("_ns") and max(values, default=0) > _MOST:
        values = [min(value, Decimal(_MOST) if dtype == MONEY else _MOST) for value in values]
    return pl.Series(name, values, dtype)
