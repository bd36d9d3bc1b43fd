"""Reads the settings from flags, variables and the file, and says what is wrong with them."""

import difflib
import os
import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails
from pydantic_settings import BaseSettings, EnvSettingsSource, SettingsConfigDict
from pydantic_settings.utils import deep_update

from fanwatch.errors import UserError
from fanwatch.settings import Settings

PREFIX = "FANWATCH_"
DEFAULT_FILE = Path("fanwatch.toml")
_PASTED = frozenset("\u00a0\u2018\u2019\u201c\u201d")  # what word processors and web pages leave in copied text


def find_config(named: Path | None) -> Path | None:
    """The file that a flag or FANWATCH_CONFIG names, else fanwatch.toml in the working folder if there is one."""
    if named := named or (Path(name) if (name := os.environ.get(f"{PREFIX}CONFIG")) else None):
        return named.expanduser().absolute()
    return DEFAULT_FILE.absolute() if DEFAULT_FILE.exists() else None


class _Variables(BaseSettings, Settings):
    """Tells pydantic-settings which variables to look for."""

    model_config = SettingsConfigDict(
        env_prefix=PREFIX, env_nested_delimiter="__", env_ignore_empty=True, enable_decoding=False, defer_build=True
    )


def load_settings(config: Path | None = None, **flags: object) -> Settings:
    """A flag that is None was not given."""
    _refuse_misspelt_variables()
    file = find_config(config)
    given = {name: value for name, value in flags.items() if value is not None}
    merged = deep_update(_read(file) if file else {}, EnvSettingsSource(_Variables)(), given)
    try:
        return Settings.model_validate(merged)
    except ValidationError as error:
        problems = "; ".join(_describe(problem) for problem in error.errors())
        raise UserError(f"Bad settings{f' (with {file})' if file else ''}: {problems}") from None


def _read(file: Path) -> dict[str, Any]:
    try:
        values = tomllib.loads(text := file.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise UserError(f"{file} is not UTF-8 text. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        hint = ". It has curly quotes or no-break spaces: type plain ones" if _PASTED.intersection(text) else ""
        raise UserError(f"{file} is not valid TOML: {error}{hint}") from None
    if isinstance(db := values.get("db"), str) and db and "://" not in db:
        values["db"] = str(file.parent / Path(db).expanduser())  # one store, from whichever folder a command runs
    return values


def _refuse_misspelt_variables() -> None:
    """Only near misses: Kubernetes, for one, sets FANWATCH_* variables of its own for a service of that name."""
    for variable in os.environ:
        name = variable.removeprefix(PREFIX).partition("__")[0].lower()
        is_unknown = variable.startswith(PREFIX) and name not in Settings.model_fields
        if is_unknown and (meant := _closest(name, Settings.model_fields)):
            raise UserError(f"{variable} is no setting. Did you mean {PREFIX}{meant.upper()}?")


def _describe(problem: ErrorDetails) -> str:
    """Never quotes the value, which may be a secret."""
    key = ".".join(str(part) for part in problem["loc"] if "[" not in str(part))  # not pydantic's own labels
    if problem["type"] != "extra_forbidden":
        return f"{key}: {problem['msg'].removeprefix('Value error, ')}"
    name = str(problem["loc"][-1])
    if len(problem["loc"]) > 1 and name in Settings.model_fields:
        return f"unknown key {key} ({name} goes above the first [section])"
    meant = _closest(name, Settings.model_fields) if len(problem["loc"]) == 1 else None
    return f"unknown key {key}" + (f" (did you mean {meant}?)" if meant else "")


def _closest(name: str, known: Iterable[str]) -> str | None:
    return next(iter(difflib.get_close_matches(name, list(known), n=1, cutoff=0.85)), None)
