"""Opens the destinations that the settings name. No error from here quotes an address: it holds the secret."""

import base64
import re

from pydantic import SecretStr

from fanwatch.alerts.settings import WEBHOOK, DestinationSettings
from fanwatch.alerts.transport import Destination
from fanwatch.errors import UserError
from fanwatch.settings import Settings

# Addresses as Slack, Discord and Teams hand them out. These services refuse our own JSON.
_CHAT_HOOK = re.compile(
    r"https://(hooks\.slack(-gov)?\.com/|discord(app)?\.com/api/|[\w.-]+\.(logic\.azure|api\.powerplatform)\.com[:/])",
    re.IGNORECASE,
)


def open_destinations(settings: Settings) -> dict[str, Destination]:
    """Sends nothing. Raises `UserError` for one that could never work."""
    named = dict(settings.alerts.destinations)
    if settings.webhook:
        named = {WEBHOOK: DestinationSettings(url=settings.webhook, secret=settings.webhook_secret)} | named
    elif any(WEBHOOK in route.to for route in settings.alerts.routes):
        raise UserError("An alert route goes to 'webhook', but no webhook is set. Give --webhook URL.")
    opened = {}
    for name, destination in named.items():
        try:
            opened[name] = _open(destination.url.get_secret_value().strip(), destination.secret)
        except UserError as error:
            raise UserError(f"The alert destination {name!r} {error}") from None
    return opened


def _open(url: str, secret: SecretStr | None) -> Destination:
    if url.lower().startswith(("http://", "https://")) and not _CHAT_HOOK.match(url):
        return _open_webhook(url, secret)
    from fanwatch.alerts.services import open_service  # apprise takes long to import

    if (service := open_service(url)) is None:
        raise UserError(
            "has an address that cannot be used. Write https://… for a webhook, or an apprise address "
            "such as slack://…, discord://…, workflows://…, mailtos://… or pagerduty://…, with all its parts."
        )
    if secret:
        raise UserError("has a secret, but only a JSON webhook is signed.")
    return service


def _open_webhook(address: str, secret: SecretStr | None) -> Destination:
    import httpx
    from standardwebhooks.webhooks import Webhook as Signer

    from fanwatch.alerts.webhook import Webhook

    try:
        url = httpx.URL(address)
        is_usable = bool(url.raw_host.decode().encode("idna")) and (url.port is None or 0 < url.port < 2**16)
    except (httpx.InvalidURL, ValueError):
        is_usable = False
    if not is_usable or re.search(r"\s", address):
        raise UserError("is no valid URL. Write it as https://example.com/path.")
    return Webhook(url, Signer(_key(secret)) if secret is not None else None)


def _key(secret: SecretStr) -> bytes:
    """Strict, since the library skips what is not base64, and would sign with a key that nobody meant."""
    text = secret.get_secret_value().strip().removeprefix("whsec_").rstrip("=")
    try:
        key = base64.b64decode(text + "=" * (-len(text) % 4), validate=True)
    except ValueError:
        key = b""
    if not key:
        raise UserError('has a secret that is not base64. Make one with: echo "whsec_$(openssl rand -base64 32)"')
    return key
