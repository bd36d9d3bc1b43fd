"""The `[alerts]` section of the settings."""

from decimal import Decimal
from fnmatch import fnmatchcase
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, SecretStr, field_validator, model_validator

from fanout.report import Severity
from fanwatch.alerts.rules import DEFAULT_RULES, SEVERITY, rules_from

WEBHOOK = "webhook"  # the name of the destination that the top-level `webhook` setting makes


def _one_or_many(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


Names = Annotated[list[str], BeforeValidator(_one_or_many), Field(min_length=1)]
DestinationName = Annotated[str, Field(pattern=r"^[\w-]{1,64}$")]  # never an address, so it is safe to quote


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True)


class DestinationSettings(_Section):
    url: SecretStr  # http(s) for a JSON webhook, else any address that apprise knows
    secret: SecretStr | None = None  # signs a webhook


class Route(_Section):
    """Sends to its destinations the alerts that match every key it has."""

    to: Annotated[list[DestinationName], BeforeValidator(_one_or_many), Field(min_length=1)]
    service: Names | None = None
    environment: Names | None = None
    task: Names | None = None
    severity: Severity | None = None  # or graver
    rule: Names | None = None

    @field_validator("rule")
    @classmethod
    def _check_rules(cls, rules: list[str] | None) -> list[str] | None:
        if unknown := [rule for rule in rules or [] if rule not in SEVERITY]:
            raise ValueError(f"{unknown[0]!r} is no rule. Choose from {', '.join(SEVERITY)}")
        return rules

    @model_validator(mode="after")
    def _check_satisfiable(self) -> Self:
        if not self.rules:
            raise ValueError(f"none of its rules is as grave as {self.severity}, so nothing would match")
        return self

    def rules_for(self, service: str, environment: str, task: str) -> frozenset[str]:
        """The rules that it passes on for runs of this kind."""
        choices = ((service, self.service), (environment, self.environment), (task, self.task))
        matches = all(any(fnmatchcase(value, pattern) for pattern in patterns or ["*"]) for value, patterns in choices)
        return self.rules if matches else frozenset()

    @property
    def rules(self) -> frozenset[str]:
        if self.severity is None:
            return frozenset(self.rule or DEFAULT_RULES)
        return rules_from(self.severity).intersection(self.rule or SEVERITY)


class AlertSettings(_Section):
    warn_at: Decimal = Field(Decimal("0.8"), gt=0, le=1)  # the share of a cap at which a running run warns
    destinations: dict[DestinationName, DestinationSettings] = {}
    routes: list[Route] = []  # a destination that no route names gets every default alert

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        if WEBHOOK in self.destinations:
            raise ValueError(f"the destination name {WEBHOOK!r} is kept for the top-level webhook setting")
        for route in self.routes:
            if unknown := set(route.to) - {WEBHOOK, *self.destinations}:
                raise ValueError(f"a route goes to {min(unknown)!r}, which is not under [alerts.destinations]")
        return self
