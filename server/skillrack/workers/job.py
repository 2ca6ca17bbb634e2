"""What is run, and one request to run it."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Coroutine
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from skillrack.api.context import Frame
from skillrack.policy.confinement import Confinement
from skillrack.problems import Problem
from skillrack.skills.code import Code

_PENDING_PROGRESS = 256


@dataclass(frozen=True, eq=False)
class Program:
    """All that a worker is started with. Calls share a worker if their programs have the same `key`."""

    name: str
    code: Code
    redact: Callable[[str], str]
    on_import: Callable[[Problem | None], None] = lambda problem: None
    is_skill: bool = True
    confinement: Confinement | None = None
    packages: str | None = None
    """The folder of its dependencies."""
    scratch: str | None = None
    """Where its temporary folder is made."""
    max_memory: int | None = None

    @cached_property
    def key(self) -> str:
        """Text, whose hash is kept: every call looks it up."""
        return repr((self.name, self.code.identity, self.confinement, self.packages, self.max_memory))


class ImportFault(Exception):
    def __init__(self, problem: Problem, *, crashed: bool) -> None:
        super().__init__(str(problem))
        self.problem = problem
        self.crashed = crashed


@dataclass(slots=True, eq=False)
class Job:
    request: str
    """The members of the `call` frame, as JSON text without the braces."""
    on_progress: Callable[[Frame], Awaitable[None]] | None = None
    on_ask: Callable[[Frame], Coroutine[Any, Any, Frame]] | None = None
    stage: str = "queued"
    """Then "starting", then "running"."""
    began: float = 0
    ending: Frame | Exception | None = None
    progress: deque[Frame] = field(default_factory=lambda: deque(maxlen=_PENDING_PROGRESS))
    asks: set[asyncio.Task[None]] = field(default_factory=set)
    _waiter: asyncio.Future[None] | None = None

    def wake(self) -> None:
        if self._waiter and not self._waiter.done():
            self._waiter.set_result(None)

    async def wait(self) -> Frame:
        """The `done` or `failed` frame. Progress is passed on from here, so that it keeps its order and comes first."""
        while True:
            while self.progress and self.on_progress:
                await self.on_progress(self.progress.popleft())
            if isinstance(self.ending, Exception):
                raise self.ending
            if self.ending is not None:
                return self.ending
            self._waiter = asyncio.get_running_loop().create_future()
            await self._waiter
