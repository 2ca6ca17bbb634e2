"""Lets a few of a reload's imports run at a time, in order, unless a call is waiting for one."""

from collections import Counter
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager

import anyio

from skillrack.skills.location import path_of_location


class Turns:
    """A semaphore whose queue can be skipped. Each import is known by the folder or file of its code."""

    def __init__(self, at_once: int) -> None:
        self._semaphore = anyio.Semaphore(at_once, fast_acquire=True)
        self._waiting: dict[anyio.CancelScope, str] = {}
        self._hurried: Counter[str] = Counter()
        self._hurry_ended = anyio.Event()

    @asynccontextmanager
    async def take(self, location: str) -> AsyncIterator[None]:
        """Run a block when its turn has come, or as soon as it is hurried."""
        path = path_of_location(location)
        has_turn = False
        try:
            if path not in self._hurried:
                with self._skippable(path):
                    must_queue = self._semaphore.value == 0
                    await self._semaphore.acquire()
                    has_turn = True
                    while must_queue and self._hurried:  # The queue stands still, to leave the cores to the call.
                        await self._hurry_ended.wait()
            yield
        finally:
            if has_turn:
                self._semaphore.release()

    @contextmanager
    def hurry(self, location: str) -> Iterator[None]:
        """While the block runs, this location's imports need not wait, and the queue does."""
        path = path_of_location(location)
        for scope, waiting_path in self._waiting.items():
            if waiting_path == path:
                scope.cancel()
        self._hurried[path] += 1
        try:
            yield
        finally:
            self._hurried -= Counter([path])  # This also drops a count that has reached zero.
            self._hurry_ended.set()
            self._hurry_ended = anyio.Event()

    @contextmanager
    def _skippable(self, path: str) -> Iterator[None]:
        """Leave the block early if the path is hurried."""
        with anyio.CancelScope() as scope:
            self._waiting[scope] = path
            try:
                yield
            finally:
                del self._waiting[scope]
