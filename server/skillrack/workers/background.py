"""Runs the tasks that belong to no call: starting workers, timers, installs and nested calls."""

import contextlib
import logging
import math
from collections.abc import AsyncIterator, Awaitable, Callable
from functools import partial

import anyio
from anyio.abc import TaskGroup

from skillrack.tasks import side_tasks

logger = logging.getLogger(__name__)

Work = Callable[[], Awaitable[None]]


class Background:
    """A task group that can be given work from anywhere, and in which one task's failure spares the others.

    Work is passed through a queue because a worker's pipes report in plain callbacks, where AnyIO cannot start a task.
    """

    def __init__(self) -> None:
        self._to_start, self._queued = anyio.create_memory_object_stream[Work](math.inf)

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Run the tasks while the block does, then cancel them."""
        with self._to_start, self._queued:
            async with side_tasks() as tasks:
                tasks.start_soon(self._start_queued, tasks)
                yield

    def start(self, work: Work) -> None:
        """Start a task soon. Once `running` has ended, this does nothing."""
        with contextlib.suppress(anyio.ClosedResourceError):
            self._to_start.send_nowait(work)

    def call_later(self, seconds: float, function: Callable[[], None]) -> None:
        self.start(partial(_call_later, seconds, function))

    async def _start_queued(self, tasks: TaskGroup) -> None:
        async for work in self._queued:
            tasks.start_soon(_run_logged, work)
            with contextlib.suppress(anyio.WouldBlock):
                while True:  # A burst starts together, and not one task for each turn of the event loop.
                    tasks.start_soon(_run_logged, self._queued.receive_nowait())


async def _run_logged(work: Work) -> None:
    try:
        await work()
    except Exception:
        logger.exception("A background task failed inside skillrack")


async def _call_later(seconds: float, function: Callable[[], None]) -> None:
    await anyio.sleep(seconds)
    function()
