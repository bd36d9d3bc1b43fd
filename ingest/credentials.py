"""Mask credentials, in the JSON text itself.

No pattern takes in an unescaped quote or part of an escape, so the JSON stays valid. Each reads the same at any depth
of escaping, so a result that is quoted in a later prompt is still found there.
"""

import polars as pl

MASK = "[masked]"

# A prefix, which is kept so that a reader can tell what leaked, and the secret that follows it.
_SHAPES = {
    "sk-(?:proj|ant|or|svcacct|admin|lf|live|test)-": r"[\w-]{16,}",
    "sk-|[sr]k_live_|[sr]k_test_|whsec_|gh[pousr]_|hf_|gsk_|xai-|pplx-|r8_|npm_": "[A-Za-z0-9]{20,}",
    "github_pat_|glpat-|lsv2_|pylf_|tvly-|nvapi-|pypi-AgE|AIza|GOCSPX-": r"[\w-]{20,}",
    "xox[abeprs]-|xapp-": r"[0-9][\w-]{9,}",
    r"ya29\.": r"[\w.-]{20,}",
    "AKIA|ASIA": r"[A-Z0-9]{16}\b",
    "eyJ": r"[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]*",
    "Bearer |bearer ": r"[\w.~+/-]{16,}=*",
    r"hooks\.slack\.com/services/": r"[\w/]{20,}",
    "BEGIN [A-Z ]*PRIVATE KEY-----": r"(?:[A-Za-z0-9+/=\s]|\\+[nr])+",
}
_SECRET_NAME = (
    "(?i:authorization|cookie|pass(?:word|wd|phrase)|secret|(?:api|secret|access|private|subscription|account)[-_.]?key"
    "|(?:access|refresh|auth|id|session|security|bearer|private|api|csrf|xsrf|secret)[-_.]?token)"
)
_SECRET_HEADER = r"(?i:(?:headers?|metadata)\.[\w.-]*(?:[._-]token|auth|jwt|signature)|headers?\.[\w.-]*(?:token|key))"
_WORD_START = r"(?:\b|_|\\[nrtbf]|\\u[0-9a-fA-F]{4})"
_STRING = r'"(?:[^"\\]|\\.)*"'

# Rules are (pattern, replacement). `(?-u)` is not an option on text, so word classes are narrowed to ASCII by hand.
Rules = list[tuple[str, str]]


def _ascii(rules: Rules) -> Rules:
    return [(pattern.replace(r"\w", "A-Za-z0-9_").replace(r"\b", r"(?-u:\b)"), to) for pattern, to in rules]


def _text_rules(double_quote: str) -> Rules:
    quote = rf"(?:{double_quote}|\\*')"
    secrets = [
        *((f"{_WORD_START}(?:{prefix})", secret) for prefix, secret in _SHAPES.items()),
        (rf"{_SECRET_NAME}{quote}? *[:=] *\[?{quote}", r"""[^"'\\\n]+"""),
        (r"(?i:authorization: *[a-z]+ |cookie: *[\w.-]+=)", r"""[^"'\\\n]{8,}"""),
        (rf"{_SECRET_NAME}=|(?i:[?&](?:key|token|sig|(?:x-amz-|x-goog-)?signature)=)", r"""[^"'\\\s&,;]{6,}"""),
        ("(?i:api-key|-token): *", r"[\w.~+/=-]{8,}"),
    ]
    rules = [(f"({before}){secret}", "${1}" + MASK) for before, secret in secrets]
    return [*rules, (r"""(://[\w.%+-]*:)[^"'\\\s/@]+@""", "${1}" + MASK + "@")]


_KEY = f'((?:{_SECRET_NAME}|{_SECRET_HEADER})":)'
_PLAIN_RULES = _ascii(_text_rules(r'\\*"'))
_JSON_RULES = _ascii(
    [
        (_KEY + _STRING, f'${{1}}"{MASK}"'),
        (rf"{_KEY}\[{_STRING}(?:,{_STRING})*\]", f'${{1}}["{MASK}"]'),
        *_text_rules(r'(?:\\\\)*\\"'),
    ]
)
_COLUMNS = {
    ("attributes", "events", "links", "resource", "scope", "extra"): _JSON_RULES,
    ("name", "status_message"): _PLAIN_RULES,
}


def _any_of(rules: Rules) -> str:
    return "|".join(pattern for pattern, _ in rules)


def mask_credentials(spans: pl.DataFrame) -> pl.DataFrame:
    for names, rules in _COLUMNS.items():
        # One search for all of them, as starting one costs more than a small request's text does.
        texts = pl.concat([spans[name].unique() for name in names], rechunk=True)
        if texts.str.contains(_any_of(rules)).any():
            spans = spans.with_columns(_masked(spans[name], rules) for name in names)
    return spans


def _masked(column: pl.Series, rules: Rules) -> pl.Series:
    rows = column.str.contains(_any_of(rules)).arg_true()
    if rows.is_empty():
        return column
    texts = column[rows]
    for pattern, replacement in rules:
        texts = texts.str.replace_all(pattern, replacement)
    return column.clone().scatter(rows, texts)
