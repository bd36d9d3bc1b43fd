"""Chat, e-mail and PagerDuty, through apprise."""

import logging
from collections.abc import Sequence

from apprise import Apprise, AppriseAsset, NotifyBase, NotifyFormat, NotifyType
from apprise.conversion import text_to_markdown
from apprise.plugins.pagerduty import NotifyPagerDuty, PagerDutyAction

from fanout.report import Severity
from fanwatch.alerts.message import Message
from fanwatch.alerts.prose import Paragraph, compose, headline, sentence
from fanwatch.alerts.rules import rank
from fanwatch.alerts.transport import Destination, Undelivered
from store.alerts import Status

_DISCARD = logging.NullHandler()
_ASSET = AppriseAsset(
    app_id="fanwatch", app_desc="fanwatch", app_url="", image_url_mask="", image_url_logo="", async_mode=False
)


def open_service(url: str) -> Destination | None:
    """None where apprise cannot use the address."""
    # Its log quotes addresses and replies. A failure's cause is read from it all the same: see `_notify`.
    logger = logging.getLogger("apprise")
    logger.propagate = False
    logger.addHandler(_DISCARD)
    logger.setLevel(logging.DEBUG)
    plugin = Apprise.instantiate(url, asset=_ASSET)
    if plugin is None or not plugin.enabled:
        return None
    return PagerDuty(plugin) if isinstance(plugin, NotifyPagerDuty) else Channel(plugin)


class Channel:
    is_read_by_people = True
    opens_incidents = False

    def __init__(self, plugin: NotifyBase) -> None:
        self._plugin = plugin
        # Teams takes only Markdown, and a link that apprise escaped as text would not open.
        is_markdown = plugin.resolve_format(NotifyFormat.TEXT) is NotifyFormat.MARKDOWN
        self._format = NotifyFormat.MARKDOWN if is_markdown else NotifyFormat.TEXT

    def send(self, messages: Sequence[Message]) -> None:
        title, paragraphs = compose(messages)
        firing = [message.severity for message in messages if message.status is Status.FIRING]
        if not firing:
            kind = NotifyType.SUCCESS
        else:
            kind = NotifyType.WARNING if min(firing, key=rank) is Severity.WARNING else NotifyType.FAILURE
        _notify(self._plugin, title, "\n\n".join(map(self._render, paragraphs)), kind, self._format)

    def _render(self, paragraph: Paragraph) -> str:
        text, url = paragraph
        if self._format is NotifyFormat.MARKDOWN:
            text = text_to_markdown(text)  # type: ignore[no-untyped-call]
            return f"{text} [Open]({url})" if url else text
        return f"{text}\n{url}" if url else text


class PagerDuty:
    """An incident for each alert, with the alert's id as its key."""

    is_read_by_people = False
    opens_incidents = True

    def __init__(self, plugin: NotifyPagerDuty) -> None:
        self._plugin = plugin
        self._fixed_severity = plugin.severity
        if plugin.source == "Apprise":
            plugin.source = "fanwatch"

    def send(self, messages: Sequence[Message]) -> None:
        plugin = self._plugin
        for message in messages:
            plugin.action = PagerDutyAction.TRIGGER if message.status is Status.FIRING else PagerDutyAction.RESOLVE
            plugin.dedup, plugin.click, plugin.class_id = message.id, message.url, message.rules[0]
            plugin.severity = self._fixed_severity or message.severity.value
            _notify(plugin, "", f"{headline(message)}. {sentence(message)}", NotifyType.FAILURE, NotifyFormat.TEXT)


def _notify(plugin: NotifyBase, title: str, body: str, kind: NotifyType, body_format: NotifyFormat) -> None:
    notifier = Apprise(asset=_ASSET)
    notifier.add(plugin)
    with notifier.notify(body, title, kind, body_format=body_format, log_level=logging.DEBUG) as result:
        if not result:
            # Other debug lines repeat the message, where span text could pass for a cause.
            lines = (log.message for log in result.logs() if log.level != "DEBUG" or "Exception:" in log.message[:30])
            raise Undelivered.from_text("\n".join(lines))
