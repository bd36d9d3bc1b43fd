"""What a user gets from the wheel, with no checkout and no development tools."""

import ast
import re
import subprocess
import sys
import zipfile
from importlib import metadata
from pathlib import Path

import httpx
import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.servers import FANWATCH, PATIENCE, environment


@pytest.fixture(scope="module")
def unpacked_wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    build = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", folder]
    subprocess.run(build, cwd=Path(__file__).parent.parent, check=True, capture_output=True)
    with zipfile.ZipFile(next(folder.glob("*.whl"))) as wheel:
        wheel.extractall(folder / "site")
    return folder / "site"


def installed_with(distribution, extras=frozenset()):
    for requirement in map(Requirement, distribution.requires or []):
        if not requirement.marker or any(requirement.marker.evaluate({"extra": extra}) for extra in {"", *extras}):
            yield canonicalize_name(requirement.name)
            yield from installed_with(metadata.distribution(requirement.name), requirement.extras)


def imported_by(file):
    for statement in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(statement, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in statement.names)
        elif isinstance(statement, ast.ImportFrom) and not statement.level:
            yield statement.module.partition(".")[0]


def test_the_wheel_asks_for_every_library_that_it_imports(unpacked_wheel):
    [wheel] = metadata.distributions(path=[str(unpacked_wheel)])
    own = {folder.name for folder in unpacked_wheel.iterdir()}
    imported = {name for file in unpacked_wheel.rglob("*.py") for name in imported_by(file)} - own
    available = set(installed_with(wheel, wheel.metadata.get_all("Provides-Extra", [])))
    providers = metadata.packages_distributions()
    assert "duckdb" in imported
    for name in imported & providers.keys():
        assert available.intersection(map(canonicalize_name, providers[name])), f"no dependency provides {name}"


def test_the_demo_runs_from_the_wheel_and_touches_nothing_of_the_users(unpacked_wheel, tmp_path):
    assert list((unpacked_wheel / "fanwatch/sample_traces").glob("*.json*"))
    (tmp_path / "fanwatch.toml").write_text("db = 'real.duckdb'\nwebhook = 'would be refused if it were read'")
    env = environment({"TMPDIR": str(tmp_path), "PYTHONPATH": str(unpacked_wheel)})
    command = [*FANWATCH, "demo", "--port", "0"]
    with subprocess.Popen(command, cwd=tmp_path, env=env, stdout=subprocess.PIPE, text=True) as demo:
        try:
            url = next(match[1] for line in demo.stdout if (match := re.search(r"Dashboard +(\S+)", line)))
            with httpx.Client(base_url=url, timeout=PATIENCE, trust_env=False) as client:
                for verdict in ("verified", "hidden_gap", "running"):
                    assert client.get("/api/v1/runs", params={"verdict": verdict}).json()["runs"]
                assert [client.get(path).status_code for path in ("/", "/assets/theme.css")] == [200, 200]
        finally:
            demo.terminate()
    assert demo.returncode == 0
    assert [file.name for file in tmp_path.iterdir()] == ["fanwatch.toml"]
