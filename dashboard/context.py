"""What the program hands to the dashboard."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import TYPE_CHECKING, BinaryIO

if TYPE_CHECKING:
    from store import Store


@dataclass(frozen=True)
class Imported:
    """What became of an uploaded file."""

    spans: int  # stored
    problems: Sequence[str] = ()  # one sentence each, naming the line or offset


@dataclass(frozen=True, kw_only=True)
class Context:
    store: "Store"
    import_file: Callable[[str, BinaryIO], Imported]  # (file name, seekable content); may block until it is stored
    prefix: str = ""  # the path that the browser sees the server under: "" or "/fanwatch"
    grpc_port: int | None = None  # None where gRPC is off. The HTTP endpoint is the address in the browser
    is_ingest_token: Callable[[str], bool] | None = None  # set where writing needs a token, so an upload does too
    has_login: bool = False  # shows a button that posts to /logout
    hourly_rate: Decimal = Decimal(0)  # dollars per hour of review
    destinations: Sequence[str] = ()  # names of the alert destinations, free of secrets
    alert_rules: Sequence[str] = ()  # what a mute can name
    demo: bool = False
