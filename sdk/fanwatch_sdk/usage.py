"""What one model call used, and what that costs."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from decimal import Decimal
from functools import cache
from importlib.util import find_spec
from itertools import product

from fanwatch_sdk.cap import Spend


def _under_usage(**aliases: list[str]) -> dict[str, tuple[str, ...]]:
    return {name: tuple(f"gen_ai.usage.{key}" for key in keys) for name, keys in aliases.items()}


# The attribute that the SDK writes, then its aliases in the GenAI conventions' older versions and in frameworks.
TOKEN_ATTRIBUTES = _under_usage(
    input_tokens=["input_tokens", "prompt_tokens"],
    output_tokens=["output_tokens", "completion_tokens"],
    cache_read_tokens=[
        "cache_read.input_tokens",
        "cache_read_input_tokens",
        "cache_read_tokens",
        "details.cache_read_tokens",
    ],
    cache_write_tokens=[
        "cache_write.input_tokens",
        "cache_creation.input_tokens",
        "cache_creation_input_tokens",
        "cache_write_input_tokens",
        "cache_write_tokens",
        "details.cache_write_tokens",
    ],
)

# Parts of those counts that have rates of their own, under genai-prices' names.
PART_ATTRIBUTES = {
    "cache_write_1h_tokens": ("anthropic.usage.cache_creation.ephemeral_1h_input_tokens",),
    **_under_usage(
        input_audio_tokens=["audio.input_tokens", "input_audio_tokens", "details.input_audio_tokens"],
        output_audio_tokens=["audio.output_tokens", "output_audio_tokens", "details.output_audio_tokens"],
        cache_audio_read_tokens=["audio.cache_read.input_tokens", "details.cache_audio_read_tokens"],
        input_image_tokens=["image.input_tokens"],
        output_image_tokens=["image.output_tokens"],
        cache_image_read_tokens=["image.cache_read.input_tokens"],
    ),
}

TIER_ATTRIBUTES = (
    "openai.response.service_tier",
    "gen_ai.openai.response.service_tier",
    "openai.request.service_tier",
    "gen_ai.openai.request.service_tier",
)


@dataclass(frozen=True)
class Usage:
    model: str
    provider: str | None
    tokens: dict[str, int]  # by the names above
    stated_usd: Decimal | None
    terms: dict[str, str | int] = field(default_factory=dict)  # the service tier, and parts by the names above

    def spend(self, at_ns: int) -> Spend:
        spend = Spend()
        spend.add(self.tokens)
        cached = spend.cache_read_tokens + spend.cache_write_tokens
        if cached > spend.input_tokens:  # this proves that the provider left the cache out
            spend.input_tokens += cached
        usd = self._list_price(spend, at_ns) if self.stated_usd is None else self.stated_usd
        if usd is None:
            spend.unpriced_calls = 1
        else:
            spend.usd = usd
        return spend

    def _list_price(self, spend: Spend, at_ns: int) -> Decimal | None:
        if not load_price_list():
            return None
        import genai_prices

        counts = {name: getattr(spend, name) for name in TOKEN_ATTRIBUTES}
        at = datetime.fromtimestamp(at_ns / 1e9, UTC)
        choices = {name: value for name, value in self.terms.items() if isinstance(value, str)}
        stated = {name: value for name, value in self.terms.items() if isinstance(value, int)}
        # A gateway or a compatible client names a provider that does not list the model.
        # Parts that exceed their whole say nothing.
        for provider, parts in product(dict.fromkeys([self.provider, None]), [stated, {}] if stated else [{}]):
            try:
                usage = genai_prices.Usage(**counts, **parts)
                price = genai_prices.calc_price(
                    usage, self.model, provider_id=provider, genai_request_timestamp=at, price_context=choices
                )
            except (LookupError, ValueError):
                continue
            return price.total_price if price.model_price.input_mtok is not None else None
        return None


@cache
def load_price_list() -> bool:
    """Whether there is one. It comes with the extra, and is slow to load."""
    if find_spec("genai_prices") is None:
        return False
    from genai_prices.data_snapshot import get_snapshot

    get_snapshot()
    return True
