"""What a page module returns."""

from collections.abc import Sequence
from dataclasses import dataclass

from dash.development.base_component import Component

Node = Component | str | None


@dataclass(frozen=True)
class Page:
    """A live refresh replaces only the regions that changed, by position.

    So give a form a region of its own, and leave None in the place of a region that may appear later.
    """

    title: str
    regions: Sequence[Component | None]
