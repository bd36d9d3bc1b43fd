"""Who gets in: with the defaults, and with tokens."""

import re
import stat

import grpc
import httpx
import pytest
from google.rpc.status_pb2 import Status
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2_grpc import TraceServiceStub
from playwright.sync_api import expect

from fanwatch.address_file import address_file
from tests.runs import encode
from tests.servers import build_run

TOKENS = {"FANWATCH_INGEST_TOKEN": "for-senders", "FANWATCH_VIEWER_TOKEN": "for-readers"}
PROTOBUF = {"content-type": "application/x-protobuf"}
UNLISTED_ROUTES = [
    *(("GET", page) for page in ("/", "/runs", "/runs/x", "/cost", "/alerts", "/setup", "/login", "/unknown")),
    *(("GET", path) for path in ("/openapi.json", "/_dash-layout", "/_dash-dependencies", "/assets/theme.css")),
    *(("GET", path) for path in ("/healthz/", "/healthz%0A", "/healthz/..%2Fmetrics", "/%2Fapi/v1/stats")),
    *(("POST", path) for path in ("/_dash-update-component", "/v1/traces", "/v1/logs", "/admin/operations/Backup")),
    ("OPTIONS", "/v1/traces"),
]


@pytest.fixture(scope="module")
def open_server(start_module_server):
    return start_module_server(config='allowed_hosts = ["listed.test"]')


@pytest.fixture(scope="module")
def guarded(start_module_server):
    return start_module_server(env=TOKENS)


def ask(server, method, path, token=None, headers=None, **more):
    bearer = {"authorization": f"Bearer {token}"} if token else {}
    return server.http.send(httpx.Request(method, server.url + path, headers=bearer | (headers or {}), **more))


def routes(server):
    paths = server.get("/openapi.json")["paths"]
    listed = [(method.upper(), re.sub("{.*}", "x", path)) for path in paths for method in paths[path]]
    return [route for route in listed + UNLISTED_ROUTES if route[1] != "/healthz"]


@pytest.mark.parametrize(
    "headers",
    [
        {"host": "rebound.test"},
        {"host": "localhost.rebound.test"},
        {"host": "127.0.0.1.rebound.test:4318"},
        {"host": "[broken"},
        {"origin": "https://other.test"},
        {"origin": "http://127.0.0.1:1"},
        {"origin": "null"},
        {"origin": "http://listed.test:3000"},
        {"sec-fetch-site": "cross-site", "sec-fetch-dest": "script"},
    ],
    ids=str,
)
def test_another_site_is_refused_on_every_route(open_server, headers):
    for method, path in [*routes(open_server), ("POST", "/login")]:
        reply = ask(open_server, method, path, headers=headers)
        assert reply.status_code == 403, path
        assert "access-control-allow-origin" not in reply.headers


@pytest.mark.parametrize(
    "headers",
    [
        {"host": "localhost:1", "origin": "http://localhost:1"},
        {"host": "[::1]:4318"},
        {"host": "Listed.test:8443"},
        {"sec-fetch-site": "cross-site", "sec-fetch-dest": "document"},
    ],
    ids=str,
)
def test_its_own_names_and_links_from_elsewhere_get_in(open_server, headers):
    assert ask(open_server, "GET", "/api/v1/stats", headers=headers).status_code == 200


def test_the_store_and_the_admin_token_are_the_owners_alone(open_server):
    open_server.send_case()
    files = list(open_server.folder.glob("store.duckdb*"))
    assert address_file(str(open_server.db)) in files
    assert {stat.S_IMODE(file.stat().st_mode) for file in files} == {0o600}


def test_commands_need_the_admin_token_even_where_no_token_is_set(open_server):
    assert ask(open_server, "POST", "/admin/operations/AwaitAudit", content="{}").status_code == 401


@pytest.mark.parametrize("env", [{}, {"FANWATCH_INGEST_TOKEN": "x"}, {**TOKENS, "FANWATCH_VIEWER_TOKEN": ""}], ids=str)
def test_it_will_not_listen_beyond_loopback_without_both_tokens(fanwatch, tmp_path, env):
    done = fanwatch("serve", "--host", "0.0.0.0", "--port", "0", "--db", "store.duckdb", env=env)
    assert done.returncode == 2
    assert all(variable in done.stderr for variable in TOKENS)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("token", [None, "wrong", "for-reader"])
def test_tokens_cover_every_route_but_health(guarded, token):
    for method, path in routes(guarded):
        reply = ask(guarded, method, path, token, {"cookie": f"fanwatch_session_{guarded.port}=viewer.a.b"})
        assert (reply.status_code, reply.headers["www-authenticate"]) == (401, "Bearer"), path
    assert ask(guarded, "GET", "/healthz", token).status_code == 200


def test_each_token_does_its_own_job_alone(guarded):
    for method, path in routes(guarded):
        is_for_neither = path.startswith("/admin/") or (method, path) == ("DELETE", "/api/v1/runs/x")
        rightful = None if is_for_neither else "for-senders" if path.startswith("/v1/") else "for-readers"
        for token in TOKENS.values():
            if (path, token) != ("/_dash-update-component", rightful):  # the browser test sends a real callback
                assert (ask(guarded, method, path, token).status_code in (401, 403)) == (token != rightful), path


def test_a_refused_sender_is_told_why_in_its_own_encoding(guarded):
    before = guarded.wait_until_audited()
    reply = ask(guarded, "POST", "/v1/traces", headers=PROTOBUF, content=encode(build_run()[0]))
    assert "FANWATCH_INGEST_TOKEN" in Status.FromString(reply.content).message
    assert guarded.wait_until_audited() == before


def test_grpc_needs_the_ingest_token(guarded):
    spans, expected = build_run()
    request = ExportTraceServiceRequest.FromString(encode(spans))
    with grpc.insecure_channel(f"127.0.0.1:{guarded.grpc_port}", [("grpc.enable_http_proxy", 0)]) as channel:
        export = TraceServiceStub(channel).Export
        for metadata in ([], [("authorization", "Bearer for-readers")]):
            with pytest.raises(grpc.RpcError) as refusal:
                export(request, metadata=metadata)
            assert refusal.value.code() is grpc.StatusCode.UNAUTHENTICATED
        export(request, metadata=[("authorization", "bearer for-senders")])
    guarded.wait_until_audited()
    assert guarded.run(expected["run_id"])["verdict"] == "verified"


def test_a_browser_signs_in_and_arrives_where_the_link_led(guarded, page):
    guarded.send_case("refused_and_hidden", run_id="a/b")
    link = f"{guarded.url}/runs/a%2Fb?from=alert"
    page.goto(link)
    for token in ("for-senders", "for-readers"):
        page.get_by_label("Viewer token").fill(token)
        page.get_by_role("button", name="Sign in").click()
        if token == "for-senders":
            expect(page.get_by_role("alert")).to_have_text("That is not the viewer token.")
    expect(page.get_by_text(guarded.run("a/b")["summary"]).first).to_be_visible()
    assert page.url == link

    [cookie] = page.context.cookies()
    assert cookie["httpOnly"] and "for-readers" not in cookie["value"]
    assert page.request.post(f"{guarded.url}/v1/traces", headers=PROTOBUF).status == 401
    page.request.post(f"{guarded.url}/logout")
    assert page.request.get(f"{guarded.url}/api/v1/stats").status == 401


@pytest.mark.parametrize("elsewhere", ["//other.test", "https://other.test", "/\\other.test", "/\t/other.test"])
def test_signing_in_never_leads_to_another_site(guarded, elsewhere):
    reply = ask(guarded, "POST", "/login", data={"token": "for-readers", "next": elsewhere})
    guarded.http.cookies.clear()
    assert re.match(r"/[\w%]", reply.headers["location"])


def test_a_session_outlives_a_restart_but_not_its_token(start_server):
    server = start_server(env=dict(TOKENS))
    cookie = ask(server, "POST", "/login", data={"token": "for-readers"}).headers["set-cookie"].partition(";")[0]
    assert ask(server.restart(), "GET", "/api/v1/stats", headers={"cookie": cookie}).status_code == 200
    server.env["FANWATCH_VIEWER_TOKEN"] = "changed"
    assert ask(server.restart(), "GET", "/api/v1/stats", headers={"cookie": cookie}).status_code == 401
    assert "for-readers" not in server.log
