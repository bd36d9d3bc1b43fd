import tempfile
from pathlib import Path

import typer

from fanwatch.commands.options import GrpcPort, Host, Port

_ADDRESS_SETTINGS = ("host", "port", "public_url", "allowed_hosts", "ingest_token", "viewer_token")


def demo(port: Port = None, grpc_port: GrpcPort = None, host: Host = None) -> None:
    """Serve sample runs, and a live one, from a throw-away store."""
    from fanwatch.config import load_settings
    from fanwatch.server.ports import ANY_FREE_PORT, listen
    from fanwatch.settings import HTTP_PORT

    own = load_settings(host=host, port=port, grpc_port=grpc_port)
    if grpc_port is None and own.port != HTTP_PORT:
        grpc_port = ANY_FREE_PORT  # on the standard port it would take in, and throw away, a real server's spans
    with (
        listen(own.model_copy(update={"grpc_port": grpc_port})) as ports,
        tempfile.TemporaryDirectory(prefix="fanwatch-demo-") as folder,
    ):
        typer.echo("Making and auditing two weeks of sample runs...")
        from fanwatch.demo import DEMO_SETTINGS, sample_runs
        from fanwatch.server import run
        from fanwatch.settings import Settings

        # Nothing else is taken from the user's settings: sample runs must not reach their store or page anyone.
        address = {name: getattr(own, name) for name in _ADDRESS_SETTINGS}
        settings = Settings(**DEMO_SETTINGS, **address, grpc_port=grpc_port, db=str(Path(folder, "demo.duckdb")))
        run.serve(settings, ports, demo=sample_runs)
