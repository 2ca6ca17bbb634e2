"""Runs a call in a task of its own, so that it goes on when its client stops waiting."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

import anyio
from anyio.abc import TaskGroup

from skillrack import limits
from skillrack.api.errors import SkillError
from skillrack.calls.call import Call
from skillrack.calls.outcome import Outcome
from skillrack.calls.runs.answers import still_running
from skillrack.calls.runs.live import LiveRun
from skillrack.tasks import side_tasks

Work = Callable[[], Awaitable[Outcome]]
"""Takes a call to its end, and logs it."""

_POLL_SECONDS = 0.02


class Background:
    """Hosts the background calls of one server. Only `Call.stop` ends one early."""

    _tasks: TaskGroup

    def __init__(self) -> None:
        self.count = 0
        """How many have not ended."""

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Leaving the block waits for the calls, so stop them first."""
        async with side_tasks() as self._tasks:
            yield

    def check_room(self, skill_name: str) -> None:
        if self.count >= limits.BACKGROUND_CALLS:
            message = f"{limits.BACKGROUND_CALLS} background calls are running, so {skill_name} was not run. Try later."
            raise SkillError(message, code="busy")

    def start(self, work: Work) -> anyio.TaskHandle[Outcome]:
        self.count += 1
        return self._tasks.create_task(self._run(work))

    async def start_and_wait(self, call: Call, work: Work, seconds: float) -> Outcome:
        """The call's outcome or, after so many seconds, that it is still running.

        That is said only once the run is stored, so that its id can be used, and never while the user is being asked.
        """
        live = call.run = LiveRun(call.callbacks)
        call.connect(live.callbacks)
        deadline = anyio.current_time() + seconds
        outcomes = self.start(work)
        try:
            await live.begun.wait()
            with anyio.CancelScope(deadline=deadline):
                await live.ended.wait()
            while live.is_asking_client:
                await anyio.sleep(_POLL_SECONDS)
        finally:
            live.detach_client()
        if live.ended.is_set():
            return await outcomes
        record = call.state.record
        return still_running(record.skill, record.version, record.call_id, live.progress)

    async def _run(self, work: Work) -> Outcome:
        with anyio.CancelScope(shield=True):
            try:
                outcome = await work()
            finally:
                self.count -= 1
        return outcome
