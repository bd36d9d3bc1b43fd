"""The engine for several processes: ClickHouse, as a server or embedded (chdb)."""
