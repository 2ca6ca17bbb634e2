"""One piece of work for a worker, from the queue to its ending."""

import math
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import anyio

from skillrack.api.context import CallDetails
from skillrack.api.errors import SkillError
from skillrack.runtime import messages
from skillrack.runtime.messages import Done, Failed

Progress = Callable[[float, float | None, str | None], Awaitable[None]]
"""Takes how much is done, the total, and a message."""
NestedCall = Callable[[str, dict[str, Any]], Awaitable[dict[str, Any]]]
"""Takes a skill's name and its arguments. Returns the outcome: `data`, `parts` or `error`."""
Stage = Literal["queued", "starting", "running"]
"""A job waits for a worker, then for that worker to import the code, and is then sent to it. A worker that is busy
computing may hand it back to the queue."""

_MAX_PENDING_PROGRESS = 256


def no_worker_in_time(skill_name: str) -> SkillError:
    """The error for a job that never left the queue."""
    advice = "Try again. If this is common, the user can raise its `workers` or limits.max_workers."
    return SkillError(f"No worker came free in time for {skill_name}, so it was not run. {advice}", code="busy")


def _no_details() -> CallDetails:
    return CallDetails(call_id="", workspace="", data_dir="", user_dir="", secrets={})


@dataclass(slots=True, eq=False)
class Job:
    """One attempt at a call. A job with no arguments is a probe: it ends as soon as the code has been imported."""

    arguments_json: str | None = None
    details: CallDetails = field(default_factory=_no_details)
    on_progress: Progress | None = None
    on_nested_call: NestedCall | None = None
    deadline: float = math.inf
    """When its call runs out of time, by AnyIO's clock."""

    # The rest is kept by the worker that has the job.
    stage: Stage = "queued"
    admitted: float = 0
    """The monotonic time at which it left the queue."""
    began: float = 0
    """The monotonic time at which it was sent to the worker."""
    has_shared_worker: bool = False
    """Whether another job has run in its worker at the same time."""
    ending: Done | Failed | Exception | None = None
    """The worker's last message about it, or the error to raise if the worker was lost. None until it has ended."""
    refused_hosts: Sequence[str] = ()
    """For a worker that runs other programs, each `host:port` that it was refused while the job ran."""
    stderr_tail: Callable[[], str] = str
    """For a worker that has an MCP server, gives the last lines that it printed."""
    nested_call_count: int = 0
    """How many of its nested calls are under way."""

    _progress: deque[messages.Progress] = field(default_factory=lambda: deque(maxlen=_MAX_PENDING_PROGRESS))
    _has_news: anyio.Event | None = None
    _nested_scopes: set[anyio.CancelScope] = field(default_factory=set)
    _is_closed: bool = False

    @property
    def is_probe(self) -> bool:
        return self.arguments_json is None

    async def wait(self) -> Done | Failed:
        """The worker's last message about the job. Raises if the worker was lost.

        Progress is passed on from here, so that it keeps its order and comes before the result.
        """
        while True:
            while self._progress and self.on_progress:
                report = self._progress.popleft()
                await self.on_progress(report["done"], report["total"], report["message"])
            if isinstance(self.ending, Exception):
                raise self.ending
            if self.ending is not None:
                return self.ending
            self._has_news = anyio.Event()
            await self._has_news.wait()

    def add_progress(self, report: messages.Progress) -> None:
        if self.on_progress:
            self._progress.append(report)
            self._wake()

    def end(self, ending: Done | Failed | Exception) -> None:
        self.ending = ending
        self._wake()

    async def make_nested_call(self, name: str, arguments: dict[str, Any]) -> dict[str, Any] | None:
        """Call another skill for this job. Returns the outcome, or None if the job is closed before that ends."""
        if self._is_closed:
            return None
        if self.on_nested_call is None:
            return {"error": SkillError("No calls can be made from here.", code="permission_denied").to_json()}
        with anyio.CancelScope() as scope:
            self._nested_scopes.add(scope)
            try:
                return await self.on_nested_call(name, arguments)
            finally:
                self._nested_scopes.remove(scope)
        return None

    def close(self) -> None:
        """Cancel the job's nested calls, since nobody waits for them any more."""
        self._is_closed = True
        for scope in self._nested_scopes:
            scope.cancel()

    def _wake(self) -> None:
        if self._has_news is not None:
            self._has_news.set()
