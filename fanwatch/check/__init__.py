"""`fanwatch check`: audits files with no server and no store, as a gate for CI."""
