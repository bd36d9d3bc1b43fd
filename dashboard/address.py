"""Page addresses. All that a reader has chosen lives in the URL, so links, reload and Back work."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from urllib.parse import parse_qsl, quote, unquote, urlencode, urlsplit

Parameter = str | int | None
_RUN_PAGES = "/runs/"


@dataclass(frozen=True)
class Address:
    path: str  # percent-encoded, without the prefix
    query: Mapping[str, str] = field(default_factory=dict)
    prefix: str = ""
    origin: str = ""  # as the browser sees the server

    @classmethod
    def parse(cls, href: str, prefix: str) -> "Address":
        parts = urlsplit(href)
        query, origin = dict(parse_qsl(parts.query)), f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"
        return cls(parts.path.removeprefix(prefix) or "/", query, prefix, origin)

    def __str__(self) -> str:
        return self.prefix + self.path + (f"?{urlencode(self.query)}" if self.query else "")

    def get(self, name: str) -> str | None:
        return self.query.get(name)

    def choice(self, name: str, allowed: Iterable[str], default: str) -> str:
        value = self.query.get(name, default)
        return value if value in allowed else default

    def number(self, name: str, default: int = 1) -> int:
        value = self.query.get(name, "")
        return int(value) if value.isdecimal() and len(value) < 10 else default

    def having(self, **changes: Parameter) -> "Address":
        """This address with some parameters set, or removed by None."""
        merged = {**self.query, **changes}
        return replace(self, query={name: str(value) for name, value in merged.items() if value not in (None, "")})

    def to(self, path: str, **query: Parameter) -> "Address":
        return Address(path, prefix=self.prefix).having(**query)

    def to_run(self, run_id: str, **query: Parameter) -> "Address":
        if run_id in (".", ".."):  # a browser resolves these away in a path, even when they are percent-encoded
            return self.to(_RUN_PAGES, id=run_id, **query)
        return self.to(_RUN_PAGES + quote(run_id, safe=""), **query)

    @property
    def run_id(self) -> str | None:
        """The run that this address opens, if any."""
        if not self.path.startswith(_RUN_PAGES):
            return None
        return unquote(self.path.removeprefix(_RUN_PAGES)) or self.get("id")


def run_path(run_id: str) -> str:
    """Where a run's page is, below the server's public address."""
    return str(Address("/").to_run(run_id))
