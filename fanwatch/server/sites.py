"""Keeps other web sites out: a page that a user has open must not read or write the server on their machine."""

from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.datastructures import Headers

from fanwatch.settings import Settings


def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")


class Sites:
    def __init__(self, settings: Settings) -> None:
        public = urlsplit(settings.public_url or "")
        has_tokens = bool(settings.ingest_token and settings.viewer_token)
        listed = {_name(host) for host in settings.allowed_hosts} - {""}
        self._hosts = listed | {settings.host.lower()} | ({public.hostname} if has_tokens else set())
        # A page that rebinds its own name to this address gains nothing where it would need a token too.
        self._any_host = has_tokens and not listed
        usual_port = ":443" if public.scheme == "https" else ":80"  # which browsers leave out
        self._public_origin = f"{public.scheme}://{public.netloc}".lower().removesuffix(usual_port)

    def objection(self, method: str, headers: Headers) -> str | None:
        host = headers.get("host", "").lower()
        name = _name(host)
        if not (self._any_host or _is_loopback(name) or name in self._hosts):
            return "This server does not answer to that host name. Add it to allowed_hosts in the settings."
        origin = headers.get("origin")
        if origin is not None and origin.lower() not in (f"http://{host}", f"https://{host}", self._public_origin):
            return "Requests from other web sites are refused. Behind a proxy, set public_url in the settings."
        is_link = method == "GET" and headers.get("sec-fetch-dest") == "document"
        if headers.get("sec-fetch-site") in ("cross-site", "same-site") and not is_link:
            return "Requests from other web sites are refused."
        return None


def _name(address: str) -> str:
    """The host name in a URL, or in `name:port`."""
    try:
        return urlsplit(address if "//" in address else f"//{address}").hostname or ""
    except ValueError:
        return ""
