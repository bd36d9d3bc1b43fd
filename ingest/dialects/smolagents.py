"""smolagents under OpenInference. A failed worker's span is never exported, but the lead's error names it."""

import re

from fanout.span import AGENT, Span
from ingest.dialects.base import Attributes, Dialect

_TEAM_MEMBER = re.compile(r"team member '([^']+)'")


def _refine(span: Span, attributes: Attributes) -> None:
    if span.kind is AGENT:
        span.label = span.name.removesuffix(".run")
    elif span.error and (named := _TEAM_MEMBER.search(span.error)):
        span.worker_name = named[1]


DIALECT = Dialect("smolagents", scopes=("openinference.instrumentation.smolagents",), refine=_refine)
