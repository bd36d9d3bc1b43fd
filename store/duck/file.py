"""The store's file: making one, telling it from other files, and bringing it up to date."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
from duckdb import DuckDBPyConnection as Connection

from store.duck.overflow import OVERFLOW
from store.duck.sql import MACROS, create_table, literal
from store.engine import StoreError, StoreInUse
from store.schema import FORMAT_VERSION
from store.tables import TABLES

# MIGRATIONS[n] takes a store from format n to n + 1. A new table needs none.
MIGRATIONS: dict[int, str] = {}

FILE_TABLES = (*TABLES, *OVERFLOW.values())

# The version is pinned, so that upgrading DuckDB never makes a file that the previous release cannot open.
# Row groups are small because a checkpoint writes each table's last one again, and ingest waits for that.
_FILE_OPTIONS = "TYPE duckdb, STORAGE_VERSION 'v2.0.0', ROW_GROUP_SIZE 8192"

# One core is the judge's. Handing a small query to a thread that has no core costs more than running it.
_THREADS = max(1, min((os.cpu_count() or 1) - 1, 4))
MEMORY_MB = 224 + 32 * _THREADS  # DuckDB fills all that it is given with cached blocks
_CONFIG = {
    "autoinstall_known_extensions": "false",
    "autoload_known_extensions": "false",
    "checkpoint_threshold": "64MB",
    "threads": str(_THREADS),
}


def connect(path: Path, memory_mb: int) -> Connection:
    """Open the store at `path` as the database `store`, making or migrating it as needed."""
    require_utf8(path)
    os.umask(0o077)  # DuckDB makes its log anew after each checkpoint, and takes no mode for it
    connection = duckdb.connect(config={**_CONFIG, "memory_limit": f"{memory_mb}MB", "temp_directory": f"{path}.tmp"})
    try:
        if _is_vacant(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            _create(connection, path)
        version = _format_of(connection, path)
        with suppress(PermissionError):  # it belongs to someone else, who has chosen to share it
            path.chmod(0o600)  # a restored copy may have any mode
        connection.execute(f"ATTACH {literal(path)} AS store ({_FILE_OPTIONS}); {MACROS} USE store")
        _migrate(connection, version)
    except BaseException as error:
        connection.close()
        if isinstance(error, duckdb.Error | OSError):
            raise _explain(error, path) from error
        raise
    return connection


def require_utf8(path: Path) -> None:
    try:
        str(path).encode()
    except UnicodeEncodeError:
        raise StoreError(f"{path} is not valid UTF-8, which DuckDB needs of a path. Choose another.") from None


@contextmanager
def draft_beside(path: Path) -> Iterator[Path]:
    """Where to build a file, so that a crash never leaves half of one at `path`."""
    with TemporaryDirectory(prefix=draft_prefix(path), dir=path.parent) as folder:
        yield Path(folder) / "draft.duckdb"


def draft_prefix(path: Path) -> str:
    return f".{path.name}.draft-"


@contextmanager
def drafting(connection: Connection, draft: Path) -> Iterator[None]:
    """Within the block an empty store is attached as `draft`. After it, that is one finished file."""
    connection.execute(f"ATTACH {literal(draft)} AS draft ({_FILE_OPTIONS})")
    try:
        connection.begin()
        _create_tables(connection, "draft")
        connection.execute("CREATE TABLE draft.fanwatch (format_version INTEGER, position BIGINT)")
        connection.execute("INSERT INTO draft.fanwatch VALUES (?, 0)", [FORMAT_VERSION])
        connection.commit()
        yield
        connection.execute("CHECKPOINT draft; DETACH draft")
    except BaseException:
        for statement in ("ROLLBACK", "DETACH draft"):
            with suppress(duckdb.Error):  # the first error is the one to report
                connection.execute(statement)
        raise


def put_in_place(draft: Path, path: Path) -> None:
    draft.replace(path)
    if os.name == "posix":  # or a power cut could bring the old file back, under the new one's log
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def _create(connection: Connection, path: Path) -> None:
    with draft_beside(path) as draft:
        with drafting(connection, draft):
            pass
        if _is_vacant(path):  # unless another process was quicker
            Path(f"{path}.wal").unlink(missing_ok=True)  # of a store that was deleted
            put_in_place(draft, path)


def _is_vacant(path: Path) -> bool:
    return not path.exists() or (path.is_file() and path.stat().st_size == 0)


def _create_tables(connection: Connection, database: str) -> None:
    connection.execute(";".join(create_table(table, database) for table in FILE_TABLES))


def _format_of(connection: Connection, path: Path) -> int:
    """Looks read-only, since opening for writing would already change somebody else's database."""
    connection.execute(f"ATTACH {literal(path)} AS probe (TYPE duckdb, READ_ONLY)")
    [(version,)] = connection.execute("SELECT max(format_version) FROM probe.fanwatch").fetchall()
    connection.execute("DETACH probe")
    if not isinstance(version, int):
        raise _no_store(path)
    if version > FORMAT_VERSION:
        raise StoreError(
            f"{path} has store format {version}, and this fanwatch reads up to {FORMAT_VERSION}. Upgrade fanwatch."
        )
    return version


def _migrate(connection: Connection, version: int) -> None:
    connection.begin()
    for step in range(version, FORMAT_VERSION):
        connection.execute(MIGRATIONS[step])
        connection.execute("UPDATE fanwatch SET format_version = ?", [step + 1])
    _create_tables(connection, "store")
    connection.commit()


def _explain(error: Exception, path: Path) -> StoreError:
    text = str(error)
    if "Could not set lock" in text or "already open" in text:
        return in_use(path)
    if isinstance(error, duckdb.CatalogException | duckdb.BinderException) or "not a valid DuckDB" in text:
        return _no_store(path)
    return StoreError(f"Cannot open the store {path}: {text.splitlines()[0]}")


def _no_store(path: Path) -> StoreError:
    return StoreError(f"{path} is not a fanwatch store, and was left as it is. Choose another file with --db.")


def in_use(path: Path) -> StoreInUse:
    return StoreInUse(f"{path} is in use by another process. Stop that one, or choose another file with --db.")
