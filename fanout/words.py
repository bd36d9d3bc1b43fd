"""Comparing captured texts, whatever quoting, markup or letter case lies between them."""

import re

_WORD = re.compile(r"[^\W_]+")
_ESCAPE = re.compile(r"\\+(?:u([0-9a-fA-F]{4})|[nrt])")


def words(text: str) -> list[str]:
    if "\\" in text:  # text that was quoted as JSON or as a Python string, perhaps several times
        text = _ESCAPE.sub(lambda match: chr(int(match[1], 16)) if match[1] else " ", text)
    return _WORD.findall(text.casefold())


def phrase(text: str) -> str:
    """The words of `text`, so that `phrase(a) in phrase(b)` matches whole words in order."""
    return f" {' '.join(words(text))} "
