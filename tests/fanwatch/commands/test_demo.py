import re
import subprocess

import httpx

from tests.servers import FANWATCH, PATIENCE, environment


def test_the_demo_serves_samples_and_touches_nothing_of_the_users(tmp_path):
    (tmp_path / "fanwatch.toml").write_text("db = 'real.duckdb'\nwebhook = 'would be refused if it were read'")
    env = environment({"TMPDIR": str(tmp_path)})
    command = [*FANWATCH, "demo", "--port", "0"]
    with subprocess.Popen(command, cwd=tmp_path, env=env, stdout=subprocess.PIPE, text=True) as demo:
        try:
            url = next(match[1] for line in demo.stdout if (match := re.search(r"Dashboard +(\S+)", line)))
            with httpx.Client(base_url=url, timeout=PATIENCE, trust_env=False) as client:
                for verdict in ("verified", "hidden_gap", "running"):
                    assert client.get("/api/v1/runs", params={"verdict": verdict}).json()["runs"]
                assert client.get("/").status_code == 200
        finally:
            demo.terminate()
    assert demo.returncode == 0
    assert [file.name for file in tmp_path.iterdir()] == ["fanwatch.toml"]
