"""Comparing captured texts, whatever quoting, markup or letter case lies between them."""

import re
from array import array
from collections import defaultdict
from functools import cached_property

_WORD = re.compile(r"[^\W_]+")
_ESCAPE = re.compile(r"\\+(?:u([0-9a-fA-F]{4})|[nrt])")
_PLAIN_SEARCHES = 150  # cost about as much as an index does


def words(text: str) -> list[str]:
    if "\\" in text:  # text that was quoted as JSON or as a Python string, perhaps several times
        text = _ESCAPE.sub(lambda match: chr(int(match[1], 16)) if match[1] else " ", text)
    return _WORD.findall(text.casefold())


def phrase(text: str) -> str:
    """The words of `text`, so that `phrase(a) in phrase(b)` matches whole words in order."""
    return _as_phrase(words(text))


def _as_phrase(said: list[str]) -> str:
    return f" {' '.join(said)} "


class Haystack:
    """A text that is searched once for each of perhaps thousands of workers."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._searches = 0

    def repeats(self, text: str) -> bool:
        """It has `text` letter for letter, or word for word."""
        if not self._is_indexed():
            return text in self._text or phrase(text) in self._phrase
        said = words(text)
        if said and self.has_in_order(said):
            return True
        inner = said[1:-1]  # the first and the last may be joined to their neighbours
        return (not inner or self.has_in_order(inner)) and text in self._text

    def has_in_order(self, said: list[str]) -> bool:
        wanted = _as_phrase(said)
        if not self._is_indexed():
            return wanted in self._phrase
        if not self.vocabulary.issuperset(said):
            return False
        rarest = min(said, key=lambda word: len(self._places[word]))
        lead_in = wanted.index(f" {rarest} ")
        return any(self._phrase.startswith(wanted, at - lead_in) for at in self._places[rarest] if at >= lead_in)

    @cached_property
    def vocabulary(self) -> set[str]:
        return set(self._phrase.split())

    def _is_indexed(self) -> bool:
        self._searches += 1
        return self._searches > _PLAIN_SEARCHES

    @cached_property
    def _phrase(self) -> str:
        return phrase(self._text)

    @cached_property
    def _places(self) -> "dict[str, array[int]]":
        """By word: where in the phrase the space before it is."""
        places: defaultdict[str, array[int]] = defaultdict(lambda: array("L"))
        at = 0
        for word in self._phrase.split():
            places[word].append(at)
            at += len(word) + 1
        return places
