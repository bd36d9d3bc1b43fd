"""Behind a real TLS proxy, under a path prefix."""

import http.client
import ssl
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest
from playwright.sync_api import expect

from tests.runs import encode
from tests.servers import build_run

PREFIX = "/tools/fanwatch"


class Forward(BaseHTTPRequestHandler):
    def forward(self):
        proxy = self.server
        if not self.path.startswith(PREFIX):
            proxy.strays.append(self.path)
            return self.send_error(404)
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        dropped = ("connection", "host") if proxy.rewrites else ("connection",)
        headers = {name: value for name, value in self.headers.items() if name.lower() not in dropped}
        upstream = http.client.HTTPConnection("127.0.0.1", proxy.upstream_port)
        try:
            upstream.request(self.command, self.path.removeprefix(PREFIX * proxy.rewrites), body, headers)
            reply = upstream.getresponse()
            self.send_response_only(reply.status)
            for name, value in reply.getheaders():
                if name.lower() != "transfer-encoding":
                    self.send_header(name, value)
            self.end_headers()
            self.wfile.write(reply.read())
        finally:
            upstream.close()

    do_GET = do_POST = forward

    def log_message(self, *_):
        pass


@pytest.fixture(params=[True, False], ids=["strips the prefix and the host", "passes both on"])
def proxy(request, tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    make = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=proxy -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*make.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    with ThreadingHTTPServer(("127.0.0.1", 0), Forward) as proxy:
        proxy.socket = tls.wrap_socket(proxy.socket, server_side=True, do_handshake_on_connect=False)
        proxy.handle_error = lambda *_: None  # browsers drop connections as they please
        proxy.rewrites, proxy.strays, proxy.trust = request.param, [], ssl.create_default_context(cafile=certificate)
        threading.Thread(target=proxy.serve_forever).start()
        yield proxy
        proxy.shutdown()


def test_senders_and_browsers_work_through_it(proxy, start_server, browser):
    public_url = f"https://127.0.0.1:{proxy.server_port}{PREFIX}"
    env = {"FANWATCH_PUBLIC_URL": public_url, "FANWATCH_INGEST_TOKEN": "send", "FANWATCH_VIEWER_TOKEN": "read"}
    server = start_server(env=env)
    proxy.upstream_port = server.port

    headers = {"content-type": "application/x-protobuf", "authorization": "Bearer send"}
    body = encode(build_run("refused_and_hidden", run_id="a/b")[0])
    with httpx.Client(verify=proxy.trust, trust_env=False, timeout=None) as client:
        client.post(f"{public_url}/v1/traces", content=body, headers=headers).raise_for_status()
        assert client.get(f"{public_url}/api/v1/stats").status_code == 401
    server.wait_until_audited()
    assert server.get("/openapi.json")["servers"] == [{"url": PREFIX}]

    with browser.new_context(ignore_https_errors=True) as context:
        page = context.new_page()
        page.goto(f"{public_url}/runs")
        page.get_by_label("Viewer token").fill("read")
        page.get_by_role("button", name="Sign in").click()
        page.locator(f'a[href^="{PREFIX}/runs/a%2Fb"]').first.click()
        page.wait_for_url(f"{public_url}/runs/a%2Fb*")
        page.reload()
        expect(page.get_by_text(server.run("a/b")["summary"]).first).to_be_visible()
        [cookie] = context.cookies()
    assert (cookie["secure"], cookie["path"]) == (True, PREFIX)
    assert not proxy.strays
