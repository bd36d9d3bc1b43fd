"""Runs commands' operations in the server, and streams their progress back as lines of JSON."""

import asyncio
import logging
import threading
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version

import msgspec
from fastapi import APIRouter, Request
from fastapi.responses import StreamingResponse
from pydantic import ValidationError

from fanwatch.errors import UserError, explain
from fanwatch.operations.base import Workspace, all_operations
from fanwatch.operations.messages import ROUTE, Done, Failed, Message, Step
from fanwatch.terminal import Progress, plain

log = logging.getLogger(__name__)


class Admin:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._threads = ThreadPoolExecutor(thread_name_prefix="operation")
        self._closing = threading.Event()

    def router(self) -> APIRouter:
        router = APIRouter(include_in_schema=False)
        router.add_api_route(f"{ROUTE}/{{name}}", self._perform, methods=["POST"])
        return router

    def close(self) -> None:
        """Stops each operation at its next step, and waits for that."""
        self._closing.set()
        self._threads.shutdown()

    async def _perform(self, name: str, request: Request) -> StreamingResponse:
        return StreamingResponse(self._messages(name, await request.body()), media_type="application/x-ndjson")

    async def _messages(self, name: str, body: bytes) -> AsyncIterator[bytes]:
        loop = asyncio.get_running_loop()
        messages: asyncio.Queue[Message] = asyncio.Queue()
        abandoned = threading.Event()

        def progress(step: str, done: int, total: int | None) -> None:
            if abandoned.is_set() or self._closing.is_set():
                raise UserError("The server is stopping. Run the command again.")
            loop.call_soon_threadsafe(messages.put_nowait, Step(plain(step), done, total))

        self._threads.submit(lambda: loop.call_soon_threadsafe(messages.put_nowait, self._run(name, body, progress)))
        try:
            while True:
                message = await messages.get()
                yield msgspec.json.encode(message) + b"\n"
                if not isinstance(message, Step):
                    return
        finally:
            abandoned.set()

    def _run(self, name: str, body: bytes, progress: Progress) -> Done | Failed:
        try:
            operation = all_operations()[name].model_validate_json(body)
        except (KeyError, ValidationError):
            return Failed(f"The server, fanwatch {version('fanwatch')}, does not know this command. Restart it.")
        try:
            return Done(operation.result_type().dump_json(operation.run(self._workspace, progress)))
        except Exception as error:
            if (message := explain(error)) is None:
                log.exception("%s failed", name)
            return Failed(plain(message or f"The server failed with {type(error).__name__}. Its log has the details."))
