import os
import pickle
from decimal import Decimal

import pytest

from fanout.report import CapKind
from fanwatch.config import load_settings
from fanwatch.errors import UserError

TOML = """\
port = 5000
settle = 3
stall = "2m"

[cap]
usd = 0.1
tokens = 1000

[services."büro.bot"]
settle = 0
cap = { usd = "2.50" }
"""


@pytest.fixture(autouse=True)
def config(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in [name for name in os.environ if name.startswith("FANWATCH_")]:
        monkeypatch.delenv(name)
    return tmp_path / "fanwatch.toml"


def refusal(**flags):
    with pytest.raises(UserError) as caught:
        load_settings(**flags)
    return str(caught.value)


def test_flags_win_over_variables_which_win_over_the_file(config, monkeypatch):
    config.write_text(TOML)
    monkeypatch.setenv("FANWATCH_PORT", "6000")
    monkeypatch.setenv("FANWATCH_SETTLE", "4")
    monkeypatch.setenv("FANWATCH_CAP__TOKENS", "7")
    settings = load_settings(port=7000, settle=None)
    assert (settings.port, settings.settle, settings.stall) == (7000, 4, 120)
    assert settings.cap == {CapKind.USD: Decimal("0.1"), CapKind.TOKENS: 7}


def test_a_service_overrides_only_what_it_names(config):
    config.write_text(TOML)
    settings = load_settings()
    assert settings.cap_for("büro.bot") == {CapKind.USD: Decimal("2.50"), CapKind.TOKENS: 1000}
    assert (settings.settle_for("büro.bot"), settings.stall_for("büro.bot")) == (0, 120)
    assert (settings.settle_for("other"), settings.cap_for("other")) == (3, settings.cap)


def test_settings_cross_to_another_process(config):
    config.write_text(TOML)
    settings = load_settings(viewer_token="secret")
    assert pickle.loads(pickle.dumps(settings)) == settings


@pytest.mark.parametrize("saved", ["\ufeff" + TOML, TOML.replace("\n", "\r\n"), TOML.replace("\n", "\r"), TOML.strip()])
def test_a_file_reads_the_same_from_any_editor(config, saved):
    config.write_text(TOML)
    expected = load_settings()
    config.write_bytes(saved.encode())
    assert load_settings() == expected


@pytest.mark.parametrize(
    ("content", "named"),
    [
        (b"setle = 3", "unknown key setle (did you mean settle?)"),
        (b"[services.bot]\ncaps = 1", "unknown key services.bot.caps"),
        (b"[ingest]\nport = 1", "port goes above the first [section]"),
        (b"_env_file = 'x'", "unknown key _env_file"),
        (b"[cap]\ndollars = 1", "cap.dollars"),
        (b"[cap]\nusd = -1", "cap.usd"),
        (b"[cap]\nusd = nan", "cap.usd"),
        (b"stall = 'soon'", "stall"),
        (b"stall = true", "stall"),
        (b"port = 70000", "port"),
        (b"db = 'postgres://example.com/traces'", "clickhouse://USER"),
        (b"public_url = 'example.com'", "https://example.com"),
        (b"viewer_token = ' '", "viewer_token"),
        (b"port = \n", "line 1"),
        ("port =\u00a01".encode(), "no-break spaces"),
        (b"[retention]\nsummaries = 'Forever.'", "retention.summaries: "),
        ("port = 1".encode("utf-16"), "Save it as UTF-8"),
    ],
)
def test_a_fault_in_the_file_is_named(config, content, named):
    config.write_bytes(content)
    message = refusal()
    assert named in message and str(config) in message


def test_a_secret_is_never_quoted(config):
    config.write_text("webhok = 'https://example.com/hunter2'\nviewer_token = 'hunter2é'")
    assert "hunter2" not in refusal()


def test_a_misspelt_variable_is_refused_and_a_strangers_is_not(monkeypatch):
    monkeypatch.setenv("FANWATCH_SERVICE_HOST", "set by Kubernetes")
    assert load_settings().viewer_token is None
    monkeypatch.setenv("FANWATCH_VIEW_TOKEN", "secret")
    assert "Did you mean FANWATCH_VIEWER_TOKEN?" in refusal()


def test_lists_in_variables_are_plain_text(monkeypatch):
    monkeypatch.setenv("FANWATCH_ALLOWED_HOSTS", "a.test, b.test")
    assert load_settings().allowed_hosts == ["a.test", "b.test"]


def test_a_store_named_in_the_file_lies_beside_the_file(tmp_path, monkeypatch):
    (tmp_path / "etc").mkdir()
    (tmp_path / "etc/own.toml").write_text("db = 'traces.duckdb'")
    monkeypatch.setenv("FANWATCH_CONFIG", "etc/own.toml")
    assert load_settings().db == str(tmp_path / "etc/traces.duckdb")
    assert load_settings(db="here.duckdb").db == "here.duckdb"
