"""As much of ClickHouse's HTTP interface as clickhouse-connect uses, in front of the embedded engine.

With it several processes share the real engine, which cannot listen on a port itself.
"""

import base64
import re
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import chdb

PASSWORD = "s3cr/t@pa:ss"
_LOGIN = "Basic " + base64.b64encode(f"fanwatch:{PASSWORD}".encode()).decode()
_OF_THE_TRANSPORT = re.compile("query|query_id|database|wait_end_of_query|client_protocol_version|.*http.*")


class Gateway:
    def __init__(self, folder, port=0):
        self.is_away = False  # then it hangs up on every request
        self._folder, self._idle = str(folder), {}
        self._server = ThreadingHTTPServer(("127.0.0.1", port), _Handler)
        self._server.gateway, self._server.handle_error = self, lambda *_: None  # a client that was killed
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def url(self, database):
        return f"clickhouse://fanwatch:{PASSWORD}@127.0.0.1:{self._server.server_port}/{database}"

    def answer(self, options, body):
        setup = [f"SET {name} = '{value}'" for name, value in options.items() if not _OF_THE_TRANSPORT.fullmatch(name)]
        setup += [f"USE {options['database']}"] if "database" in options else []
        idle = self._idle.setdefault(tuple(setup), [])
        try:
            connection = idle.pop()
        except IndexError:
            connection = chdb.connect(self._folder)
            for statement in setup:
                connection.query(statement)
        try:
            return _execute(connection, f"{options.get('query', '')} ".lstrip().encode() + body)
        finally:
            idle.append(connection)

    def close(self):
        self.is_away = True
        self._server.shutdown()
        self._server.server_close()
        for idle in list(self._idle.values()):
            while idle:
                idle.pop().close()


def _execute(connection, request):
    if insert := re.match(rb"(INSERT INTO [^\n]*?) FORMAT Arrow\s", request):
        with tempfile.NamedTemporaryFile() as rows:
            rows.write(request[insert.end() :])
            rows.flush()
            return connection.query(f"{insert[1].decode()} FROM INFILE '{rows.name}' FORMAT Arrow").bytes()
    return connection.query(request.decode(), "TabSeparated").bytes()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        gateway, length = self.server.gateway, int(self.headers["content-length"])
        if len(body := self.rfile.read(length)) < length or gateway.is_away:
            self.close_connection = True
            return
        try:
            if self.headers["authorization"] != _LOGIN:
                raise RuntimeError("Code: 516. DB::Exception: Authentication failed. (AUTHENTICATION_FAILED)")
            answer = gateway.answer(dict(parse_qsl(urlsplit(self.path).query)), body)
            self.send_response(200)
        except RuntimeError as error:
            answer = str(error).encode()
            self.send_response(500)
            self.send_header("X-ClickHouse-Exception-Code", re.search(r"Code: (\d+)", str(error))[1])
        self.send_header("Content-Length", str(len(answer)))
        self.end_headers()
        self.wfile.write(answer)

    def log_message(self, *_):
        pass
