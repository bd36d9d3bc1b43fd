"""What an operation is."""

import importlib
import pkgutil
from abc import abstractmethod
from functools import cache
from typing import Any, Generic, TypeVar, get_type_hints

from pydantic import BaseModel, ConfigDict, TypeAdapter

from fanwatch import operations
from fanwatch.terminal import Progress
from fanwatch.workspace import Workspace

__all__ = ["Operation", "Workspace", "all_operations"]

Result = TypeVar("Result")


class Operation(BaseModel, Generic[Result]):
    """Its fields and its result cross to a server as JSON, so both are types that pydantic knows."""

    model_config = ConfigDict(extra="forbid", frozen=True, ser_json_bytes="base64", val_json_bytes="base64")

    @abstractmethod
    def run(self, workspace: Workspace, progress: Progress) -> Result:
        """May block. Raises `UserError` for what the user can mend."""

    @classmethod
    def result_type(cls) -> TypeAdapter[Result]:
        return TypeAdapter(get_type_hints(cls.run)["return"])


@cache
def all_operations() -> dict[str, type[Operation[Any]]]:
    modules = pkgutil.iter_modules(operations.__path__, f"{operations.__name__}.")
    return {
        name: member
        for module in modules
        for name, member in vars(importlib.import_module(module.name)).items()
        if isinstance(member, type) and issubclass(member, Operation) and member is not Operation
    }
