from functools import partial
from typing import Annotated

import typer

from fanwatch.commands.options import Config, Db, GrpcPort, Host, Port, Webhook

Settle = Annotated[
    str | None, typer.Option(metavar="SECONDS", help="How long a run is quiet before its gap alerts. Default: 10.")
]
Roles = Annotated[
    str | None, typer.Option(metavar="LIST", help="On ClickHouse: some of ingest,audit,web. Default: all.")
]
Share = Annotated[str | None, typer.Option(metavar="N/M", help="On ClickHouse: be auditor N of M. Default: 1/1.")]


def serve(
    db: Db = None,
    host: Host = None,
    port: Port = None,
    grpc_port: GrpcPort = None,
    config: Config = None,
    webhook: Webhook = None,
    settle: Settle = None,
    roles: Roles = None,
    share: Share = None,
) -> None:
    """Receive traces, audit them, and serve the dashboard and the API."""
    from fanwatch.config import load_settings
    from fanwatch.server.ports import listen

    flags = {"db": db, "host": host, "port": port, "grpc_port": grpc_port, "webhook": webhook, "settle": settle}
    read_settings = partial(load_settings, config, **flags, roles=roles, share=share)
    settings = read_settings()
    with listen(settings) as ports:
        from fanwatch.server import run

        run.serve(settings, ports, reread=read_settings)
