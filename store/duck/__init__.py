"""The default engine: one DuckDB file."""
