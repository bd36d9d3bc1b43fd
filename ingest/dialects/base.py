"""What a dialect declares, and readers for the values that dialects share."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

import msgspec

from fanout import tags
from fanout.span import Finish, Kind, Span

Attributes = dict[str, Any]
Reader = Callable[[Any], object]

_MOST_TOKENS = 10**12


@dataclass(frozen=True)
class Dialect:
    name: str
    # It is applied to spans that have an attribute, or a scope, whose name starts with one of these.
    signs: tuple[str, ...] = ()
    scopes: tuple[str, ...] = ()
    # Field of `Span`: its attributes. They are aliases: the first that is present counts, and none are added.
    fields: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    terms: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # of a call's price, with aliases likewise
    kinds: Mapping[str, Mapping[str, Kind]] = field(default_factory=dict)  # attribute: {lower-case value: kind}
    # Where content is. A name that ends in a dot is the prefix of flattened messages.
    inputs: tuple[str, ...] = ()
    outputs: tuple[str, ...] = ()
    refine: Callable[[Span, Attributes], None] | None = None  # for what no table can say


def tokens(value: object) -> int | None:
    if type(value) is not int:
        try:
            value = tags.count(value)
        except ValueError:
            return None
    return value if 0 <= value <= _MOST_TOKENS else None


def cost(value: object) -> Decimal | None:
    try:
        return tags.number(value)
    except ValueError:
        return None


def name(value: object) -> str | None:
    return value or None if type(value) is str else None


def json_object(value: object) -> Attributes:
    """An object that was sent as such, or as JSON text. Empty where it is neither."""
    found = parsed(value)
    return found if type(found) is dict else {}


def parsed(value: object) -> Any:
    """The structure that `value` holds as JSON text; else `value` itself."""
    if type(value) is str and value.startswith(("[", "{")):
        try:
            return msgspec.json.decode(value)
        except (msgspec.DecodeError, RecursionError):
            pass
    return value


_FINISHES = {
    word: meaning
    for meaning, words in {
        Finish.REFUSED: "content_filter refusal guardrail_intervened content_filtered safety recitation blocklist "
        "prohibited_content spii image_safety",
        Finish.ERROR: "error",
        Finish.TOOL: "tool_call tool_calls tool_use function_call",
        Finish.STOP: "stop end_turn stop_sequence completed",
    }.items()
    for word in words.split()
}


def finish(value: object) -> Finish | None:
    """Of several choices, a call was refused or failed only if all were."""
    if type(value) is str:
        if (known := _FINISHES.get(value)) is not None:
            return known
        value = parsed(value)
    if type(value) is list:
        found = [finish(item) for item in value if type(item) is str]
        if len(found) == 1:
            return found[0]
        return next((f for f in found if f not in (Finish.REFUSED, Finish.ERROR)), found[0] if found else None)
    if type(value) is not str:
        return None
    word = value.strip("[]'\" ").lower().rpartition(".")[2].replace("-", "_")  # FinishReason.SAFETY, content-filter
    return None if word in ("", "none", "null", "unknown") else _FINISHES.get(word, Finish.OTHER)


READERS: Mapping[str, Reader] = {
    **dict.fromkeys(["tokens_in", "tokens_out", "tokens_total", "cache_read", "cache_write", "reasoning"], tokens),
    **dict.fromkeys(["provider", "model", "response_id", "session"], name),
    "cost": cost,
    "finish": finish,
}
