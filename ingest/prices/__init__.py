"""What a model call costs: the user's own prices first, then the genai-prices table. Offline."""

from ingest.prices.price_list import Prices
from ingest.prices.settings import OwnPrice, PriceSettings

__all__ = ["OwnPrice", "PriceSettings", "Prices"]
