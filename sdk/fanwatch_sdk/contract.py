"""What a worker is asked, what it may use, and what it must bring back."""

import dataclasses
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import PurePosixPath
from typing import Any, is_typeddict

from fanwatch_sdk.errors import ContractError

Names = str | Iterable[str | PathLike[str]]


def as_names(given: Names) -> tuple[str, ...]:
    """Distinct names in their order. A lone string is one name, not its letters."""
    return (given,) if isinstance(given, str) else tuple(dict.fromkeys(map(str, given)))


@dataclass(frozen=True, init=False)
class Contract:
    """One slice of work. Workers dispatched by one parent under one id are attempts at the same slice."""

    id: str
    objective: str
    returns: tuple[str, ...]  # fields that the return must hold
    tools: tuple[str, ...]  # the only tools that the worker may run
    boundary: tuple[str, ...]  # items that it must cover
    optional: bool  # the answer is whole without it

    def __init__(
        self,
        id: str,
        objective: str,
        *,
        returns: Names | type,
        tools: Names = (),
        boundary: Names = (),
        optional: bool = False,
    ) -> None:
        for name, text in (("id", id), ("objective", objective)):
            if not isinstance(text, str) or not text.strip():
                raise ContractError(f"A contract's {name} must be text that is not blank, not {text!r}.")
        fields = as_names(_required_fields(returns) if isinstance(returns, type) else returns)
        if not fields:
            raise ContractError(f"Contract {id!r} must name at least one field to return.")
        vars(self).update(
            id=id,
            objective=objective,
            returns=fields,
            tools=as_names(tools),
            boundary=as_names(boundary),
            optional=optional,
        )

    def narrow(
        self, *, objective: str | None = None, tools: Names | None = None, boundary: Names | None = None
    ) -> "Contract":
        """The same slice with fewer tools or items, for a replacement."""
        narrowed = Contract(
            self.id,
            objective or self.objective,
            returns=self.returns,
            tools=self.tools if tools is None else tools,
            boundary=self.boundary if boundary is None else boundary,
            optional=self.optional,
        )
        narrowed.check_replaces(self)
        return narrowed

    def check_replaces(self, first: "Contract") -> None:
        self._refuse_widening(
            "its first attempt",
            {
                "adds the tools": set(self.tools).difference(first.tools),
                "adds the items": set(self.boundary).difference(first.boundary),
                "drops the return fields": set(first.returns).difference(self.returns),
            },
        )
        if self.optional != first.optional:
            raise ContractError(f"Contract {self.id!r} cannot change whether it is optional.")

    def check_descends_from(self, parent: "Contract") -> None:
        bounds = set(parent.boundary)
        self._refuse_widening(
            f"its parent {parent.id!r}",
            {
                "adds the tools": set(self.tools).difference(parent.tools),
                "adds the items": {item for item in self.boundary if bounds and not _lies_within(item, bounds)},
            },
        )

    def _refuse_widening(self, original: str, changes: Mapping[str, set[str]]) -> None:
        if widened := [f"{change} {', '.join(sorted(names))}" for change, names in changes.items() if names]:
            raise ContractError(f"Contract {self.id!r} is wider than {original}: it {' and '.join(widened)}.")


def _lies_within(item: str, bounds: set[str]) -> bool:
    """Whether the item is one of the bounds, or a path under one."""
    if item in bounds:
        return True
    path = PurePosixPath(item)
    return ".." not in path.parts and any(map(path.is_relative_to, bounds))


def _required_fields(shape: Any) -> list[str]:
    """The fields of a class, but for those that default to None."""
    if dataclasses.is_dataclass(shape):
        return [field.name for field in dataclasses.fields(shape) if field.default is not None]
    if hasattr(shape, "model_fields"):
        return [name for name, field in shape.model_fields.items() if field.default is not None]
    if is_typeddict(shape):
        return sorted(shape.__required_keys__)
    raise ContractError(f"`returns` takes field names, a dataclass, a pydantic model or a TypedDict, not {shape!r}.")
