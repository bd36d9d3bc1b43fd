"""A span's captured prompts and results, parsed only when the audit asks."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import msgspec

from fanout.span import Finish
from ingest.dialects.base import Attributes, finish, parsed

_HIDDEN = ("", "__REDACTED__", "<REDACTED>", "{}", "[]", "null", None)
_TEXT_KEY = re.compile(r"(?:^|\.)(?:content|text)$")
_REFUSAL = re.compile(r'"refusal":\s*"[^"]|"type":\s*"refusal"')
_PROSE = ("text", "output_text", "input_text", "refusal", None)


class Message(NamedTuple):
    role: str
    text: str
    tool_requests: str = ""  # their arguments
    finish: Finish | None = None
    replies: tuple[str, ...] = ()  # of tools


class CapturedText(msgspec.Struct, gc=False):
    attributes: Attributes
    inputs: tuple[str, ...]  # the best first, as `Dialect.inputs` has them
    outputs: tuple[str, ...]

    def received(self) -> str:
        texts = [_as_text(value) for key, value in self.attributes.items() if key.startswith(self.inputs)]
        if any(_is_cut_short(self.attributes.get(key)) for key in self.inputs):
            return ""  # what it lacks proves nothing
        return "\n".join(text for text in texts if text not in _HIDDEN)

    def task(self) -> str:
        messages = self._messages(tuple(key for key in self.inputs if not key.endswith("instructions")))
        return next((m.text for m in reversed(messages) if m.role in ("user", "human", "") and m.text), "")

    def tool_replies(self) -> list[str]:
        return [
            reply
            for m in self._messages(self.inputs)
            for reply in ([m.text] if m.role == "tool" and m.text else m.replies)
        ]

    def result(self) -> str:
        messages = self._messages(self.outputs)
        return messages[-1].text or messages[-1].tool_requests if messages else ""

    def finish(self) -> Finish | None:
        messages = self._messages(self.outputs)
        if messages and messages[-1].finish is Finish.REFUSED:
            return Finish.REFUSED
        raw = (text for key in self.outputs if type(text := self.attributes.get(key)) is str)
        if any(_is_provider_reply(text) and _REFUSAL.search(text) for text in raw):
            return Finish.REFUSED
        if messages and messages[-1].tool_requests:
            return Finish.TOOL
        return messages[-1].finish if messages else None

    def _messages(self, keys: tuple[str, ...]) -> list[Message]:
        for key in keys:
            found = _flattened(self.attributes, key) if key.endswith(".") else _structured(self.attributes[key])
            if found := [m for m in found if m.text not in _HIDDEN or m.tool_requests or m.finish or m.replies]:
                return [m._replace(text="") if m.text in _HIDDEN else m for m in found]
        return []


def _is_cut_short(value: object) -> bool:
    """By a limit on the length of attributes, which leaves JSON unclosed."""
    if type(value) is list:
        return any(_is_cut_short(message.get("content")) for message in value if type(message) is dict)
    return type(value) is str and value.startswith(("[{", '{"')) and not value.rstrip().endswith(("]", "}"))


def _is_provider_reply(text: str) -> bool:
    """A model's own JSON answer may have a field called `refusal` too."""
    return any(key in text for key in ('"role"', '"generations"'))


def _as_text(value: object) -> str:
    return value if type(value) is str else msgspec.json.encode(value).decode()


def _flattened(attributes: Attributes, prefix: str) -> list[Message]:
    """`PREFIX.0.message.content`, `PREFIX.0.tool_calls.1.arguments` and the like."""
    by_index: dict[int, Attributes] = {}
    for key, value in attributes.items():
        index, _, rest = key.removeprefix(prefix).partition(".")
        if key.startswith(prefix) and index.isdecimal() and len(index) < 9:
            by_index.setdefault(int(index), {})[rest.removeprefix("message.")] = value
    return [
        Message(
            str(fields.get("role", "")).lower(),
            "\n".join({_as_text(v): 0 for k, v in fields.items() if _TEXT_KEY.search(k) and v not in _HIDDEN}),
            "\n".join(_as_text(v) for k, v in fields.items() if k.endswith("arguments")),
            Finish.REFUSED if fields.get("refusal") else finish(fields.get("finish_reason")),
        )
        for _, fields in sorted(by_index.items())
    ]


def _structured(value: object) -> list[Message]:
    """A list of messages, or else any value as one text."""
    found = parsed(value)
    if type(found) is dict and "inputs" in found and "metadata" in found:
        return [Message("", _as_text(found["inputs"]))]  # the rest differs from one invocation to the next
    if type(found) is dict and "input_str" in found:
        return [Message("", _as_text(found["input_str"]))]
    if type(found) is dict and type(found.get("contents")) is list:
        found = found["contents"]
    if type(found) is dict and ("role" in found or "finish_reason" in found):
        found = [found]
    if type(found) is list and found and all(type(m) is dict and m.keys() & {"role", "finish_reason"} for m in found):
        return [_message(message) for message in found]
    return [] if value in _HIDDEN else [Message("", _as_text(value))]


def _message(message: Attributes) -> Message:
    parts = list(_parts(message))
    texts = [
        part.get("content") or part.get("text") or part.get("refusal") for part in parts if part.get("type") in _PROSE
    ]
    requests = [part for part in parts if part.get("type") in ("tool_call", "tool-call", "tool_use")]
    requests += [request for part in parts if type(request := part.get("function_call")) is dict]
    refused = message.get("refusal") or any(part.get("type") == "refusal" for part in parts)
    return Message(
        str(message.get("role", "")).lower(),
        "\n".join(_as_text(text) for text in texts if text),
        "\n".join(_as_text(part.get("arguments") or part.get("input") or part.get("args") or {}) for part in requests),
        Finish.REFUSED if refused else finish(message.get("finish_reason")),
        tuple(_as_text(p.get("response") or p.get("result")) for p in parts if p.get("type") == "tool_call_response"),
    )


def _parts(message: Attributes) -> Iterator[Attributes]:
    body: Any = message.get("parts") or message.get("content") or parsed(message.get("message"))
    if type(body) is dict and "parts" in body:
        body = body["parts"]
    for part in body if type(body) is list else [body]:
        if part:
            yield part if type(part) is dict else {"text": part}
