import json
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from random import Random
from time import time_ns

import pytest

from tests.runs import SECOND, Run
from tests.servers import run_command

MODEL = {"id": "gpt-99", "match": {"equals": "gpt-99"}, "prices": {"input_mtok": 3, "output_mtok": 10}}
TABLE = {"units": {}, "providers": [{"id": "openai", "name": "OpenAI", "api_pattern": "x", "models": [MODEL]}]}
CONFIG = '[prices]\ntable = "saved/prices.json"\n[prices.models."house-7b"]\ninput = 0.1\noutput = 1\n'
DIRECT = {"NO_PROXY": "127.0.0.1", "no_proxy": "127.0.0.1"}


@pytest.fixture
def site(tmp_path):
    (tmp_path / "table.json").write_text(json.dumps(TABLE))
    (tmp_path / "page.html").write_text("<html>Sign in</html>")
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as http:
        threading.Thread(target=http.serve_forever, args=(0.02,)).start()
        yield f"http://127.0.0.1:{http.server_port}"
        http.shutdown()


def send_call(server, model):
    run = Run(Random(), time_ns() - 60 * SECOND)
    run.spans.clear()
    usage = {"gen_ai.usage.input_tokens": 1000, "gen_ai.usage.output_tokens": 100}
    call = {"gen_ai.operation.name": "chat", "gen_ai.provider.name": "openai", "gen_ai.request.model": model}
    run.span(run.root, "chat", 0, 1, call | usage)
    run.end("single", last_call=False)
    server.send(run.spans)
    server.wait_until_audited()
    return run.run_id


def test_a_running_server_and_reaudit_use_a_refreshed_table(start_server, site):
    server = start_server(config=CONFIG)
    assert server.run(send_call(server, "house-7b"))["spend"]["usd"] == 0.0002
    earlier = send_call(server, "gpt-99")
    refreshed = run_command("prices", "refresh", f"{site}/table.json", cwd=server.folder, env=DIRECT)
    assert (refreshed.returncode, refreshed.stderr) == (0, "")
    assert server.run(send_call(server, "gpt-99"))["spend"]["usd"] == 0.004
    assert server.run(earlier)["unpriced_models"] == ["gpt-99"]
    assert server.command("reaudit").returncode == 0
    assert server.run(earlier)["spend"]["usd"] == 0.004


def test_a_failed_refresh_keeps_the_saved_table(fanwatch, site, tmp_path):
    (tmp_path / "fanwatch.toml").write_text(CONFIG)
    assert fanwatch("prices", "refresh", "table.json").returncode == 0
    for source, cause in ((f"{site}/gone", "404"), (f"{site}/page.html", "not a genai-prices table"), ("gone", "gone")):
        failed = fanwatch("prices", "refresh", source, env=DIRECT)
        assert (failed.returncode, failed.stderr.count("\n")) == (2, 1)
        assert cause in failed.stderr
    assert json.loads((tmp_path / "saved/prices.json").read_text()) == TABLE
