"""How to wait: on threads or on asyncio.

The rules are written once, as coroutines over a `Runtime`. `Threads` blocks where `Tasks` suspends, so under it
`run_blocking` finishes such a coroutine with no event loop.
"""

import asyncio
import contextvars
import inspect
import threading
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from concurrent import futures
from concurrent.futures import Future
from functools import partial
from time import monotonic
from typing import Any, TypeVar

T = TypeVar("T")
R = TypeVar("R")
Lane = Callable[[], Coroutine[Any, Any, None]]


class Runtime(ABC):
    async def call(self, function: Callable[..., Any], timeout: float | None, /, *args: Any, **named: Any) -> Any:
        """Call the user's function. A late answer is a timeout even where it could not be interrupted."""
        started = monotonic()
        answer = await self._call(function, partial(function, *args, **named), timeout)
        if timeout is not None and (answer is _NO_ANSWER or monotonic() - started > timeout):
            raise TimeoutError(f"no answer within {timeout:g} s")
        return answer

    async def each(self, job: Callable[[T], Awaitable[R]], items: Sequence[T], lanes: int) -> list[R]:
        """The job's result for each item, at most `lanes` at once. No item starts after a job has raised."""
        waiting = deque(enumerate(items))
        results: dict[int, R] = {}

        async def lane() -> None:
            try:
                while True:
                    try:
                        index, item = waiting.popleft()
                    except IndexError:
                        return
                    results[index] = await job(item)
            finally:
                waiting.clear()

        lanes = min(lanes, len(items))
        await (self._side_by_side(lane, lanes) if lanes > 1 else lane())
        return [results[index] for index in range(len(items))]

    @abstractmethod
    def check(self, function: Callable[..., Any]) -> None:
        """Raise if this runtime cannot call the function."""

    @abstractmethod
    async def wait(self, future: Future[T]) -> T: ...

    @abstractmethod
    async def _call(self, function: Callable[..., Any], bound: Callable[[], Any], timeout: float | None) -> Any: ...

    @abstractmethod
    async def _side_by_side(self, lane: Lane, count: int) -> None: ...


class Threads(Runtime):
    def check(self, function: Callable[..., Any]) -> None:
        if _is_async(function):
            raise _needs_asyncio(function)

    async def wait(self, future: Future[T]) -> T:
        return future.result()

    async def _call(self, function: Callable[..., Any], bound: Callable[[], Any], timeout: float | None) -> Any:
        if timeout is None:
            answer = bound()
        else:
            done, _ = futures.wait([_on_thread(bound)], timeout)
            answer = done.pop().result() if done else _NO_ANSWER
        if inspect.iscoroutine(answer):
            answer.close()
            raise _needs_asyncio(function)
        return answer

    async def _side_by_side(self, lane: Lane, count: int) -> None:
        lanes = [_on_thread(lambda: run_blocking(lane())) for _ in range(count)]
        futures.wait(lanes)
        for finished in lanes:
            finished.result()


class Tasks(Runtime):
    def check(self, function: Callable[..., Any]) -> None:
        """Any will do: a plain function gets a thread, so that it cannot block the loop."""

    async def wait(self, future: Future[T]) -> T:
        return await asyncio.wrap_future(future)

    async def _call(self, function: Callable[..., Any], bound: Callable[[], Any], timeout: float | None) -> Any:
        try:
            async with asyncio.timeout(timeout) as deadline:
                answer = bound() if _is_async(function) else await self.wait(_on_thread(bound))
                return await answer if inspect.isawaitable(answer) else answer
        except TimeoutError:
            if deadline.expired():
                return _NO_ANSWER
            raise
        except asyncio.CancelledError as error:
            task = asyncio.current_task()
            if task and task.cancelling():
                raise
            # Something that the function awaited was cancelled. That is its failure, not the end of the dispatch.
            raise futures.CancelledError("something that it awaited was cancelled") from error

    async def _side_by_side(self, lane: Lane, count: int) -> None:
        try:
            async with asyncio.TaskGroup() as group:
                for _ in range(count):
                    group.create_task(lane())
        except BaseExceptionGroup as errors:
            first = errors.exceptions[0]
            raise first from first.__cause__


THREADS = Threads()
TASKS = Tasks()
_NO_ANSWER = object()


def run_blocking(coroutine: Coroutine[Any, Any, T]) -> T:
    try:
        coroutine.send(None)
    except StopIteration as finished:
        result: T = finished.value
        return result
    raise AssertionError("A coroutine suspended under Threads.")


def _on_thread(function: Callable[[], T]) -> Future[T]:
    """A daemon thread and not a pool's, so that a call that hangs delays neither other calls nor the exit."""
    future: Future[T] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(function())
        except StopIteration as error:  # an asyncio future cannot hold one, and would never finish
            future.set_exception(RuntimeError(f"raised {error!r}"))
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=contextvars.copy_context().run, args=[run], name="fanwatch", daemon=True).start()
    return future


def _is_async(function: Callable[..., Any]) -> bool:
    return inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(type(function).__call__)


def _needs_asyncio(function: Callable[..., Any]) -> TypeError:
    return TypeError(
        f"{getattr(function, '__name__', function)} is async. Use `await amap(...)` or `await avote(...)`."
    )
