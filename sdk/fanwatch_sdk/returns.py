"""Reading a worker's return, whatever its type."""

import dataclasses
import json
from collections.abc import Collection, Mapping
from typing import Any


def field_of(result: object, name: str) -> Any:
    """A mapping's entry or an object's attribute, else None. A method, such as `str.title`, is no field."""
    if isinstance(result, Mapping):
        return result.get(name)
    value = getattr(result, name, None)
    return None if callable(value) else value


def size_of(result: object) -> int:
    """Bytes as compact UTF-8 JSON."""
    text = json.dumps(result, default=_plain, ensure_ascii=False, separators=(",", ":"))
    return len(text.encode(errors="replace"))


def _plain(value: Any) -> object:
    if hasattr(value, "model_dump"):
        return value.model_dump()
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, bytes | bytearray):
        return "." * len(value)
    if isinstance(value, Collection):
        return list(value)
    public = {name: item for name, item in getattr(value, "__dict__", {}).items() if not name.startswith("_")}
    return public or str(value)
