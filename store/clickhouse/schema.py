"""The tables on ClickHouse: making them, telling them from other tables, and bringing them up to date.

A keyed table is a ReplacingMergeTree. Of the rows with one key the highest `_version` counts, unless it is `_deleted`.
"""

import polars as pl

from store.clickhouse.client import Database
from store.engine import MONEY, StoreError, Table
from store.schema import FORMAT_VERSION, RUN_TRACES, RUNS, SPANS
from store.tables import TABLES

# MIGRATIONS[n] takes a store from format n to n + 1. A new table needs none. A statement may run more than once
# (ADD COLUMN IF NOT EXISTS), and has {on_cluster} after its table's name.
MIGRATIONS: dict[int, tuple[str, ...]] = {}

_TEXT, _INT = pl.String(), pl.Int64()

STATE = Table("fanwatch", ("name",), pl.Schema({"name": _TEXT, "value": _INT, "payload": pl.Binary()}))

# What awaits an audit: a row for each trace of each append, until the commit of its audit deletes it.
ARRIVALS = Table(
    "arrivals",
    ("first_seq", "trace_id"),
    pl.Schema(
        {"first_seq": _INT, "trace_id": _TEXT, "last_seq": _INT, "new_spans": _INT, "weight": _INT, "arrived_ns": _INT}
    ),
)

LEASES = Table(
    "leases",
    ("name", "holder"),
    pl.Schema({"name": _TEXT, "holder": _TEXT, "claims": pl.Boolean(), "since_ns": _INT, "until_ns": _INT}),
)

MEMBERS = Table(
    "members",
    ("id",),
    pl.Schema({"id": _TEXT, "ingesting_since_ns": _INT, "share_number": _INT, "shares": _INT, "until_ns": _INT}),
)

_FLEETING = (LEASES, MEMBERS)  # their rows matter for seconds

_TYPES: dict[pl.DataType, str] = {
    _TEXT: "String",
    pl.Binary(): "String",
    pl.Boolean(): "Bool",
    pl.Int32(): "Int32",
    _INT: "Int64",
    pl.UInt8(): "UInt8",
    pl.UInt32(): "UInt32",
    pl.UInt64(): "UInt64",
    pl.Float64(): "Float64",
    MONEY: f"Decimal({MONEY.precision}, {MONEY.scale})",
    pl.List(_TEXT): "Array(String)",
}
_INDEXED = ("audit_seq", "arrived_ns", "start_ns", "run_start_ns", "deferred")
_SYNCED = ("fsync_after_insert = 1", "fsync_part_directory = 1", "min_rows_to_fsync_after_merge = 1")
_SPAN_ORDER = ("trace_id", "seq")
_DAY_NS = 86_400 * 10**9

# Should a mark of deletion expire before the row that it hides, a trace is merely audited once more.
_EXPIRY = {
    ARRIVALS: "TTL toDateTime(intDiv(_version, 1000000000)) + INTERVAL 10 MINUTE DELETE WHERE _deleted = 1",
    **dict.fromkeys(_FLEETING, "TTL toDateTime(intDiv(assumeNotNull(until_ns), 1000000000)) + INTERVAL 1 HOUR"),
}


def create_table(table: Table, database: str, cluster: str | None) -> str:
    order = table.key or _SPAN_ORDER
    parts = [_column(table, name, is_key=name in order) for name in table.schema]
    family, arguments, settings = "MergeTree", [], ["index_granularity = 1024"]
    if table.key:
        parts += ["_version UInt64 MATERIALIZED 0", "_deleted UInt8 MATERIALIZED 0"]  # so that * leaves them out
        family, arguments = "ReplacingMergeTree", ["_version", "_deleted"]
    if table in TABLES:
        parts += [f"INDEX by_{name} {name} TYPE minmax GRANULARITY 1" for name in _INDEXED if name in table.schema]
    if table is RUNS:
        parts.append("INDEX by_verdict verdict TYPE set(0) GRANULARITY 1")
    if table is RUN_TRACES:
        parts.append("INDEX by_trace trace_id TYPE bloom_filter(0.0001) GRANULARITY 1")
    if table in _EXPIRY:
        settings.append("merge_with_ttl_timeout = 600")
    if cluster:
        family = f"Replicated{family}"
        arguments = [f"'/clickhouse/tables/{{shard}}/{database}/{table.name}'", "'{replica}'", *arguments]
    elif table not in _FLEETING:  # with no second copy, stored must mean on the disk
        settings += _SYNCED
    return (
        f"CREATE TABLE IF NOT EXISTS `{database}`.{table.name}{_on(cluster)} ({', '.join(parts)}) "
        f"ENGINE = {family}({', '.join(arguments)}) "
        + (f"PARTITION BY intDiv(seq, {_DAY_NS}) " if table is SPANS else "")
        + f"ORDER BY ({', '.join(order)}) {_EXPIRY.get(table, '')} SETTINGS {', '.join(settings)}"
    )


def _column(table: Table, name: str, *, is_key: bool) -> str:
    kind = _TYPES[table.schema[name]]
    may_be_null = not (is_key or kind.startswith("Array"))
    return f"`{name}` {f'Nullable({kind})' if may_be_null else kind}{' CODEC(ZSTD)' if name in table.bulky else ''}"


def _on(cluster: str | None) -> str:
    return f" ON CLUSTER '{cluster}'" if cluster else ""


def prepare(db: Database, *, create: bool) -> None:
    """Make or migrate the store. Any number of processes may do so at once, and any may stop halfway."""
    target = db.target
    sql = "SELECT name, engine FROM system.tables WHERE database = $database"
    engines = dict(db.query(sql, {"database": target.database}).iter_rows())
    tables = (STATE, *_FLEETING, ARRIVALS, *TABLES)
    if STATE.name not in engines:
        if any(table.name in engines for table in tables):
            raise StoreError(f"{target.shown} is not a fanwatch store, and was left as it is. Name another database.")
        if not create:
            raise StoreError(f"There is no store at {target.shown}. Name one with --db.")
    elif target.cluster and not engines[STATE.name].startswith("Replicated"):
        raise StoreError(f"{target.shown} was made without a cluster, so it is not replicated. Name a new database.")
    elif not target.cluster and engines[STATE.name].startswith("Replicated"):
        raise StoreError(f"{target.shown} is replicated. Add its cluster to the URL, as ?cluster=NAME.")
    if target.cluster:
        _require_one_shard(db, target.cluster)
    if not engines:
        db.command(f"CREATE DATABASE IF NOT EXISTS `{target.database}`{_on(target.cluster)}")
    db.use()

    version = read_state(db, "format") if STATE.name in engines else None
    if version and version > FORMAT_VERSION:
        raise StoreError(
            f"{target.shown} has store format {version}, and this fanwatch reads up to {FORMAT_VERSION}. "
            "Upgrade fanwatch."
        )
    for table in tables:
        if table.name not in engines:
            db.command(create_table(table, target.database, target.cluster))
    for step in range(version or FORMAT_VERSION, FORMAT_VERSION):
        for statement in MIGRATIONS[step]:
            db.command(statement.replace("{on_cluster}", _on(target.cluster)))
        write_state(db, "format", step + 1, version=step + 1)
    if version is None:
        write_state(db, "format", FORMAT_VERSION, version=FORMAT_VERSION)


def _require_one_shard(db: Database, cluster: str) -> None:
    shards = db.query("SELECT uniqExact(shard_num) FROM system.clusters WHERE cluster = $name", {"name": cluster})
    if not shards.item():
        raise StoreError(f"ClickHouse at {db.target.shown} knows no cluster named {cluster}.")
    if shards.item() > 1:
        raise StoreError(f"The cluster {cluster} has {shards.item()} shards. Name one whose nodes are all replicas.")


def read_state(db: Database, name: str) -> int | None:
    return next(iter(db.query("SELECT value FROM fanwatch WHERE name = $name", {"name": name})["value"]), None)


def write_state(db: Database, name: str, value: int, *, version: int, payload: bytes | None = None) -> None:
    db.insert(STATE.name, stamped(STATE.frame([{"name": name, "value": value, "payload": payload}]), version))


def stamped(rows: pl.DataFrame, version: int) -> pl.DataFrame:
    return rows.with_columns(_version=pl.lit(version, pl.UInt64))
