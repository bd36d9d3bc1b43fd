"""Where the server listens."""

import errno
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from ipaddress import ip_address

from fanwatch.errors import UserError
from fanwatch.settings import GRPC_PORT, HTTP_PORT, Settings

ANY_FREE_PORT = 0


@dataclass(frozen=True)
class Ports:
    host: str  # an IP address
    http: socket.socket  # listening already, so senders wait for the server rather than being turned away
    grpc: int  # free a moment ago: gRPC opens its own socket

    @property
    def http_port(self) -> int:
        return int(self.http.getsockname()[1])

    @property
    def url(self) -> str:
        """How this machine reaches the server."""
        host = "127.0.0.1" if ip_address(self.host).is_unspecified else self.host
        return f"http://[{host}]:{self.http_port}" if ":" in host else f"http://{host}:{self.http_port}"


@contextmanager
def listen(settings: Settings) -> Iterator[Ports]:
    host = _resolve(settings.host)
    if not ip_address(host).is_loopback and not (settings.ingest_token and settings.viewer_token):
        raise UserError(
            f"Other machines can reach {settings.host}, and traces hold prompts and customer data. Set both "
            "FANWATCH_INGEST_TOKEN and FANWATCH_VIEWER_TOKEN (make each with `openssl rand -hex 24`), "
            "or leave the host at 127.0.0.1."
        )
    with _bind(host, settings.port, "--port") as http:
        yield Ports(host, http, _grpc_port(host, settings) if "ingest" in settings.roles else ANY_FREE_PORT)


def _grpc_port(host: str, settings: Settings) -> int:
    port = GRPC_PORT if settings.grpc_port is None else settings.grpc_port
    try:
        _bind(host, port, "--grpc-port").close()
    except UserError:
        # Someone who moved the HTTP port and named no gRPC port is running beside another server.
        if settings.grpc_port is None and settings.port != HTTP_PORT:
            return ANY_FREE_PORT
        raise
    return port


def _bind(host: str, port: int, flag: str) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, dualstack_ipv6=host == "::")
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise UserError(
                f"Port {port} is in use, perhaps by another fanwatch or an OpenTelemetry Collector. "
                f"Stop that program, or choose another port with {flag}."
            ) from None
        raise UserError(f"Cannot listen: {error.strerror}. Check --host and {flag}.") from None


def _resolve(host: str) -> str:
    try:
        found = socket.getaddrinfo(host.strip("[]"), None, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        raise UserError(f"The host {host!r} is no address of this machine. Check --host.") from None
    return str(min(found, key=lambda entry: entry[0] != socket.AF_INET)[4][0])
