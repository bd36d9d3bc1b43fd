"""The file beside a store in which the server that holds it tells commands how to reach it."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec


class ServerAddress(msgspec.Struct, frozen=True):
    url: str
    grpc_port: int | None
    admin_token: str
    pid: int


def address_file(db: str) -> Path:
    store = Path(db).resolve()  # every link to the store leads to the same file
    return store.with_name(f"{store.name}.server")


def read_address(db: str) -> ServerAddress | None:
    try:
        return msgspec.json.decode(address_file(db).read_bytes(), type=ServerAddress)
    except (FileNotFoundError, msgspec.DecodeError):
        return None


def withdraw_address(db: str) -> None:
    """For whoever holds the store: any address there is their own, or that of a server that was killed."""
    address_file(db).unlink(missing_ok=True)


@contextmanager
def published(db: str, address: ServerAddress) -> Iterator[None]:
    target = address_file(db)
    with tempfile.NamedTemporaryFile(dir=target.parent, prefix=target.name, delete=False) as draft:  # owner-only
        draft.write(msgspec.json.encode(address))
    Path(draft.name).replace(target)
    try:
        yield
    finally:
        withdraw_address(db)
