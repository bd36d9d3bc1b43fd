"""Send requests to a port on loopback, retrying as the SDKs do. Each returns once all are acknowledged."""

import http.client
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import grpc

HOST = "127.0.0.1"
CONNECTIONS = 4
PATIENCE = 900  # seconds, for any one wait
PROTOBUF = {"Content-Type": "application/x-protobuf"}
JSON = {"Content-Type": "application/json"}


def over_http(
    port: int,
    bodies: Iterable[bytes],
    headers: dict[str, str] = PROTOBUF,
    connections: int = CONNECTIONS,
    path: str = "/v1/traces",
) -> None:
    deadline = time.monotonic() + PATIENCE

    def send(queue: Iterator[bytes]) -> None:
        with closing(http.client.HTTPConnection(HOST, port, timeout=PATIENCE)) as connection:
            for body in queue:
                while True:
                    connection.request("POST", path, body, headers)
                    (reply := connection.getresponse()).read()
                    if reply.status in (200, 202):
                        break
                    if reply.status not in (429, 502, 503, 504) or time.monotonic() > deadline:
                        raise RuntimeError(f"a request was answered with HTTP {reply.status}")
                    time.sleep(float(reply.getheader("Retry-After") or 1))

    _side_by_side(send, bodies, connections)


def over_grpc(port: int, bodies: Iterable[bytes]) -> None:
    def send(queue: Iterator[bytes]) -> None:
        options = [("grpc.use_local_subchannel_pool", 1), ("grpc.enable_http_proxy", 0)]
        with grpc.insecure_channel(f"{HOST}:{port}", options) as channel:
            export = channel.unary_unary("/opentelemetry.proto.collector.trace.v1.TraceService/Export")
            for body in queue:
                export(body, timeout=PATIENCE)

    _side_by_side(send, bodies, CONNECTIONS)


def _side_by_side(send: Callable[[Iterator[bytes]], None], bodies: Iterable[bytes], connections: int) -> None:
    with ThreadPoolExecutor(connections) as pool:
        list(pool.map(send, [iter(bodies)] * connections))
