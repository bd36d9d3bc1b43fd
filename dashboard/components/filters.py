"""The filters that the overview and the cost page share."""

from dash.development.base_component import Component

from dashboard.address import Address
from dashboard.components.controls import select
from dashboard.context import Context


def scope_selects(context: Context, at: Address) -> list[Component | None]:
    facets = context.store.runs.facets()
    has_environments = facets.environments or at.get("environment")
    return [
        select(at, "service", facets.services, "All services"),
        select(at, "environment", facets.environments, "All environments") if has_environments else None,
        select(at, "task", facets.tasks, "All tasks") if at.get("task") else None,
    ]
