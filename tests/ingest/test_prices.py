import json
import logging
import random
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pytest
from genai_prices import Usage, calc_price
from genai_prices.data_snapshot import get_snapshot
from genai_prices.types import ModelPrice
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from ingest.prices import Prices, PriceSettings
from ingest.prices.feed import BadPriceTableError, save_table
from ingest.prices.table import tariff_of

NOON = datetime(2026, 12, 1, 12, tzinfo=UTC)
HALF_A_STEP = Decimal("0.5e-12")
ENTRIES = [(provider, model) for provider in get_snapshot().providers for model in provider.models]
CONDITIONAL = [entry for entry in ENTRIES if not isinstance(entry[1].prices, ModelPrice)]
COUNTS = ["input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens"]
PARTS = {
    "input_audio_tokens": 900,
    "output_audio_tokens": 700,
    "input_image_tokens": 600,
    "output_image_tokens": 500,
    "cache_write_1h_tokens": 400,
}


def nanoseconds(moment):
    return int(moment.timestamp()) * 10**9


def price(prices, provider, model, tokens_in=1000, tokens_out=100, cache_read=0, cache_write=0):
    return prices.price(provider, model, nanoseconds(NOON), tokens_in, tokens_out, cache_read, cache_write)


@pytest.fixture(scope="module")
def prices(tmp_path_factory):
    return Prices(PriceSettings(table=tmp_path_factory.mktemp("prices") / "absent.json"))


@pytest.fixture
def own(tmp_path):
    return lambda models: Prices(PriceSettings(models=models, table=tmp_path / "prices.json"))


@pytest.mark.parametrize(
    ("provider", "model", "usage", "dollars"),
    [
        ("openai", "gpt-4.1", (1000, 100), "0.0028"),
        ("openai", "gpt-4.1", (10000, 500, 8000), "0.012"),
        ("anthropic", "claude-sonnet-4-5", (10000, 100, 8000, 1000), "0.01065"),
        ("anthropic", "claude-sonnet-4-5", (1000, 100, 8000, 1000), "0.01065"),  # cache left out of the input
        ("anthropic", "claude-sonnet-4-5", (200_000, 0), "0.6"),
        ("anthropic", "claude-sonnet-4-5", (200_001, 0), "1.200006"),
        ("gcp.gemini", "gemini-2.5-flash", (1000, 1000), "0.0028"),
        ("aws.bedrock", "us.anthropic.claude-sonnet-4-20250514-v1:0", (1000, 100), "0.0045"),
        ("perplexity", "sonar", (1000, 100), "0.0131"),
        ("", "jev-1.14", (1_000_000, 5), "0.042"),
    ],
)
def test_known_figures(prices, provider, model, usage, dollars):
    assert price(prices, provider, model, *usage) == Decimal(dollars)


BEDROCK_SONNET = "us.anthropic.claude-sonnet-4-5-20250929-v1:0"
SPELLINGS = {
    ("openai", "gpt-4o"): [
        *((provider, "gpt-4o") for provider in ("", "OpenAI", "openai.chat", "openai.responses", "langchain")),
        *((provider, "gpt-4o-2024-08-06") for provider in ("az.ai.openai", "azure.ai.openai", "azure")),
        *(("", model) for model in ("openai/gpt-4o", "openai:gpt-4o", "azure/gpt-4o", " GPT-4o", "gpt-4o-20240806")),
        ("gcp.vertex.agent", "openai/gpt-4o"),
        ("litellm", "litellm_proxy/openai/gpt-4o"),
    ],
    ("openai", "gpt-4o-2024-05-13"): [("openai", "gpt-4o-2024-05-13"), ("", "gpt-4o-20240513")],
    ("openai", "o4-mini-deep-research"): [("azure.ai.openai", "o4-mini-deep-research")],
    ("openai", "text-embedding-3-small"): [("", "text-embedding-3-small")],
    ("anthropic", "claude-sonnet-4-5"): [
        ("anthropic.messages", "claude-sonnet-4-5-20250929"),
        ("anthropic", "claude-sonnet-4-5[1m]"),
        ("openai", "claude-sonnet-4-5"),
        ("openai", "anthropic/claude-sonnet-4.5"),
        ("langchain", "anthropic:claude-sonnet-4-5"),
    ],
    ("google", "claude-haiku-4-5"): [
        ("vertex_ai", "claude-haiku-4-5@20251001"),
        ("", "vertex_ai/claude-haiku-4-5@20251001"),
        ("gcp.vertex_ai", "projects/p/locations/global/publishers/anthropic/models/claude-haiku-4-5@20251001"),
    ],
    ("google", "gemini-2.5-pro"): [
        ("gcp.gemini", "models/gemini-2.5-pro"),
        ("gcp.vertex.agent", "gemini-2.5-pro-preview-05-06"),
        ("google.generative-ai", "gemini-2.5-pro"),
        ("", "gemini/gemini-2.5-pro"),
        ("", "google-gla:gemini-2.5-pro"),
        ("openai", "google/gemini-2.5-pro"),
    ],
    ("aws", BEDROCK_SONNET): [
        ("aws.bedrock", BEDROCK_SONNET),
        ("anthropic", BEDROCK_SONNET),
        ("amazon-bedrock", f"arn:aws:bedrock:us-east-1:123456789012:inference-profile/{BEDROCK_SONNET}"),
        ("", f"bedrock/converse/{BEDROCK_SONNET}"),
    ],
    ("aws", BEDROCK_SONNET.replace("us.", "global.")): [("", BEDROCK_SONNET.replace("us.", "global."))],
    ("aws", "amazon.nova-pro-v1:0"): [("aws.bedrock", "eu.amazon.nova-pro-v1:0")],
    ("groq", "openai/gpt-oss-120b"): [("groq.chat", "openai/gpt-oss-120b"), ("", "groq/openai/gpt-oss-120b")],
    ("openrouter", "deepseek/deepseek-chat"): [("", "openrouter/deepseek/deepseek-chat")],
    ("x-ai", "grok-4"): [("x_ai", "grok-4"), ("xai.chat", "grok-4-0709")],
    ("mistral", "mistral-large-latest"): [("mistral_ai", "mistral-large-latest")],
}


@pytest.mark.parametrize(("meant", "sent"), [(meant, sent) for meant, ways in SPELLINGS.items() for sent in ways])
def test_spellings_reach_the_right_price(prices, meant, sent):
    usage = Usage(input_tokens=1000, output_tokens=100)
    expected = calc_price(usage, meant[1], provider_id=meant[0], genai_request_timestamp=NOON).total_price
    assert abs(price(prices, *sent) - expected) <= HALF_A_STEP


@pytest.mark.parametrize(
    ("provider", "model"),
    [
        ("openai", ""),
        ("", "house-7b"),
        ("openai", "gpt-4o-super"),
        ("openai", "gpt-5-nano-max"),
        ("openai", "ft:gpt-4o-mini-2024-07-18:acme::abc123"),
        ("openai", "omni-moderation-latest"),  # listed without a price
        ("openai", "whisper-1"),  # priced by the hour
        ("azure.ai.openai", "my-o4-mini-deployment"),
        ("anthropic", "claude-sonnet-4-9"),
        ("anthropic", "claude-opus-4-10"),
        ("anthropic", "claude-sonnet-4-5-turbo"),
        ("gcp.gemini", "gemini-1.5-flash-8b"),
        ("gcp.gemini", "gemini-2.5-pro-deep-think"),
        ("aws.bedrock", "us.amazon.nova-pro-v2:0"),
        ("aws.bedrock", "arn:aws:bedrock:us-east-1:123456789012:custom-model/amazon.nova-pro-v1:0/abc"),
        ("aws.bedrock", "arn:aws:bedrock:us-east-1:123456789012:application-inference-profile/abc"),
        ("groq", "gpt-4o"),
        ("ollama", "deepseek-chat"),
        ("ollama.chat", "gpt-4o"),
        ("langchain", "ollama/mistral-nemo"),
        ("langchain", "mistral-nemo:latest"),
        ("openai", "deepseek-v3.2:latest"),
        ("openai", "gpt-oss:20b"),
        ("openai", "openai/gpt-oss-20b"),
        ("", "mistral-7b"),
        ("openai", "gpt-4o" + "-latest" * 10_000),
    ],
    ids=lambda text: text[:40],
)
def test_near_misses_and_local_models_are_unpriced(prices, provider, model):
    assert price(prices, provider, model) is None


def test_no_listed_name_with_a_word_added_is_priced(prices):
    makers = [entry for entry in ENTRIES if entry[0].id in ("openai", "anthropic", "google", "aws", "azure", "mistral")]
    assert [model.id for host, model in makers if price(prices, host.id, f"{model.id}-giant") is not None] == []


@settings(max_examples=600, derandomize=True, deadline=None)
@given(
    entry=st.sampled_from(ENTRIES) | st.sampled_from(CONDITIONAL),
    half_hour=st.integers(0, 3 * 365 * 48),
    second=st.sampled_from([-1, 0]),
    fresh=st.integers(0, 1_500_000) | st.sampled_from([128_000, 200_000, 200_001, 272_000, 272_001]),
    counts=st.tuples(*[st.just(0) | st.integers(0, 300_000)] * 3),
)
def test_arithmetic_equals_the_librarys(entry, half_hour, second, fresh, counts):
    (provider, model), (tokens_out, read, write) = entry, counts
    moment = datetime.fromtimestamp(datetime(2025, 1, 1, tzinfo=UTC).timestamp() + half_hour * 1800 + second, UTC)
    tokens_in = fresh + read + write
    ours = tariff_of(model).price(nanoseconds(moment), tokens_in, tokens_out, read, write)
    listed = model.get_prices(moment)
    if listed.input_mtok is None and listed.requests_kcount is None:
        assert ours is None
        return
    usage = {
        "input_tokens": tokens_in,
        "output_tokens": tokens_out,
        "cache_read_tokens": read,
        "cache_write_tokens": write,
    }
    assert (
        abs(ours - model.calc_price(Usage(**usage), provider, genai_request_timestamp=moment).total_price)
        <= HALF_A_STEP
    )
    assert ours.as_tuple().exponent >= -12


def test_other_terms_are_priced_as_in_the_library():
    dice = random.Random(1)
    for provider, model in ENTRIES:
        tariff = tariff_of(model)
        has_surcharges = any(tier.surcharges for period in tariff.periods for tier in period.tiers)
        for _ in range(12 if model.price_variants or has_surcharges else 0):
            moment = NOON + timedelta(hours=dice.randrange(-90 * 24, 90 * 24))
            choice = dice.choice([{}, *(variant.when for variant in model.price_variants or ())])
            parts = {part: dice.choice([0, count]) for part, count in PARTS.items()}
            parts |= {f"cache_{of}_read_tokens": parts[f"input_{of}_tokens"] // 3 for of in ("audio", "image")}
            counts = dict(zip(COUNTS, [dice.choice([9000, 300_000]), 4000, 2000, 3000], strict=True))
            ours = tariff.price(nanoseconds(moment), *counts.values(), choice | parts)
            listed = model.get_prices(moment, choice)
            if listed.input_mtok is not None:
                theirs = listed.calc_price(Usage(**counts, **parts))["total_price"]
                assert abs(ours - theirs) <= HALF_A_STEP, (provider.id, model.id, moment, choice, parts)


def test_a_reseller_and_an_own_price_have_no_service_tiers(prices, own):
    def at_priority(price_list, provider):
        return price_list.price(provider, "gpt-5.4", nanoseconds(NOON), 10**5, 0, 0, 0, {"service_tier": "priority"})

    assert [at_priority(prices, provider) for provider in ("openai", "azure")] == [Decimal("0.5"), Decimal("0.25")]
    assert at_priority(own({"gpt-5.4": {"input": 1, "output": 1}}), "openai") == Decimal("0.1")


def test_dated_and_time_of_day_prices_change_on_the_nanosecond(prices):
    def around(provider, model, *moment):
        at_ns = nanoseconds(datetime(*moment, tzinfo=UTC))
        return [prices.price(provider, model, at_ns + step, 10**6, 0, 0, 0) for step in (-1, 0)]

    assert around("typesafe", "jev-1.16", 2027, 1, 1) == [Decimal("0.021"), Decimal("0.042")]
    assert around("deepseek", "deepseek-reasoner", 2025, 6, 1, 0, 30) == [Decimal("0.135"), Decimal("0.55")]
    assert around("deepseek", "deepseek-reasoner", 2025, 6, 1, 16, 30) == [Decimal("0.55"), Decimal("0.135")]


def test_own_prices_override_for_the_model_and_its_snapshots_only(own):
    prices = own({"GPT-4.1": {"input": 1, "output": 10}, "o1": {"input": 0, "output": 0}})
    for model in ("gpt-4.1", "gpt-4.1-2025-04-14", "openai/gpt-4.1"):
        assert price(prices, "openai", model) == Decimal("0.002")
    assert price(prices, "openai", "gpt-4.1-mini") == Decimal("0.00056")
    assert price(prices, "openai", "o1-preview") == Decimal("0.021")
    assert price(prices, "openai", "ft:gpt-4.1") is None


def test_an_own_price_for_one_provider_wins_there(own):
    prices = own({"gpt-4o": {"input": 1, "output": 0}, "azure/gpt-4o": {"input": 2, "output": 0}})
    assert price(prices, "az.ai.openai", "gpt-4o") == price(prices, "", "azure/gpt-4o") == Decimal("0.002")
    assert price(prices, "openai", "gpt-4o") == Decimal("0.001")


def test_own_prices_have_cache_rates_tiers_and_fees(own):
    long_context = {"above": 1000, "input": 2, "output": 4}
    house = {"input": 1, "output": 2, "cache_read": 0.1, "per_call": 0.5, "long_context": long_context}
    prices = own({"house-7b": house, "qwen3:8b": {"input": 0, "output": 0}})
    assert price(prices, "vllm", "house-7b", 1000, 100, 500, 100) == Decimal("0.50075")
    assert price(prices, "vllm", "house-7b", 2000, 100, 500, 100) == Decimal("0.5044")
    assert price(prices, "ollama", "qwen3:8b") == 0


@pytest.mark.parametrize("bad", [{"input": -1, "output": 1}, {"input": 1}, {"input": "nan", "output": 1}, {"in": 1}])
def test_bad_own_prices_are_refused(bad):
    with pytest.raises(ValidationError):
        PriceSettings(models={"house": bad})


def test_the_version_changes_with_a_price(own):
    versions = [own({"house": {"input": rate, "output": 1}}).version for rate in (1, "1.0", 2)]
    assert versions[0] == versions[1] != versions[2] != own({}).version


def table(input_price, match=None):
    model = {"id": "gpt-99", "match": match or {"equals": "gpt-99"}, "prices": {"input_mtok": input_price}}
    return json.dumps([{"id": "openai", "name": "OpenAI", "api_pattern": "x", "models": [model]}]).encode()


def test_a_saved_table_is_taken_up_and_backed_by_the_built_in_one(own, tmp_path):
    prices = own({})
    versions = {prices.version}
    assert price(prices, "openai", "gpt-99") is None
    for rate in (3, 4):
        save_table(table(rate), tmp_path / "prices.json")
        prices.reload_if_refreshed()
        versions.add(prices.version)
        assert price(prices, "openai", "gpt-99") == Decimal(rate) / 1000
    assert len(versions) == 3
    assert price(prices, "openai", "gpt-4.1") == Decimal("0.0028")


@pytest.mark.parametrize(
    "content",
    [b"", b"<html>", b"[]", b"{}", b'[{"id": 1}]', table(-1), table("free"), table(None), table(1, {"regex": "("})],
)
def test_a_bad_table_never_replaces_a_good_one(tmp_path, content):
    save_table(table(3), saved := tmp_path / "prices.json")
    with pytest.raises(BadPriceTableError):
        save_table(content, saved)
    assert saved.read_bytes() == table(3)
    assert list(tmp_path.iterdir()) == [saved]


def test_a_damaged_saved_table_is_named_and_passed_over(own, tmp_path, caplog):
    (tmp_path / "prices.json").write_text("[{")
    with caplog.at_level(logging.WARNING):
        assert price(own({}), "openai", "gpt-4.1") == Decimal("0.0028")
    assert "prices.json" in caplog.text


def test_the_settings_do_not_load_the_library():
    code = "import sys, ingest.prices; print('genai_prices' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
