"""Finds the conversation in a span's attributes, by its shape: whatever has a role is a message."""

import json
import re
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

_FLATTENED = re.compile(r"(.+?)\.(\d{1,6})\.(?:message\.)?(.+)")  # llm.input_messages.0.message.role
_TEXT_KEYS = ("content", "text")


@dataclass(frozen=True)
class Message:
    role: str
    text: str


def written(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def split_messages(attributes: dict[str, Any]) -> tuple[dict[str, list[Message]], dict[str, Any]]:
    """The lists of messages by attribute name, and the other attributes."""
    conversations: dict[str, list[Message]] = {}
    others = dict(attributes)
    flattened: dict[tuple[str, int], dict[str, str]] = defaultdict(dict)
    for key, value in attributes.items():
        if messages := _as_messages(value):
            conversations[key] = messages
            del others[key]
        elif match := _FLATTENED.fullmatch(key):
            flattened[match[1], int(match[2])][match[3]] = key
    for (name, _), keys in sorted(flattened.items()):
        if "role" in keys:
            fields = {field: others.pop(key) for field, key in keys.items()}
            conversations.setdefault(name, []).append(_message(fields))
    return conversations, others


def _as_messages(value: Any) -> list[Message]:
    if isinstance(value, str) and value.startswith("["):
        try:
            value = json.loads(value)
        except (ValueError, RecursionError):
            return []
    if isinstance(value, list) and all(isinstance(item, dict) and "role" in item for item in value):
        return [_message(item) for item in value]
    return []


def _message(fields: dict[str, Any]) -> Message:
    lines: list[str] = []
    for name, value in fields.items():
        if name in ("parts", *_TEXT_KEYS):
            lines += map(_part, value if isinstance(value, list) else [value])
        elif name != "role":
            lines.append(f"{name}: {written(value)}")
    return Message(written(fields["role"]), "\n".join(lines))


def _part(part: Any) -> str:
    if isinstance(part, dict) and part.get("type", "text") == "text":
        return written(next((part[key] for key in _TEXT_KEYS if key in part), part))
    return written(part)
