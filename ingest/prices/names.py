"""How senders spell providers and models."""

import re
from collections.abc import Iterator

# What may follow a model's name and still mean that model. A bare "-v2" or "-2512" is a new model at a new price.
_DATE = r"20\d{6}|20\d\d-\d\d-\d\d"
_SNAPSHOT = re.compile(
    rf"(?:(?:-v\d)?[-@](?:{_DATE})|(?<=\d{{8}})-v\d"
    r"|[-@](?:[01]\d-(?:20)?\d\d|[01]\d[0-3]\d|00\d|latest|preview|default|v1)|:[01](?::\d+k)?)$"
)
_RESOURCE_PATH = re.compile(
    r"^(?:arn:aws[\w-]*:bedrock:[^/]*:(?:foundation-model|inference-profile)/"
    r"|(?:projects/[^/]+/locations/[^/]+/)?(?:publishers/[^/]+/)?models/)"
)
_CONTEXT_SIZE = re.compile(r"\[\d+[mk]\]$")
_PREFIXED = re.compile(r"([a-z][\w.-]*)[/:](.+)")

BEDROCK_REGION = re.compile(r"^(?:global|us|us-gov|eu|apac|au|jp|in|ca)\.")
BEDROCK_NAME = re.compile(r"(?:[a-z-]+\.)?[a-z]+\.[a-z]")
ROUTERS = frozenset({"litellm", "litellm_proxy", "gateway", "converse", "invoke", "responses"})
SELF_HOSTED = re.compile(
    r"ollama|vllm|sglang|lm[-_. ]?studio|llama[-_. ]?(?:cpp|file)|local|self[-_. ]?hosted|mlx|gpt4all"
)
# Anyone can serve these, so the name alone does not say who is paid.
OPEN_WEIGHTS = re.compile(r"gpt-oss|gemma|deepseek-r1|(?<![a-z0-9])[\dx]+b\b")

# A cloud is paid whichever maker's API it speaks, so these come before any maker's name in the same spelling.
_CLOUDS = {
    "azure": re.compile(r"azure|^az\b|foundry"),
    "aws": re.compile(r"bedrock"),
    "google": re.compile(r"vertex|^gcp\b"),
}


def plain_model(model: str) -> str:
    """The name without the resource path or context size around it."""
    return _CONTEXT_SIZE.sub("", _RESOURCE_PATH.sub("", model.strip().lower()))


def without_snapshots(name: str) -> Iterator[str]:
    """The name, then with each date or release mark taken off its end in turn."""
    yield name
    while mark := _SNAPSHOT.search(name):
        name = name[: mark.start()]
        yield name


def undated(name: str) -> str:
    """Stricter than `without_snapshots`, for where no table can confirm that `o1-preview` is not `o1`."""
    return re.sub(rf"[-@](?:{_DATE})(?:-v\d:\d)?$", "", name)


def split_prefix(name: str) -> tuple[str, str] | None:
    """`openai/gpt-4o` or `openai:gpt-4o` as its two parts."""
    return (match[1], plain_model(match[2])) if (match := _PREFIXED.fullmatch(name)) else None


def provider_key(provider: str) -> str:
    """One spelling for `x_ai`, `xai` and `xai.chat`, or for `az.ai.openai` and `azure`."""
    provider = provider.strip().lower()
    for cloud, pattern in _CLOUDS.items():
        if pattern.search(provider):
            return cloud
    provider = re.sub(r"[._-](?:chat|responses|messages|completions?|embeddings?|generative-ai)$", "", provider)
    return re.sub(r"[^a-z0-9]", "", provider).removesuffix("ai")


def with_dashed_date(name: str) -> str:
    """Gateways write `gpt-5.2-20251211` for `gpt-5.2-2025-12-11`."""
    return re.sub(r"-(20\d\d)(\d\d)(\d\d)$", r"-\1-\2-\3", name)
