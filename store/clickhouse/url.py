"""What a ClickHouse URL says. No message here quotes the URL, which may hold a password."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

from store.engine import StoreError

_FORM = "clickhouse://USER:PASSWORD@HOST:PORT/DATABASE?cluster=NAME"


@dataclass(frozen=True)
class Target:
    shown: str
    database: str
    cluster: str | None = None
    folder: Path | None = None  # of an embedded engine
    connection: dict[str, Any] = field(default_factory=dict, repr=False)  # arguments for clickhouse-connect


def parse(url: str) -> Target:
    scheme, _, rest = url.partition("://")
    if scheme == "chdb":
        path, _, query = rest.partition("?")
        if not path.startswith("/"):
            raise StoreError("Write the folder in full, as in chdb:///var/lib/fanwatch.")
        database = _name(_options(query, "database").get("database", "fanwatch"))
        shown = f"{path}?database={database}" if query else path
        return Target(shown, database, folder=Path(path), connection={"interface": "chdb", "path": path})

    if scheme not in ("clickhouse", "clickhouses"):
        raise StoreError(f"The store is a file, {_FORM}, or chdb:///FOLDER.")
    login, _, place = rest.rpartition("@")  # the last one, so that a password needs no escapes but that of %
    user, _, password = map(unquote, login.partition(":"))
    try:
        parts = urlsplit(f"//{place}")
        host, port = parts.hostname, parts.port
    except ValueError:
        host = None
    if not host:
        raise StoreError(f"The store's URL has no host, or a bad port. Write it as {_FORM}.")
    options = _options(parts.query, "cluster", "secure", "ca_cert")
    if options.get("secure", "true") != "true":
        raise StoreError("In the store's URL, write secure=true or leave it out.")
    if port in (9000, 9440):
        raise StoreError(f"{port} is ClickHouse's native port. fanwatch needs its HTTP port, usually 8123 or 8443.")
    is_secure = scheme == "clickhouses" or "secure" in options or "ca_cert" in options or port in (443, 8443)
    connection = {
        "interface": "https" if is_secure else "http",
        "host": f"[{host}]" if ":" in host else host,
        "port": port,
        "username": user or "default",
        "password": password,
        "ca_cert": options.get("ca_cert"),
        "autogenerate_session_id": False,
        "connect_timeout": 3,
        "send_receive_timeout": 300,
    }
    database = _name(parts.path.strip("/") or "fanwatch")
    cluster = _name(options["cluster"], r"[\w.-]+") if "cluster" in options else None
    return Target(f"{parts.netloc}/{database}", database, cluster, connection=connection)


def _options(query: str, *known: str) -> dict[str, str]:
    options = dict(parse_qsl(query, keep_blank_values=True))
    if options.keys() - known:
        raise StoreError(f"The store's URL has an unknown option. It may have: {', '.join(known)}.")
    return options


def _name(name: str, pattern: str = r"\w+") -> str:
    if not re.fullmatch(pattern, name, re.ASCII):
        raise StoreError("In the store's URL, name the database and the cluster with letters, digits and _.")
    return name
