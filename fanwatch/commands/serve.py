from functools import partial
from typing import Annotated

import typer

from fanwatch.commands.options import Config, Db, GrpcPort, Host, Port, Webhook

Settle = Annotated[
    str | None, typer.Option(metavar="SECONDS", help="How long a run is quiet before its gap alerts. Default: 10.")
]


def serve(
    db: Db = None,
    host: Host = None,
    port: Port = None,
    grpc_port: GrpcPort = None,
    config: Config = None,
    webhook: Webhook = None,
    settle: Settle = None,
) -> None:
    """Receive traces, audit them, and serve the dashboard and the API."""
    from fanwatch.config import load_settings
    from fanwatch.server.ports import listen

    read_settings = partial(
        load_settings, config, db=db, host=host, port=port, grpc_port=grpc_port, webhook=webhook, settle=settle
    )
    settings = read_settings()
    with listen(settings) as ports:
        from fanwatch.server import run

        run.serve(settings, ports, reread=read_settings)
