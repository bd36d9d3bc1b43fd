"""JSON as senders write it, made fit for a strict parser."""

import re

_LONE_SURROGATE = re.compile(
    rb"""\\u[dD] (?: [89abAB][0-9a-fA-F]{2} (?! \\u[dD][c-fC-F] )             # a first half with no second
                   | (?<! \\u[dD][89abAB].. \\u[dD] ) [c-fC-F][0-9a-fA-F]{2}  # a second half with no first
                 )""",
    re.VERBOSE,
)
_ANY_SURROGATE = re.compile(rb"\\u[dD]")
_NEVER_IN_UTF8 = b"\xff"


def mend(text: bytes) -> bytes:
    """Invalid UTF-8 and lone surrogates, which a string cut short leaves behind, become U+FFFD."""
    if not text.isascii():
        text = text.decode(errors="replace").encode()
    if _ANY_SURROGATE.search(text):
        escapes_only = text.replace(b"\\\\", _NEVER_IN_UTF8)  # an escaped backslash starts no escape
        text = _LONE_SURROGATE.sub(rb"\\ufffd", escapes_only).replace(_NEVER_IN_UTF8, b"\\\\")
    return text
