import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ingest import protobuf
from ingest.scrub import scrub
from ingest.settings import IngestSettings
from tests.ingest.samples import as_protobuf, pairs, request, span

SECRET = "Zq8" * 8


def scrubbed(*spans, service="shop", **options):
    return scrub(protobuf.decode([as_protobuf(request(*spans, service=service))]).spans, IngestSettings(**options))


def kept(attributes, **options):
    return json.loads(scrubbed(span(1, attributes), **options)["attributes"].item())


@pytest.mark.parametrize(
    "key",
    [
        "http.request.header.authorization",
        "http.request.header.x_api_key",
        "http.request.header.x-goog-api-key",
        "http.request.header.x-vault-token",
        "http.response.header.set-cookie",
        "rpc.grpc.request.metadata.authorization",
        "ai.request.headers.Authorization",
        "OPENAI_API_KEY",
        "db.password",
    ],
)
def test_a_value_is_masked_by_its_key(key):
    assert kept({key: 'a "b', "nested": {key: ["c", "d"]}}) == {key: "[masked]", "nested": {key: ["[masked]"]}}


@pytest.mark.parametrize(
    "text",
    [
        *(
            f"line\n{prefix}{SECRET}"
            for prefix in ("sk-", "sk-ant-api03-", "sk-proj-", "ghp_", "AIza", "xoxb-1", "npm_")
        ),
        f"Bearer {SECRET}",
        f"eyJhbGciOiJIUzI1.eyJzdWIiOiIxMjM0.{SECRET}",
        f"-----BEGIN RSA PRIVATE KEY-----\nAAAA\n{SECRET}\n-----END RSA PRIVATE KEY-----",
        f"postgres://app:{SECRET}@db/shop",
        f"https://example.com/v1?key={SECRET}&alt=sse",
        f"curl -H 'Authorization: Basic {SECRET}'",
        f"Cookie: theme=dark; session={SECRET}",
        f"x-api-key: {SECRET}",
        f"AWS_SECRET_ACCESS_KEY={SECRET}",
        str({"x-api-key": SECRET}),
        json.dumps({"body": json.dumps({"apiKey": SECRET})}),
    ],
)
def test_a_secret_is_masked_wherever_it_is(text):
    attributes = pairs({"text": text})
    item = span(1, {"text": text}, name=text, status={"message": text}, events=[{"attributes": attributes}])
    item.links.add(attributes=attributes)
    spans = scrubbed(item, service=text)
    assert SECRET not in str(spans.rows())
    assert json.loads(spans["attributes"].item())["text"] == spans["name"].item()
    assert SECRET in kept({"text": text}, mask_credentials=False)["text"]


def test_what_only_resembles_a_secret_is_left():
    attributes = {
        "gen_ai.usage.input_tokens": 5,
        "gen_ai.usage.total_tokens": "12",
        "fanout.worker.id": "task-0123456789abcdef0123456789",
        "fanout.contract.id": "sk-translation-of-the-billing-pages",
        "http.response.header.x-ratelimit-remaining-tokens": ["900"],
        "prompt": "Reset the password: ask the bearer of the ticket. Enter password: ",
        "url.full": "https://example.com:8443/a@b?monkey=12345678",
    }
    assert kept(attributes) == attributes


pieces = [
    "password",
    "api_key",
    "cookie",
    '"',
    "'",
    "\\",
    ":",
    "=",
    " ",
    "\n",
    "[",
    "n",
    "pm_",
    "sk-",
    "://",
    "@",
    SECRET,
]


@given(st.lists(st.lists(st.sampled_from(pieces), max_size=9).map("".join), min_size=40, max_size=40))
@settings(max_examples=20, deadline=None, derandomize=True)
def test_masking_keeps_the_json_and_its_neighbours(texts):
    spans = scrubbed(*(span(1, {"a": text, "b": "untouched", "c": [text, text]}) for text in texts))
    for attributes in map(json.loads, spans["attributes"]):
        assert attributes == {"a": attributes["a"], "b": "untouched", "c": [attributes["a"]] * 2}


def test_a_masked_result_is_still_found_in_the_prompt_that_quotes_it():
    result = f'Found\nsk-{SECRET} and {{"password": "{SECRET}"}}'
    attributes = kept({"result": result, "prompt": json.dumps([{"content": result}])})
    assert json.loads(attributes["prompt"]) == [{"content": attributes["result"]}]


def test_content_is_dropped_and_structure_is_kept():
    content = [
        "gen_ai.input.messages",
        "gen_ai.system_instructions",
        "gen_ai.tool.call.result",
        "gen_ai.prompt.0.content",
        "llm.output_messages.0.message.tool_calls.0.tool_call.function.arguments",
        "input.value",
        "ai.prompt.messages",
        "ai.toolCall.args",
        "traceloop.entity.output",
        "gcp.vertex.agent.llm_request",
        "pydantic_ai.all_messages",
        "final_result",
    ]
    structure = {
        "gen_ai.usage.prompt_tokens": 5,
        "llm.token_count.prompt": 5,
        "input_tokens": 5,
        "gen_ai.completion.0.finish_reason": "stop",
        "ai.toolCall.name": "lookup",
        "fanout.contract.objective": "Audit billing",
    }
    attributes = {key: [{"text": "private"}] for key in content} | structure
    events = [{"name": "gen_ai.user.message", "attributes": pairs({"content": "private", "role": "user"})}]
    spans = scrubbed(span(1, attributes, events=events), keep_content=False)
    assert json.loads(spans["attributes"].item()) == structure
    assert json.loads(spans["events"].item())[0]["attributes"] == {"role": "user"}


@pytest.mark.parametrize("as_sent", [json.dumps, list])
def test_a_refusal_outlives_its_message(as_sent):
    messages = as_sent([{"parts": [{"content": "private"}], "finish_reason": "content_filter"}])
    attributes = kept({"gen_ai.output.messages": messages}, keep_content=False)
    assert attributes == {"gen_ai.response.finish_reasons": ["content_filter"]}


def test_the_model_outlives_its_parameters():
    parameters = json.dumps({"model": "gpt-4.1", "instructions": "private"})
    attributes = kept({"llm.invocation_parameters": parameters}, keep_content=False)
    assert attributes == {"llm.invocation_parameters": '{"model":"gpt-4.1"}'}
