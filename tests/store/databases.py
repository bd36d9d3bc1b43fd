"""Fresh stores on each engine. FANWATCH_TEST_CLICKHOUSE, a server's URL with no database in it, adds that server."""

import os
import uuid
from contextlib import contextmanager

import pytest

from store.clickhouse.client import Database
from store.clickhouse.url import parse

SERVER = os.environ.get("FANWATCH_TEST_CLICKHOUSE")
CLICKHOUSES = ["chdb", *(["server"] if SERVER else [])]
ENGINES = ["duckdb", *CLICKHOUSES]

on_each_engine = pytest.mark.parametrize("location", ENGINES, indirect=True)
on_clickhouse = pytest.mark.parametrize("location", CLICKHOUSES, indirect=True)


class Databases:
    def __init__(self, folder):
        self.folder = folder  # of the embedded engine, of which a process can have only one
        self._admins = {}

    @contextmanager
    def location(self, engine, folder):
        if engine == "duckdb":
            yield folder / "store.duckdb"
            return
        name = f"fanwatch_test_{uuid.uuid4().hex}"
        if engine == "server":
            address, _, options = SERVER.partition("?")
            url = f"{address.rstrip('/')}/{name}?{options}"
        else:
            url = f"chdb://{self.folder}?database={name}"
        if engine not in self._admins:
            self._admins[engine] = Database(parse(url))
            self._admins[engine].query("SELECT 1")  # keeps the embedded engine up between tests
        yield url
        on_cluster = f"ON CLUSTER '{cluster}'" if (cluster := parse(url).cluster) else ""
        self._admins[engine].command(f"DROP DATABASE IF EXISTS {name} {on_cluster} SYNC")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for admin in self._admins.values():
            admin.close()
