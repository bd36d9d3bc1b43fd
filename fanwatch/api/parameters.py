"""What route handlers ask for. Handlers that touch the store are plain `def`, so they run off the event loop."""

from typing import Annotated

from fastapi import Depends, Query, Request
from fastapi.exceptions import RequestValidationError

from fanwatch.settings import Settings
from fanwatch.times import parse_moment
from fanwatch.workspace import Workspace
from store import Store

_TIME_FORMS = "an ISO 8601 date or time (UTC unless it says otherwise), or an age such as 24h or 7d"


async def _workspace(request: Request) -> Workspace:
    workspace: Workspace = request.app.state.workspace
    return workspace


WorkspaceDep = Annotated[Workspace, Depends(_workspace)]


async def _store(workspace: WorkspaceDep) -> Store:
    return workspace.store


async def _settings(workspace: WorkspaceDep) -> Settings:
    return workspace.settings


def bad_parameter(name: str, message: str) -> RequestValidationError:
    return RequestValidationError([{"type": "value_error", "loc": ("query", name), "msg": message}])


def _moment(name: str, text: str | None) -> int | None:
    try:
        return parse_moment(text) if text else None
    except ValueError as error:
        raise bad_parameter(name, str(error)) from None


async def _since(
    since: Annotated[str | None, Query(description=f"Runs that started at or after {_TIME_FORMS}.")] = None,
) -> int | None:
    return _moment("since", since)


async def _until(
    until: Annotated[str | None, Query(description=f"Runs that started before {_TIME_FORMS}.")] = None,
) -> int | None:
    return _moment("until", until)


StoreDep = Annotated[Store, Depends(_store)]
SettingsDep = Annotated[Settings, Depends(_settings)]
Since = Annotated[int | None, Depends(_since)]  # nanoseconds since 1970
Until = Annotated[int | None, Depends(_until)]
