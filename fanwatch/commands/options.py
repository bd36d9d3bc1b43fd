"""Options that several commands share. Each defaults to None, which leaves the choice to the settings."""

from pathlib import Path
from typing import Annotated

import typer

from fanwatch.times import parse_moment


def _moment(text: str) -> int:
    try:
        return parse_moment(text)
    except ValueError as error:
        raise typer.BadParameter(str(error)) from None


Db = Annotated[
    str | None, typer.Option(metavar="STORE", help="A file, or a clickhouse:// URL. Default: in your data folder.")
]
Config = Annotated[Path | None, typer.Option(metavar="FILE", help="The settings file. Default: ./fanwatch.toml.")]
Port = Annotated[
    int | None, typer.Option(metavar="N", help="Port for OTLP/HTTP, the API and the pages. Default: 4318.")
]
Host = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Where to listen. Any but the default, 127.0.0.1, needs tokens.")
]
GrpcPort = Annotated[int | None, typer.Option(metavar="N", help="Port for OTLP/gRPC. Default: 4317.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Say what would change, and change nothing.")]
Webhook = Annotated[str | None, typer.Option(metavar="URL", help="Where to POST alerts.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]

# Both arrive as nanoseconds since 1970.
Since = Annotated[
    int | None,
    typer.Option("--since", parser=_moment, metavar="TIME", help="Runs that started from then: 2027-01-31, or 7d."),
]
Until = Annotated[
    int | None, typer.Option("--until", parser=_moment, metavar="TIME", help="Runs that started before then.")
]
