"""CrewAI under OpenInference. A coworker has no span: it is the calls under the tool that delegates to it."""

from fanout.span import TOOL, Span
from ingest.dialects.base import Attributes, Dialect, json_object, name


def _refine(span: Span, attributes: Attributes) -> None:
    if span.kind is TOOL and (span.label or "").lower().endswith("coworker"):
        span.dispatches = True
        span.worker_name = name(json_object(attributes.get("input.value")).get("coworker"))


DIALECT = Dialect("crewai", scopes=("openinference.instrumentation.crewai",), refine=_refine)
