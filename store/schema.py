"""The spans, and the tables that an audit derives from them. Times are nanoseconds since the epoch."""

import polars as pl

from fanout.frame import SPAN_SCHEMA
from fanout.report import LOST_STATES
from store.engine import MONEY, Table

FORMAT_VERSION = 1

_TEXT, _INT, _FLAG, _TEXTS = pl.String(), pl.Int64(), pl.Boolean(), pl.List(pl.String())

_SPEND = {
    "input_tokens": _INT,
    "output_tokens": _INT,
    "cache_read_tokens": _INT,
    "cache_write_tokens": _INT,
    "tokens": _INT,
    "usd": MONEY,
    "turns": _INT,
    "tool_calls": _INT,
    "unpriced_calls": _INT,
}

# The rows of a run repeat these, so that most questions need no join.
_OF_RUN = {
    "run_id": _TEXT,
    "run_start_ns": _INT,
    "service": _TEXT,
    "environment": _TEXT,
    "task": _TEXT,
}

# The wall clock at a commit of the auditor, made to grow strictly.
# Rows lie in this order, so it bounds the search for a run's rows.
_AUDIT_SEQ = {"audit_seq": _INT}

SPANS = Table(
    "spans",
    (),  # repeats are dropped on reading
    pl.Schema({**SPAN_SCHEMA, "arrived_ns": _INT, "live": _FLAG, "seq": _INT}),
    bulky=("attributes", "events"),
)

# Batches are measured in this: one for a span, and one more for each KiB of it.
SPAN_WEIGHT = 1 + pl.sum_horizontal(pl.col("attributes", "events").str.len_bytes()).cast(pl.Int64) // 1024

TRACES = Table(
    "traces",
    ("trace_id",),
    pl.Schema(
        {
            "trace_id": _TEXT,
            "first_seq": _INT,  # all its spans lie between these two
            "last_seq": _INT,
            "span_count": _INT,  # distinct, at its last audit
            "weight": _INT,
            "start_ns": _INT,
            "end_ns": _INT,
            "service": _TEXT,
            "dialects": _TEXTS,
            "in_run": _FLAG,
            "arrived_ns": _INT,  # of its last span that was no repeat
            "live_seq": _INT,  # see `runs`
            "stalled": _FLAG,  # no more spans are expected
            "rest_until_ns": _INT,  # part of a large run, which is not audited again before then
            "deferred": _FLAG,  # it has spans that wait for that moment
            **_AUDIT_SEQ,
        }
    ),
)

RUNS = Table(
    "runs",
    ("run_id",),
    pl.Schema(
        {
            "run_id": _TEXT,
            "verdict": _TEXT,
            "outcome": _TEXT,
            "claimed_success": _FLAG,
            "service": _TEXT,
            "environment": _TEXT,
            "task": _TEXT,
            "name": _TEXT,
            "summary": _TEXT,
            "start_ns": _INT,
            "end_ns": _INT,
            "lead_span": _TEXT,
            "span_count": _INT,
            "worker_count": _INT,  # a fan-out has at least one
            "gated_workers": _INT,  # with a gate answer
            "slices": _INT,  # that count
            "verified_slices": _INT,
            "missing_slices": _INT,
            **_SPEND,
            "waste_usd": MONEY,
            "waste_tokens": _INT,
            **{f"{cause}_usd": MONEY for cause in LOST_STATES},
            **{f"{cause}_tokens": _INT for cause in LOST_STATES},
            "after_cap_usd": MONEY,  # may be waste too
            "after_cap_tokens": _INT,
            "review_minutes": MONEY,  # from tags alone
            "cap_share": pl.Float64(),  # the highest share of any cap used; null with no cap
            "cap_kind": _TEXT,  # which cap that is
            "severity": _TEXT,  # of its gravest finding
            "rules": _TEXTS,
            "models": _TEXTS,
            "unpriced_models": _TEXTS,
            "search": _TEXT,  # lower case
            "report": _TEXT,  # the whole `fanout.report.Run`, as JSON
            "pruned": _FLAG,  # a summary: its spans and content are gone
            "arrived_ns": _INT,  # of its last span that was no repeat
            "audited_ns": _INT,
            # The `audit_seq` at which live spans or a stall last changed it, else 0. Imports, re-sent spans and
            # `reaudit` leave it alone, so `live_seq > cursor` is a durable feed of what may need an alert.
            "live_seq": _INT,
            **_AUDIT_SEQ,
        }
    ),
    bulky=("report",),
)

WORKERS = Table(
    "workers",
    ("run_id", "worker_id"),
    pl.Schema(
        {
            **_OF_RUN,
            "worker_id": _TEXT,
            "parent_id": _TEXT,
            "name": _TEXT,
            "label": _TEXT,
            "state": _TEXT,
            "depth": _INT,
            "phase": _TEXT,
            "attempt": _INT,
            "inferred": _FLAG,
            "start_ns": _INT,
            "end_ns": _INT,
            "contract_id": _TEXT,
            "contract_objective": _TEXT,
            "contract_returns": _TEXTS,
            "contract_tools": _TEXTS,
            "contract_boundary": _TEXTS,
            "contract_optional": _FLAG,
            "gate_answer": _TEXT,
            "merged": _FLAG,
            "waste": _TEXT,  # the cause, where its spend reached no answer
            "after_cap": _FLAG,
            **_SPEND,  # its own, without its subtree
            **_AUDIT_SEQ,
        }
    ),
)

FINDINGS = Table(
    "findings",
    ("run_id", "ordinal"),
    pl.Schema(
        {
            **_OF_RUN,
            "ordinal": _INT,
            "rule": _TEXT,
            "severity": _TEXT,
            "message": _TEXT,
            "workers": _TEXTS,
            **_AUDIT_SEQ,
        }
    ),
)

_RUN_FACTS = ("verdict", "claimed_success", "worker_count", "gated_workers", "slices", "verified_slices")

RUN_MODELS = Table(
    "run_models",
    ("run_id", "model"),
    pl.Schema(
        {
            **_OF_RUN,
            **{name: RUNS.schema[name] for name in _RUN_FACTS},
            "model": _TEXT,
            **_SPEND,
            "waste_usd": MONEY,
            "waste_tokens": _INT,
            **_AUDIT_SEQ,
        }
    ),
)

RUN_TRACES = Table("run_traces", ("run_id", "trace_id"), pl.Schema({"run_id": _TEXT, "trace_id": _TEXT, **_AUDIT_SEQ}))

LINKS = Table(
    "links",
    ("link_key", "trace_id", "start_ns", "end_ns", "leads"),
    pl.Schema({"link_key": _TEXT, "trace_id": _TEXT, "start_ns": _INT, "end_ns": _INT, "leads": _FLAG, **_AUDIT_SEQ}),
)

ALIASES = Table("aliases", ("old_id",), pl.Schema({"old_id": _TEXT, "run_id": _TEXT}))

REJECTIONS = Table(
    "rejections",
    ("reason", "service"),
    pl.Schema({"reason": _TEXT, "service": _TEXT, "requests": _INT, "spans": _INT, "last_ns": _INT}),
)

RUN_TABLES = (RUNS, WORKERS, FINDINGS, RUN_MODELS, RUN_TRACES)  # replaced together, run by run
TRACE_TABLES = (TRACES, LINKS)  # replaced together, trace by trace
