"""Alerts as text for people: one in full, or many as a count."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from dashboard.text import clip, words
from fanwatch.alerts.message import Message
from fanwatch.alerts.rules import CAP, GAP, Signal, rank, topic_of
from fanwatch.terminal import count, plain
from store.alerts import Status

_LISTED = 3
_HEADLINES: dict[str, str] = {
    GAP: "Hidden gap",
    CAP: "Cap broken",
    Signal.CAP_WARNING: "Near its cap",
    Signal.CAP_UNCHECKED: "Cap cannot be checked",
    Signal.INCOMPLETE: "Run stalled",
    Signal.AUDIT_ERROR: "Audit failed",
    Signal.SERVICE_SILENT: "Service silent",
}
# Escaping differs from service to service, and none escapes a mention. Look-alikes mean nothing to any of them.
_LOOK_ALIKES = str.maketrans("@<>[]*`~|", "\uff20\u2039\u203a\uff3b\uff3d\u2217\u02cb\u223c\u2223")


class Paragraph(NamedTuple):
    text: str
    url: str | None = None


def headline(message: Message) -> str:
    names = dict.fromkeys(filter(None, [message.service, message.environment, message.task]))
    where = _inert(" / ".join(names), 120)
    return f"{'Resolved: ' if message.status is Status.RESOLVED else ''}{_news(message)}: {where}"


def sentence(message: Message, length: int = 600) -> str:
    return _inert(message.summary, length)


def compose(messages: Sequence[Message]) -> tuple[str, list[Paragraph]]:
    """A title and a body, short enough for any chat."""
    if len(messages) == 1:
        return headline(messages[0]), [Paragraph(sentence(messages[0]), messages[0].url)]
    ordered = sorted(messages, key=lambda message: (message.status is Status.RESOLVED, rank(message.severity)))
    firing = Counter(_news(message) for message in ordered if message.status is Status.FIRING)
    totals, body = [], []
    if firing:
        totals.append(count(firing.total(), "alert"))
        body.append(Paragraph(", ".join(f"{news}: {number:,}" for news, number in firing.items())))
    if resolved := len(messages) - firing.total():
        totals.append(f"{resolved:,} resolved")
    body += [Paragraph(f"{headline(message)}. {sentence(message, 160)}", message.url) for message in ordered[:_LISTED]]
    if len(messages) > _LISTED:
        body.append(Paragraph(f"And {len(messages) - _LISTED:,} more.", messages[0].alerts_url))
    return ", ".join(totals), body


def _news(message: Message) -> str:
    topic = topic_of(message.rules[0])
    return _HEADLINES.get(topic) or words(topic)


def _inert(text: str, length: int) -> str:
    """Span text on one line, where it can mention nobody, mark nothing up and link nowhere."""
    return clip(plain(text), length).translate(_LOOK_ALIKES).replace("://", ":\u2215\u2215")
