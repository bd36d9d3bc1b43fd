"""The file beside a store in which the server that holds it tells commands how to reach it.

A store on a ClickHouse server has none: nobody holds it, and commands open it themselves.
"""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from store.location import local_path


class ServerAddress(msgspec.Struct, frozen=True):
    url: str
    grpc_port: int | None
    admin_token: str
    pid: int


def address_file(db: str) -> Path | None:
    store = local_path(db)
    return store and store.with_name(f"{store.name}.server")


def read_address(db: str) -> ServerAddress | None:
    try:
        file = address_file(db)
        return msgspec.json.decode(file.read_bytes(), type=ServerAddress) if file else None
    except (FileNotFoundError, msgspec.DecodeError):
        return None


def withdraw_address(db: str) -> None:
    """For whoever holds the store: any address there is their own, or that of a server that was killed."""
    if file := address_file(db):
        file.unlink(missing_ok=True)


@contextmanager
def published(db: str, address: ServerAddress) -> Iterator[None]:
    if target := address_file(db):
        with tempfile.NamedTemporaryFile(dir=target.parent, prefix=target.name, delete=False) as draft:  # owner-only
            draft.write(msgspec.json.encode(address))
        Path(draft.name).replace(target)
    try:
        yield
    finally:
        withdraw_address(db)
