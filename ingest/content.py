"""Remove what models and tools were given and gave back. Usage, status, names and `fanout.*` tags stay."""

import re
from functools import lru_cache
from typing import TypeVar

import msgspec
import polars as pl

from ingest.fields import dumps

# An attribute is content if its key is one of these, or continues one after a dot.
_CONTENT_PREFIXES = {
    "gen_ai.": "input.messages output.messages system_instructions prompt completion content choice event.content "
    "tool.call.arguments tool.call.result tool.arguments tool.input tool.output tool.definitions task.input "
    "task.output retrieval.documents retrieval.query.text request.messages request.input response.text "
    "response.tool_calls user.message agent.instructions evaluation.explanation",
    "llm.": "input_messages output_messages prompts completions choices prompt_template function_call tools "
    "invocation_parameters request.functions",
    "ai.": "prompt response.text response.object response.toolCalls response.reasoning response.files result.text "
    "result.object result.toolCalls toolCall.args toolCall.input toolCall.result toolCall.output value values "
    "embedding embeddings documents",
    "gcp.vertex.agent.": "llm_request llm_response tool_call_args tool_response data",
    "pydantic_ai.": "all_messages instructions",
    "traceloop.": "entity.input entity.output prompt.template prompt.template_variables",
    "langfuse.": "observation.input observation.output trace.input trace.output",
    "mlflow.": "spanInputs spanOutputs chat.messages chat.tools",
    "braintrust.": "input output input_json output_json",
    "": "input.value output.value input.images output.images retrieval.documents reranker.query "
    "reranker.input_documents reranker.output_documents embedding.embeddings tool.parameters smolagents.task "
    "mcp.request.argument mcp.response.value response.model_output message.content message.tool_calls",
}
# Or if its whole key is one of these.
_CONTENT_KEYS = frozenset(
    """input output prompt completion content message messages body response arguments result tool_calls events
    all_messages_events final_result model_request_parameters request_data response_data tool_arguments tool_response
    tool_input tool_output tool_result tool_parameters full_command bash_command diff user_prompt new_context
    system_prompt system_prompt_preview user_system_prompt system_reminders crew_inputs crew_tasks crew_agents
    crew_tasks_output task_description task_expected_output task_output formatted_description
    formatted_expected_output""".split()  # noqa: SIM905
)
_PREFIXED = re.compile(
    "(?:{})(?:\\.|$)".format(
        "|".join(re.escape(group + name) for group, names in _CONTENT_PREFIXES.items() for name in names.split())
    )
)
_PARAMETERS = "llm.invocation_parameters"

_Shape = TypeVar("_Shape")
_Attributes = dict[str, msgspec.Raw]
_parse_attributes = msgspec.json.Decoder(_Attributes).decode
_parse_events = msgspec.json.Decoder(list[_Attributes]).decode


class _Message(msgspec.Struct):
    finish_reason: str | None = None


class _Parameters(msgspec.Struct):
    model: str


def drop_content(spans: pl.DataFrame) -> pl.DataFrame:
    attributes = [dumps(_without_content(text)) for text in spans["attributes"].to_list()]
    events = [text and _events_without_content(text) for text in spans["events"].to_list()]
    return spans.with_columns(
        attributes=pl.Series(attributes, dtype=pl.String), events=pl.Series(events, dtype=pl.String)
    )


@lru_cache(maxsize=4096)
def _is_content(key: str) -> bool:
    return key in _CONTENT_KEYS or (bool(_PREFIXED.match(key)) and not key.endswith(".finish_reason"))


def _without_content(text: str | msgspec.Raw) -> dict[str, object]:
    attributes = _parse_attributes(text)
    kept: dict[str, object] = {key: value for key, value in attributes.items() if not _is_content(key)}
    # A refusal, or the model that prices a call, may show nowhere but inside the content.
    messages = _read(attributes.get("gen_ai.output.messages"), list[_Message]) or []
    if reasons := [message.finish_reason for message in messages if message.finish_reason]:
        kept.setdefault("gen_ai.response.finish_reasons", reasons)
    if parameters := _read(attributes.get(_PARAMETERS), _Parameters):
        kept[_PARAMETERS] = dumps(parameters)
    return kept


def _events_without_content(text: str) -> str:
    return dumps([event | {"attributes": _without_content(event["attributes"])} for event in _parse_events(text)])


def _read(value: msgspec.Raw | None, shape: type[_Shape]) -> _Shape | None:
    """A structured attribute, which may also have been sent as JSON text."""
    if value is None:
        return None
    try:
        text = msgspec.json.decode(value, type=str) if bytes(value).startswith(b'"') else value
        return msgspec.json.decode(text, type=shape)
    except (msgspec.DecodeError, RecursionError):
        return None
