"""The `[prices]` table of fanwatch.toml."""

from decimal import Decimal
from pathlib import Path
from typing import Annotated

from platformdirs import user_data_path
from pydantic import AfterValidator, BaseModel, ConfigDict, Field

Dollars = Annotated[Decimal, Field(ge=0, le=1_000_000)]


class TokenPrices(BaseModel):
    """Dollars per million tokens. A cache price that is left out is the input price."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    input: Dollars
    output: Dollars
    cache_read: Dollars | None = None
    cache_write: Dollars | None = None

    @property
    def cache_read_or_input(self) -> Decimal:
        return self.input if self.cache_read is None else self.cache_read

    @property
    def cache_write_or_input(self) -> Decimal:
        return self.input if self.cache_write is None else self.cache_write


class LongContextPrices(TokenPrices):
    above: int = Field(gt=0, description="A call with more input tokens than this pays these prices on all its tokens.")


class OwnPrice(TokenPrices):
    per_call: Dollars = Field(Decimal(0), description="Dollars added to each call.")
    long_context: LongContextPrices | None = None


class PriceSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    models: dict[str, OwnPrice] = Field(
        default_factory=dict, description="Your own prices, by MODEL or PROVIDER/MODEL. They override the table."
    )
    table: Annotated[Path, AfterValidator(Path.expanduser)] = Field(
        default_factory=lambda: user_data_path("fanwatch") / "prices.json",
        description="Where `fanwatch prices refresh` saves the price table.",
    )
