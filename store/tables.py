"""Every table of the store."""

from store.alerts import ALERT_TABLES
from store.engine import Table
from store.reviews import REVIEWS
from store.schema import ALIASES, REJECTIONS, RUN_TABLES, SPANS, TRACE_TABLES

# Records cannot be derived from spans. Rows with a `run_id` follow a run whose id changes, and are deleted with it.
RECORD_TABLES: tuple[Table, ...] = (
    ALIASES,
    REJECTIONS,
    REVIEWS,
    *ALERT_TABLES,
)

FOLLOW_RUNS = tuple(table for table in RECORD_TABLES if "run_id" in table.schema)
TABLES = (SPANS, *TRACE_TABLES, *RUN_TABLES, *RECORD_TABLES)
