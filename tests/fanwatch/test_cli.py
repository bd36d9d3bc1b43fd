import subprocess
import sys

import pytest

from fanwatch.terminal import plain


def test_help_loads_no_heavy_library():
    script = "import sys, fanwatch.cli; fanwatch.cli.app(['--help'], standalone_mode=False); print(*sys.modules)"
    loaded = set(subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout.split())
    assert "fanwatch.commands.serve" in loaded
    assert not loaded & {"polars", "duckdb", "pydantic", "fastapi", "dash", "httpx", "rich"}


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (["serve", "--config", "absent.toml"], "absent.toml: No such file"),
        (["serve", "--settle", "-1"], "settle"),
        (["backup", "copy", "--db", "absent.duckdb"], "no store at absent.duckdb"),
    ],
)
def test_an_error_is_one_line_and_status_2(fanwatch, tmp_path, arguments, named):
    done = fanwatch(*arguments)
    assert done.returncode == 2
    assert named in done.stderr and done.stderr.count("\n") == 1
    assert not list(tmp_path.iterdir())


def test_a_terminal_acts_on_nothing_in_plain_text():
    assert plain("a\x1b[2J\n\x9b\u202e\ud800 é [bold]") == r"a\x1b[2J\n\x9b\u202e\ud800 é [bold]"
