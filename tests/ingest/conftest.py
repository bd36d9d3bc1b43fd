import asyncio
import socket
import threading
from contextlib import ExitStack, contextmanager

import httpx
import polars as pl
import pytest
import uvicorn
from fastapi import FastAPI

from fanout.frame import SPAN_SCHEMA
from ingest.grpc import start_grpc
from ingest.http import otlp_router
from ingest.receiver import Receiver
from ingest.settings import IngestSettings


class Endpoint:
    """A receiver on both transports, with a sink that a test can hold up or break."""

    def __init__(self, **settings):
        self.frames, self.rejections, self.busy_answers = [], [], []
        self.failure = self.refusal = None
        self.sink_entered, self.sink_open = threading.Event(), threading.Event()
        self.sink_open.set()
        self.receiver = Receiver(
            IngestSettings(**settings), self._sink, self.rejections.append, lambda: self.busy_answers.append(1)
        )

    @property
    def spans(self):
        return pl.concat([SPAN_SCHEMA.to_frame(), *self.frames])

    def post(self, body, content_type="application/x-protobuf", encoding="identity", path="/v1/traces"):
        return self.client.post(
            path, content=body, headers={"Content-Type": content_type, "Content-Encoding": encoding}
        )

    def _sink(self, spans):
        self.sink_entered.set()
        self.sink_open.wait()
        if self.failure:
            raise self.failure
        self.frames.append(spans)

    @contextmanager
    def serving(self):
        app = FastAPI()
        app.include_router(otlp_router(self.receiver))
        http = uvicorn.Server(uvicorn.Config(app, log_config=None, ws="none"))
        listener, ready = socket.create_server(("127.0.0.1", 0)), threading.Event()
        self.url = f"http://127.0.0.1:{listener.getsockname()[1]}"

        async def serve():
            grpc = await start_grpc(self.receiver, "127.0.0.1", 0, lambda _: self.refusal)
            self.grpc_port = grpc.port
            ready.set()
            await http.serve([listener])
            await grpc.stop()

        thread = threading.Thread(target=lambda: asyncio.run(serve()))
        self.receiver.start()
        thread.start()
        assert ready.wait(60)
        try:
            with httpx.Client(base_url=self.url, timeout=60, trust_env=False) as self.client:
                yield self
        finally:
            self.sink_open.set()
            http.should_exit = True
            thread.join()
            self.receiver.close()


@pytest.fixture
def start_endpoint():
    with ExitStack() as stack:
        yield lambda **settings: stack.enter_context(Endpoint(**settings).serving())


@pytest.fixture
def endpoint(start_endpoint):
    return start_endpoint(max_request_mib=1, max_queue_mib=1)
