"""Runs a call in a task of its own, so that it goes on when its client stops waiting."""

from collections import Counter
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
        self._counts: Counter[str | None] = Counter()
        """By principal, how many have not ended."""

    @property
    def count(self) -> int:
        return self._counts.total()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Leaving the block waits for the calls, so stop them first."""
        async with side_tasks() as self._tasks:
            yield

    def check_room(self, skill_name: str, principal: str | None) -> None:
        if principal and self._counts[principal] >= limits.BACKGROUND_CALLS_PER_PRINCIPAL:
            count = limits.BACKGROUND_CALLS_PER_PRINCIPAL
            raise SkillError(f"You have {count} background calls running, so {skill_name} was not run.", code="busy")
        if self.count >= limits.BACKGROUND_CALLS:
            message = f"{limits.BACKGROUND_CALLS} background calls are running, so {skill_name} was not run. Try later."
            raise SkillError(message, code="busy")

    def start(self, call: Call, work: Work) -> anyio.TaskHandle[Outcome]:
        principal = call.state.record.principal
        self._counts[principal] += 1
        return self._tasks.create_task(self._run(work, principal))

    async def start_and_wait(self, call: Call, work: Work, seconds: float, *, is_background: bool) -> Outcome:
        """The call's outcome or, after so many seconds, that it is still running.

        That is said only once the run is stored, so that its id can be used, and never while the user is being asked.
        A call that is not a background call becomes one by waiting for approval. Until then it ends with its request.
        """
        live = call.run = LiveRun(call.callbacks)
        call.connect(live.callbacks)
        deadline = anyio.current_time() + seconds
        outcomes = self.start(call, work)
        try:
            await live.can_be_left.wait()
            with anyio.CancelScope(deadline=deadline):
                await live.ended.wait()
            while live.is_asking_client:
                await anyio.sleep(_POLL_SECONDS)
        finally:
            live.detach_client()
            if not is_background and not live.can_be_left.is_set():
                call.stop("request")
        if live.ended.is_set():
            return await outcomes
        record = call.state.record
        awaits_approval = live.open_approvals > 0
        return still_running(
            record.skill, record.version, record.call_id, live.progress, awaits_approval=awaits_approval
        )

    async def _run(self, work: Work, principal: str | None) -> Outcome:
        with anyio.CancelScope(shield=True):
            try:
                outcome = await work()
            finally:
                self._counts -= Counter([principal])  # This also drops a principal who has none left.
        return outcome
