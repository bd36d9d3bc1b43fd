"""What `--db` names: a DuckDB file, or a ClickHouse database by its URL."""

from pathlib import Path

from store.clickhouse.url import parse
from store.engine import StoreError


def is_url(location: str | Path) -> bool:
    return isinstance(location, str) and "://" in location


def objection_to_url(url: str) -> str | None:
    try:
        parse(url)
    except StoreError as error:
        return str(error)
    return None


def shown(location: str) -> str:
    """For messages: without a password."""
    return parse(location).shown if is_url(location) else location


def local_path(location: str) -> Path | None:
    """What stands for a store that one process holds at a time. None for one on a ClickHouse server."""
    if not is_url(location):
        return Path(location).resolve()  # every link to the store leads to the same file
    target = parse(location)
    return target.folder.resolve() / target.database if target.folder else None
