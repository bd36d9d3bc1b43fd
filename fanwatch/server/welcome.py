"""What the server prints when it is ready."""

from urllib.parse import urlsplit

from fanwatch.address_file import ServerAddress
from fanwatch.settings import GRPC_PORT, Settings
from fanwatch.terminal import plain
from store.location import is_url
from store.peers import Share


def welcome(settings: Settings, address: ServerAddress, *, demo: bool) -> str:
    public_url = settings.public_url or address.url
    grpc = f"{urlsplit(address.url).netloc.rpartition(':')[0]}:{address.grpc_port}"
    if settings.grpc_port is None and address.grpc_port != GRPC_PORT:
        grpc += f" ({GRPC_PORT} is in use; choose a fixed port with --grpc-port)"
    lines = {
        "Roles": is_url(settings.db) and f"{_roles(settings)} at {address.url}",
        "Dashboard": "web" in settings.roles and f"{public_url}/",
        "OTLP/HTTP": "ingest" in settings.roles and f"{public_url}/v1/traces",
        "OTLP/gRPC": "ingest" in settings.roles and grpc,
        "Store": "sample runs, thrown away on exit" if demo else settings.shown_db,
        "Access": _access(settings),
    }
    facts = (f"  {name:<10} {plain(text)}" for name, text in lines.items() if isinstance(text, str))
    return "\n".join(["fanwatch is ready. Ctrl-C stops it.", *facts])


def _roles(settings: Settings) -> str:
    return ", ".join(f"audit {Share(*settings.share)}" if role == "audit" else role for role in sorted(settings.roles))


def _access(settings: Settings) -> str:
    if settings.ingest_token and settings.viewer_token:
        return "by token"
    if settings.ingest_token:
        return "sending needs its token; anyone on this machine may read, as FANWATCH_VIEWER_TOKEN is not set"
    if settings.viewer_token:
        return "reading needs its token; anyone on this machine may send, as FANWATCH_INGEST_TOKEN is not set"
    return "anyone on this machine"
