"""Whatever a user can type is in the manual."""

import re
from pathlib import Path
from typing import get_args

import pytest
from pydantic import BaseModel
from typer.main import get_command

from fanwatch.cli import app
from fanwatch.settings import Settings

DOCS = Path(__file__).parent.parent / "docs"


def commands(group, prefix="fanwatch"):
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from commands(command, f"{prefix} {name}")
        else:
            yield f"{prefix} {name}", [flag for option in command.params for flag in option.opts if flag[:2] == "--"]


def keys(annotation):
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        for name, field in annotation.model_fields.items():
            yield field.alias or name
            yield from keys(field.annotation)
    for argument in get_args(annotation):
        yield from keys(argument)


@pytest.mark.parametrize(("command", "flags"), list(commands(get_command(app))), ids=lambda value: str(value)[:30])
def test_each_command_has_a_section_with_its_flags(command, flags):
    shared, *sections = (DOCS / "cli.md").read_text().split("\n## ")
    [section] = [section for section in sections if section.startswith(f"`{command}`")]
    assert [flag for flag in flags if not re.search(rf"{flag}(?![\w-])", shared + section)] == []


def test_each_setting_is_on_the_settings_page_or_one_that_it_links_to():
    page = (DOCS / "settings.md").read_text()
    assert [name for name in Settings.model_fields if not re.search(rf"`\[*{name}\b", page)] == []
    linked = "".join((DOCS / name).read_text() for name in set(re.findall(r"\]\((\w+\.md)", page)))
    code = " ".join(re.findall(r"```.*?```|`[^`]+`", page + linked, re.DOTALL))
    assert [key for key in keys(Settings) if not re.search(rf"\b{key}\b", code)] == []


def test_each_route_is_on_the_api_page_with_its_parameters(server):
    page = (DOCS / "api.md").read_text()
    for path, methods in server.get("/openapi.json")["paths"].items():
        for method, operation in methods.items():
            assert f"`{method.upper()} {path}`" in page
            names = [parameter["name"] for parameter in operation.get("parameters", []) if parameter["in"] == "query"]
            assert [name for name in names if f"`{name}`" not in page] == []


def test_the_example_settings_load(tmp_path):
    from fanwatch.config import load_settings

    [example] = re.findall(r"```toml\n(.*?)```", (DOCS / "settings.md").read_text(), re.DOTALL)
    (tmp_path / "fanwatch.toml").write_text(example)
    assert load_settings(tmp_path / "fanwatch.toml").services


def test_links_between_pages_lead_somewhere():
    for page in DOCS.glob("*.md"):
        for target in re.findall(r"\]\(([\w./-]+)[#)]", page.read_text()):
            assert (DOCS / target).exists(), f"{page.name} links to {target}"
