"""Dollars or tokens: the cost records name each measure in both."""

from dataclasses import dataclass
from decimal import Decimal

from dash import html
from dash.development.base_component import Component

from dashboard import text
from dashboard.address import Address
from fanout.cost import Cost

UNITS = {"usd": "Dollars", "tokens": "Tokens"}


@dataclass(frozen=True)
class Unit:
    name: str

    @classmethod
    def chosen(cls, at: Address, total: Cost) -> "Unit":
        """Dollars, unless the reader asks for tokens or nothing has a price."""
        return cls(at.choice("unit", UNITS, "tokens" if total.tokens and not total.usd else "usd"))

    def of(self, record: object, measure: str) -> Decimal | float | None:
        """`measure` has `{}` where the unit goes, as in `waste_{}`."""
        amount: Decimal | float | None = getattr(record, measure.format(self.name))
        return amount

    def write(self, record: object, measure: str, unpriced: int = 0) -> str:
        amount = self.of(record, measure)
        return text.dollars(amount, unpriced) if isinstance(amount, Decimal) else text.compact(amount)

    def headline(self, record: object, measure: str, unpriced: int) -> list[Component | str]:
        """The number large, and the words around it small."""
        qualifier, _, number = self.write(record, measure, unpriced).rpartition(" ")
        if qualifier:
            return [html.Small(f"{qualifier} "), number]
        return [number, html.Small(" tokens")] if self.name == "tokens" and number != text.NOTHING else [number]

    def share(self, total: Cost, cause: str) -> str:
        """Of all spend."""
        return text.percent(text.ratio(self.of(total, cause + "_{}") or 0, self.of(total, "{}") or 0))


def unpriced_waste(cost: Cost, cause: str = "waste") -> int:
    """The unpriced calls that may lie in some waste."""
    return cost.fanout_unpriced_calls if getattr(cost, f"{cause}_tokens") else 0
