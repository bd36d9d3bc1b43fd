import functools
import shutil

import pytest

from tests.fanwatch.alerts.receivers import Hook
from tests.servers import PATIENCE, Server, run_command
from tests.store.databases import ENGINES, Databases


@pytest.fixture(scope="session")
def databases(tmp_path_factory):
    with Databases(tmp_path_factory.mktemp("clickhouse")) as databases, pytest.MonkeyPatch.context() as patch:
        patch.setattr("store.clickhouse.schema._SYNCED", ())  # most of a test's time, and no test cuts the power
        yield databases


@pytest.fixture(params=ENGINES)
def location(request, databases, tmp_path):
    """Where a fresh store goes, on each engine. Tests that use it make up the contract suite."""
    with databases.location(request.param, tmp_path) as location:
        yield location


def _servers(tmp_path_factory):
    started = []

    def start(*flags, config=None, env=None):
        started.append(Server(tmp_path_factory.mktemp("server"), *flags, config=config, env=env))
        return started[-1].start()

    yield start
    for server in started:
        server.kill()


@pytest.fixture
def start_server(tmp_path_factory):
    """`start_server(*flags, config=TOML, env={...})` gives a ready `Server` on a fresh store."""
    yield from _servers(tmp_path_factory)


@pytest.fixture(scope="module")
def start_module_server(tmp_path_factory):
    """The same, for a server that a module's tests share."""
    yield from _servers(tmp_path_factory)


@pytest.fixture
def server(start_server):
    return start_server()


@pytest.fixture
def fanwatch(tmp_path):
    """`fanwatch(*arguments, env=, input=)` runs a command in `tmp_path`."""
    return functools.partial(run_command, cwd=tmp_path)


@pytest.fixture
def new_hook():
    hooks = []
    yield lambda: hooks.append(Hook()) or hooks[-1]
    for hook in hooks:
        hook.down()


@pytest.fixture
def hook(new_hook):
    return new_hook()


@pytest.fixture(scope="module")
def browser():
    """Not for the session: while Playwright is up, its event loop stops other tests from running theirs."""
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=PATIENCE * 1000)
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=shutil.which("chromium")) as it:
        yield it


@pytest.fixture
def page(browser):
    """A fresh page. An uncaught script error fails the test."""
    errors = []
    with browser.new_context() as context:
        page = context.new_page()
        page.on("pageerror", errors.append)
        yield page
    assert not errors
