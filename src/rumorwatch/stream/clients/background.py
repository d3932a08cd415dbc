"""Lets ordinary functions use Kafka's asynchronous clients, whether or not the caller has an event loop running.

`asyncio.run` fails inside a running loop, as in Jupyter. So the work gets a loop of its own in another thread.
"""

import asyncio
import threading
import weakref
from collections import deque
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterator
from concurrent.futures import Future
from contextlib import closing, contextmanager
from typing import Any, Self

# Cleanup gets this long before it is cancelled too. Stopping a consumer and a producer takes at most four seconds.
_CLEANUP_S = 5


def run_blocking[T](work: Awaitable[T]) -> T:
    """Waits for the work and returns its result. Ctrl-C cancels the work, and waits until it has cleaned up."""
    with closing(_BackgroundLoop()) as loop:
        return loop.submit(work).result()


class BackgroundIterator[T]:
    """Gives the items of an asynchronous generator's batches to either `for` or `async for`.

    The generator is closed as soon as this iterator is dropped, which happens when a loop over it is left.
    A plain asynchronous generator would be closed only later, or never if its event loop ends first.
    """

    def __init__(self, batches: AsyncGenerator[list[T]]) -> None:
        self._batches, self._loop = batches, _BackgroundLoop(on_close=batches.aclose)
        self._items: deque[T] = deque()
        self._close = weakref.finalize(self, self._loop.close)

    def __iter__(self) -> Self:
        return self

    def __aiter__(self) -> Self:
        return self

    def __next__(self) -> T:
        while not self._items and self._close.alive:
            with self._closing_on_error():
                self._store(self._request_batch().result())
        if not self._items:
            raise StopIteration
        return self._items.popleft()

    async def __anext__(self) -> T:
        while not self._items and self._close.alive:
            with self._closing_on_error():
                # The shield leaves cancellation to `_close`. A second cancellation would cut the cleanup short.
                self._store(await asyncio.shield(asyncio.wrap_future(self._request_batch())))
        if not self._items:
            raise StopAsyncIteration
        return self._items.popleft()

    def _request_batch(self) -> Future[list[T] | None]:
        return self._loop.submit(anext(self._batches, None))

    def _store(self, batch: list[T] | None) -> None:
        if batch is None:
            self._close()
        else:
            self._items += batch

    @contextmanager
    def _closing_on_error(self) -> Iterator[None]:
        """An error's traceback keeps this iterator alive, so the generator has to be closed here."""
        try:
            yield
        except BaseException:
            self._close()
            raise


class _BackgroundLoop:
    """An event loop in a thread of its own. It is given one piece of work at a time."""

    def __init__(self, on_close: Callable[[], Awaitable[None]] | None = None) -> None:
        self._loop, self._closing, self._on_close = asyncio.new_event_loop(), asyncio.Event(), on_close
        self._task: asyncio.Task[Any] | None = None
        self._thread = threading.Thread(target=self._serve, name="rumorwatch-kafka", daemon=True)
        self._thread.start()

    def submit[T](self, work: Awaitable[T]) -> Future[T]:
        async def run() -> T:
            self._task = asyncio.current_task()
            return await work

        return asyncio.run_coroutine_threadsafe(run(), self._loop)

    def close(self) -> None:
        """Cancels unfinished work, and returns once the thread has ended."""
        self._loop.call_soon_threadsafe(self._closing.set)
        if threading.current_thread() is not self._thread:  # the garbage collector may call this from any thread
            self._thread.join()

    def _serve(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._wait_until_closed())

    async def _wait_until_closed(self) -> None:
        """The work is cancelled alone at first, since its cleanup needs the clients' own tasks to be running."""
        await self._closing.wait()
        await asyncio.sleep(0)  # lets work that was submitted just now start
        while self._task and self._task.cancel():
            await asyncio.wait([self._task], timeout=_CLEANUP_S)
        if self._on_close:
            await self._on_close()
