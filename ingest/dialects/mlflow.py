"""MLflow Tracing, whose attribute values are all JSON text."""

from fanout.span import AGENT, CALL, CHECK, OTHER, TOOL, Span
from ingest.dialects.base import Attributes, Dialect, cost, json_object, tokens

_KINDS = {"llm": CALL, "chat_model": CALL, "embedding": CALL, "agent": AGENT, "tool": TOOL, "guardrail": CHECK}


def _unquoted(attributes: Attributes, key: str) -> str:
    return str(attributes.get(key, "")).strip('"')


def _refine(span: Span, attributes: Attributes) -> None:
    kind = _unquoted(attributes, "mlflow.spanType").lower()
    span.model = span.model or _unquoted(attributes, "mlflow.llm.model")
    span.provider = span.provider or _unquoted(attributes, "mlflow.llm.provider")
    if span.kind is OTHER:
        span.kind = _KINDS.get(kind, CALL if span.model and not kind else OTHER)
    span.aside = span.aside or kind == "embedding"
    if span.kind in (AGENT, TOOL):
        span.label = span.label or span.name
    if not span.has_usage and (usage := json_object(attributes.get("mlflow.chat.tokenUsage"))):
        span.tokens_in, span.tokens_out = tokens(usage.get("input_tokens")), tokens(usage.get("output_tokens"))
        span.cache_read = tokens(usage.get("cache_read_input_tokens")) or 0
        span.cache_write = tokens(usage.get("cache_creation_input_tokens")) or 0
    if span.cost is None:
        span.cost = cost(json_object(attributes.get("mlflow.llm.cost")).get("total_cost"))


DIALECT = Dialect(
    "mlflow", signs=("mlflow.",), inputs=("mlflow.spanInputs",), outputs=("mlflow.spanOutputs",), refine=_refine
)
