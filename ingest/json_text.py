"""JSON as senders write it, made fit for a strict parser."""

import re

# Backslashes are taken in pairs from the start of their run, so that `\\ud83d` (escaped backslash, then text) is left.
_SURROGATE = re.compile(rb"\\(?:\\|u[dD][89abAB]..\\u[dD][c-fC-F]..|(u[dD][89a-fA-F][0-9a-fA-F]{2}))")
_ANY_SURROGATE = re.compile(rb"\\u[dD][89a-fA-F]")


def mend(text: bytes) -> bytes:
    """Invalid UTF-8 and lone surrogates, which a string cut short leaves behind, become U+FFFD."""
    if not text.isascii():
        text = text.decode("utf-8-sig", errors="replace").encode()
    if _ANY_SURROGATE.search(text):
        text = _SURROGATE.sub(lambda match: rb"\ufffd" if match[1] else match[0], text)
    return text
