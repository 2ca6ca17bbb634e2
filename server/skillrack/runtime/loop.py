"""A worker's one lasting event loop, so that a client or pool made in one call still works in the next."""

import contextlib
import inspect
import threading
from collections.abc import Awaitable, Callable, Coroutine
from functools import partial
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop
    from concurrent.futures import Future


class EventLoop:
    """The asyncio loop that runs a skill's coroutines.

    asyncio is imported on first use: it would double the memory of every sync worker.
    """

    def __init__(self) -> None:
        self._loop: AbstractEventLoop | None = None
        self._lock = threading.Lock()

    def create(self) -> None:
        """Make the loop, for a caller that goes on to `run_here`."""
        import asyncio

        self._loop = asyncio.new_event_loop()

    def run_here(self) -> None:
        """Run the loop on this thread, for ever."""
        assert self._loop
        while True:
            with contextlib.suppress(SystemExit, KeyboardInterrupt):  # A task raised it. Its awaiter gets it too.
                self._loop.run_forever()

    def start(self, work: Coroutine[Any, Any, Any]) -> "Future[Any]":
        """Run a coroutine as a task, from any thread. If there is no loop yet, one is started on a new thread."""
        import asyncio

        with self._lock:
            if self._loop is None:
                self.create()
                threading.Thread(target=self.run_here, daemon=True).start()
        assert self._loop
        return asyncio.run_coroutine_threadsafe(work, self._loop)

    def canceller(self) -> Callable[[], object]:
        """For the running task: a function with which any thread can cancel it."""
        import asyncio

        task = asyncio.current_task()
        assert task
        return partial(task.get_loop().call_soon_threadsafe, task.cancel)

    def finish(self, value: Any) -> Any:
        """The value or, if it is awaitable, its result. For a thread other than the loop's."""
        if not inspect.isawaitable(value):
            return value
        task = self.start(_awaited(value))
        try:
            while not task.done():  # In steps, since a cancellation reaches this thread only between lines.
                with contextlib.suppress(TimeoutError):
                    task.exception(timeout=0.05)
            return task.result()
        finally:
            task.cancel()


async def _awaited(value: Awaitable[Any]) -> Any:
    return await value
