"""`[mapping]`: a team's own attribute names and values, read as `fanout.*` tags."""

import difflib
from typing import Any

from pydantic import BaseModel, ConfigDict, field_validator

from fanout.tags import PREFIX, TAG_NAMES, read_tags


def _tag(written: str) -> str:
    name = PREFIX + written.strip().removeprefix(PREFIX)
    if name not in TAG_NAMES:
        close = difflib.get_close_matches(name, TAG_NAMES, 1)
        raise ValueError(f"{written!r} is not a fanout tag" + (f"; did you mean {close[0]!r}?" if close else ""))
    return name


def _spelling(value: object) -> str:
    return str(value).strip().casefold()


class TagMapping(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    attributes: dict[str, str] = {}  # own name: tag
    values: dict[str, dict[str, str | bool | int | float]] = {}  # tag: {own value: the tag's value}

    @field_validator("attributes")
    @classmethod
    def _check_attributes(cls, attributes: dict[str, str]) -> dict[str, str]:
        return {own: _tag(tag) for own, tag in attributes.items()}

    @field_validator("values")
    @classmethod
    def _check_values(cls, values: dict[str, dict[str, Any]]) -> dict[str, dict[str, Any]]:
        for tag, meanings in values.items():
            for meaning in meanings.values():
                for name, expected in read_tags({_tag(tag): meaning}, [_tag(tag)]).get("unreadable", ()):
                    raise ValueError(f"{meaning!r} is no value of {name}: write {expected}")
        return {_tag(tag): {_spelling(own): to for own, to in meanings.items()} for tag, meanings in values.items()}

    def renames(self, keys: tuple[str, ...]) -> dict[str, str]:
        """For attributes with these keys, the own name to read for each tag. A real tag wins over a mapped one."""
        return {tag: own for own, tag in reversed(self.attributes.items()) if own in keys and tag not in keys}

    def apply(self, attributes: dict[str, Any], renames: dict[str, str]) -> None:
        for tag, own in renames.items():
            attributes[tag] = attributes[own]
        for tag, meanings in self.values.items():
            if tag in attributes:
                attributes[tag] = meanings.get(_spelling(attributes[tag]), attributes[tag])
