"""Every setting. Flags win over `FANWATCH_*` variables, which win over fanwatch.toml: see `load_settings`."""

import re
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any, Literal, get_args
from urllib.parse import urlsplit

import platformdirs
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, SecretStr, field_validator

from fanout.money import DOLLAR_PLACES
from fanout.report import CapKind
from fanwatch.alerts.settings import AlertSettings
from fanwatch.retention import RetentionSettings
from fanwatch.times import parse_duration
from ingest.mapping import TagMapping
from ingest.prices import PriceSettings
from ingest.settings import IngestSettings

HTTP_PORT = 4318
GRPC_PORT = 4317


def _in_seconds(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError('write seconds, or such as "15m"')
    seconds = parse_duration(value) if isinstance(value, str) else None
    return value if seconds is None else seconds


def _as_list(value: Any) -> Any:
    return value.replace(",", " ").split() if isinstance(value, str) else value


Seconds = Annotated[float, BeforeValidator(_in_seconds), Field(ge=0, le=10**9, allow_inf_nan=False)]
Amount = Annotated[Decimal, Field(ge=0, le=10**15, decimal_places=DOLLAR_PLACES)]
Port = Annotated[int, Field(ge=0, le=65535)]

Role = Literal["ingest", "audit", "web"]
ROLES: frozenset[Role] = frozenset(get_args(Role))
_MOST_SHARES = 256


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True)


class ServiceSettings(Section):
    """`[services.NAME]`: what differs for one `service.name`."""

    cap: dict[CapKind, Amount] = {}
    settle: Seconds | None = None
    stall: Seconds | None = None
    silence: Seconds | None = None  # alert when the service has sent nothing for this long


class Settings(Section):
    """Plain values: building one reads neither the environment nor a file."""

    # A URL may hold a password: show `shown_db`.
    db: str = Field(
        default_factory=lambda: str(platformdirs.user_data_path("fanwatch") / "fanwatch.duckdb"), repr=False
    )
    roles: Annotated[frozenset[Role], BeforeValidator(_as_list), Field(min_length=1)] = ROLES
    share: tuple[int, int] = (1, 1)  # this auditor's number, and how many there are
    host: str = Field("127.0.0.1", min_length=1)
    port: Port = HTTP_PORT
    grpc_port: Port | None = None  # None: 4317, or any free port beside another server
    public_url: str | None = None  # as browsers reach the server; its path is the prefix that a proxy adds
    allowed_hosts: Annotated[list[str], BeforeValidator(_as_list)] = []
    ingest_token: SecretStr | None = None
    viewer_token: SecretStr | None = None

    webhook: SecretStr | None = None
    webhook_secret: SecretStr | None = None
    alerts: AlertSettings = AlertSettings()
    settle: Seconds = 10
    stall: Seconds = 900
    review_hourly_rate: Amount = Decimal(0)
    ingest: IngestSettings = IngestSettings()
    mapping: TagMapping = TagMapping()
    prices: PriceSettings = Field(default_factory=PriceSettings)
    cap: dict[CapKind, Amount] = {}
    services: dict[str, ServiceSettings] = {}
    retention: RetentionSettings = RetentionSettings()

    @field_validator("db")
    @classmethod
    def _check_db(cls, db: str) -> str:
        if not db.strip():
            raise ValueError("name a file")
        if "://" in db or re.match(r"(clickhouses?|chdb):", db, re.IGNORECASE):
            from store.location import objection_to_url  # slow to load

            if objection := objection_to_url(db):
                raise ValueError(objection)
        return str(Path(db).expanduser()) if db.startswith("~/") else db

    @field_validator("share", mode="before")
    @classmethod
    def _read_share(cls, share: object) -> tuple[int, int]:
        text = "/".join(map(str, share)) if isinstance(share, list | tuple) else str(share)
        found = re.fullmatch(r"([0-9]{1,9})/([0-9]{1,9})", text)
        if not (found and 1 <= int(found[1]) <= int(found[2]) <= _MOST_SHARES):
            raise ValueError(f'write it as "2/3", for the second of three auditors. There may be {_MOST_SHARES}')
        return int(found[1]), int(found[2])

    @field_validator("public_url")
    @classmethod
    def _check_public_url(cls, url: str | None) -> str | None:
        if url is None:
            return None
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0 or set(url) & set("?#@% "):
            raise ValueError("write it as https://example.com or https://example.com/fanwatch")
        return url.rstrip("/")

    @field_validator("ingest_token", "viewer_token")
    @classmethod
    def _check_token(cls, token: SecretStr | None) -> SecretStr | None:
        if token is None:
            return None
        text = token.get_secret_value().strip()
        if not (text and text.isascii() and text.isprintable()):
            raise ValueError("a token is printable ASCII, and not empty")
        return SecretStr(text)

    @property
    def shown_db(self) -> str:
        from store.location import shown

        return shown(self.db)

    @property
    def path_prefix(self) -> str:
        """Empty, or such as `/fanwatch`."""
        return urlsplit(self.public_url or "").path

    def cap_for(self, service: str) -> dict[CapKind, Decimal]:
        """The caps for a run of this service that states none of its own."""
        return self.cap | self._service(service).cap

    def settle_for(self, service: str) -> float:
        own = self._service(service).settle
        return self.settle if own is None else own

    def stall_for(self, service: str) -> float:
        own = self._service(service).stall
        return self.stall if own is None else own

    def _service(self, name: str) -> ServiceSettings:
        return self.services.get(name, _NO_OVERRIDES)


_NO_OVERRIDES = ServiceSettings()
