"""How to wait: on threads or on asyncio.

The rules are written once, as coroutines over a `Runtime`. `Threads` blocks where `Tasks` suspends, so under it
`run_blocking` finishes such a coroutine with no event loop.
"""

import asyncio
import inspect
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from concurrent import futures
from concurrent.futures import Future
from functools import partial
from queue import Empty, SimpleQueue
from time import monotonic
from typing import Any, TypeVar

from fanwatch_sdk.threads import LoopInbox, Outcome, on_thread

T = TypeVar("T")
R = TypeVar("R")
Lane = Callable[[], Coroutine[Any, Any, None]]


class Runtime(ABC):
    async def call(self, function: Callable[..., Any], timeout: float | None, /, *args: Any, **named: Any) -> Any:
        """Call the user's function. A late answer is a timeout even where it could not be interrupted."""
        bound = partial(function, *args, **named)
        if timeout is None:
            return await self._call(bound)
        started = monotonic()
        answer = await self._call_within(timeout, bound)
        if answer is _NO_ANSWER or monotonic() - started > timeout:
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
    async def _call(self, bound: partial[Any]) -> Any: ...

    @abstractmethod
    async def _call_within(self, timeout: float, bound: partial[Any]) -> Any: ...

    @abstractmethod
    async def _side_by_side(self, lane: Lane, count: int) -> None: ...


class Threads(Runtime):
    def check(self, function: Callable[..., Any]) -> None:
        if _is_async(function):
            raise _needs_asyncio(function)

    async def wait(self, future: Future[T]) -> T:
        return future.result()

    async def _call(self, bound: partial[Any]) -> Any:
        return _plain_answer(bound, bound())

    async def _call_within(self, timeout: float, bound: partial[Any]) -> Any:
        outcomes: SimpleQueue[Outcome] = SimpleQueue()
        on_thread(bound, outcomes.put)
        try:
            outcome = outcomes.get(timeout=timeout)
        except Empty:
            return _NO_ANSWER
        return _plain_answer(bound, outcome.unwrap())

    async def _side_by_side(self, lane: Lane, count: int) -> None:
        outcomes: SimpleQueue[Outcome] = SimpleQueue()
        for _ in range(count):
            on_thread(lambda: run_blocking(lane()), outcomes.put)
        for outcome in [outcomes.get() for _ in range(count)]:
            outcome.unwrap()


class Tasks(Runtime):
    """On the running event loop."""

    def __init__(self) -> None:
        self._inbox = LoopInbox()

    def check(self, function: Callable[..., Any]) -> None:
        """Any will do: a plain function gets a thread, so that it cannot block the loop."""

    async def wait(self, future: Future[T]) -> T:
        return await asyncio.wrap_future(future)

    async def _call(self, bound: partial[Any]) -> Any:
        try:
            answer = bound() if _is_async(bound.func) else (await self._inbox.run(bound)).unwrap()
            return await answer if inspect.isawaitable(answer) else answer
        except asyncio.CancelledError as error:
            task = asyncio.current_task()
            if task and task.cancelling():
                raise
            # Something that the function awaited was cancelled. That is its failure, not the end of the dispatch.
            raise futures.CancelledError("something that it awaited was cancelled") from error

    async def _call_within(self, timeout: float, bound: partial[Any]) -> Any:
        try:
            async with asyncio.timeout(timeout) as deadline:
                return await self._call(bound)
        except TimeoutError:
            if deadline.expired():
                return _NO_ANSWER
            raise

    async def _side_by_side(self, lane: Lane, count: int) -> None:
        try:
            async with asyncio.TaskGroup() as group:
                for _ in range(count):
                    group.create_task(lane())
        except BaseExceptionGroup as errors:
            first = errors.exceptions[0]
            raise first from first.__cause__


THREADS = Threads()
_NO_ANSWER = object()


def run_blocking(coroutine: Coroutine[Any, Any, T]) -> T:
    try:
        coroutine.send(None)
    except StopIteration as finished:
        result: T = finished.value
        return result
    raise AssertionError("A coroutine suspended under Threads.")


def _plain_answer(bound: partial[Any], answer: object) -> object:
    if inspect.iscoroutine(answer):
        answer.close()
        raise _needs_asyncio(bound.func)
    return answer


def _is_async(function: Callable[..., Any]) -> bool:
    """As far as can be told before calling it. A lambda, say, may still return a coroutine."""
    return inspect.iscoroutinefunction(function)


def _needs_asyncio(function: Callable[..., Any]) -> TypeError:
    return TypeError(
        f"{getattr(function, '__name__', function)} is async. Use `await amap(...)` or `await avote(...)`."
    )
