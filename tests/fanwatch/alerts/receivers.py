"""Real HTTP and SMTP servers on loopback, which keep what they are sent."""

import email
import email.policy
import json
import socket
import threading
import time
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from aiosmtpd.controller import Controller


@dataclass
class Post:
    path: str
    headers: dict
    body: bytes
    status: int
    at: float  # time.perf_counter()

    @property
    def json(self):
        return json.loads(self.body)


class Hook:
    """`reply(body)` gives the status and headers of each answer, and may block."""

    def __init__(self):
        self.posts, self.port, self._server = [], 0, None
        self.reply = lambda body: (200, {})
        self.up()

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}/hook"

    @property
    def alerts(self):
        """The bodies that it accepted."""
        return [post.json for post in self.posts if post.status < 300]

    def up(self):
        hook = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers["content-length"]))
                post = Post(self.path, {k.lower(): v for k, v in self.headers.items()}, body, 999, time.perf_counter())
                hook.posts.append(post)
                post.status, headers = hook.reply(body)
                self.send_response(post.status)
                for name, value in (headers | {"content-length": "2"}).items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(b"ok")

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", self.port), Handler)
        self._server.handle_error = lambda *_: None  # a sender that was killed
        self.port = self._server.server_port
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def down(self):
        if self._server:
            self._server.shutdown()
            self._server.server_close()
            self._server = None


class Mailbox:
    def __init__(self):
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self.mails, self.answer = [], "250 OK"
        self._controller = Controller(self, hostname="127.0.0.1", port=self.port, ready_timeout=60)
        self._controller.start()

    @property
    def url(self):
        return f"mailto://127.0.0.1:{self.port}?from=fanwatch@example.com&to=oncall@example.com"

    async def handle_DATA(self, server, session, envelope):
        if self.answer.startswith("2"):
            self.mails.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
        return self.answer

    def close(self):
        self._controller.stop()
