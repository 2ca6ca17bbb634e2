"""Starts workers when they are needed, keeps them warm, and holds their number down."""

import asyncio
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

import anyio.to_thread

from skillrack import limits
from skillrack.api.context import Frame
from skillrack.api.errors import SkillError
from skillrack.platforms.memory import over_limit
from skillrack.platforms.reaper import Reaper
from skillrack.workers.job import Job, Program
from skillrack.workers.worker import Worker

# How long a call waits for a worker before a busy one is told to finish up and make room.
_FAIRNESS_SECONDS = 1.0
_TICK_SECONDS = 0.25
_MEMORY_SECONDS = 1.0


@dataclass(slots=True)
class _Ticket:
    program: Program
    since: float
    admitted: asyncio.Future[None]
    place: tuple[Worker, int] | None = None


def _is_for_reload(program: Program, job: Job) -> bool:
    """Only a few of these run at once, and `busy` would count against the edit that is being tried."""
    return program.is_skill and job.on_ask is None


class Pool:
    def __init__(self, reaper: Reaper, max_workers: int, idle_timeout: float) -> None:
        self.max_workers = max_workers
        self.idle_timeout = idle_timeout
        self._reaper = reaper
        self._workers: set[Worker] = set()
        self._serving: dict[str, Worker] = {}
        self._closing: set[asyncio.Future[None]] = set()
        self._queue: dict[Job, _Ticket] = {}
        self._in_flight: Counter[str] = Counter()
        self._timer: asyncio.TimerHandle | None = None
        self._balancing = False

    @property
    def size(self) -> int:
        return len(self._workers)

    async def run(self, program: Program, job: Job) -> Frame:
        """Raises `ImportFault`, or `SkillError` if the worker is lost. Cancelling it stops the work."""
        if self._in_flight[program.name] >= limits.CALLS_PER_SKILL and not _is_for_reload(program, job):
            message = f"{program.name} has {limits.CALLS_PER_SKILL} calls in flight. Try again when some have ended."
            raise SkillError(message, code="busy")
        self._in_flight[program.name] += 1
        place = ticket = None
        try:
            if (worker := self._warm(program)) is not None:
                place = worker, worker.add(job)
            else:
                self._check_queue(program, job)
                admitted = asyncio.get_running_loop().create_future()
                ticket = self._queue[job] = _Ticket(program, time.monotonic(), admitted)
                self._balance()
                await admitted
            return await job.wait()
        finally:
            self._in_flight[program.name] -= 1
            if ticket:
                self._queue.pop(job, None)
                place = ticket.place
            if place:
                place[0].remove(place[1])

    async def watch_memory(self) -> None:
        while True:
            await asyncio.sleep(_MEMORY_SECONDS)
            workers = {worker.tree: worker for worker in self._workers if worker.tree}
            caps = {tree: cap for tree, worker in workers.items() if (cap := worker.program.max_memory)}
            for tree in await anyio.to_thread.run_sync(over_limit, caps) if caps else ():
                message = f"The skill was stopped for holding over {caps[tree] // limits.MIB} MiB of memory."
                advice = "Ask for less, or have the user raise limits.max_memory_mb."
                workers[tree].kill(SkillError(f"{message} {advice}", code="too_large"))

    def retire_unless(self, is_current: Callable[[Program], bool]) -> None:
        for worker in list(self._workers):
            if not is_current(worker.program):
                worker.retire()

    async def close(self) -> None:
        self.max_workers = 0
        for worker in list(self._workers):
            worker.kill()
        if self._timer:
            self._timer.cancel()
        if self._closing:
            await asyncio.wait(self._closing, timeout=5)

    def _check_queue(self, program: Program, job: Job) -> None:
        room = limits.WAITING_CALLS + (limits.SPARE_WAITING_CALLS if self._in_flight[program.name] == 1 else 0)
        if len(self._queue) >= room and not _is_for_reload(program, job):
            message = f"{len(self._queue)} calls are waiting for a worker (limits.max_workers). Try again later."
            raise SkillError(message, code="busy")

    def _warm(self, program: Program) -> Worker | None:
        worker = self._serving.get(program.key)
        return None if worker is None or worker.is_retired else worker

    def _changed(self, worker: Worker) -> None:
        if worker.is_dead:
            self._workers.discard(worker)
            if self._serving.get(worker.program.key) is worker:
                del self._serving[worker.program.key]
        if self._queue or len(self._workers) > self.max_workers:
            self._balance()

    def _balance(self) -> None:
        """Admit the waiting calls in order, evicting idle workers to make room."""
        if self._balancing:
            return  # Killing a worker reports back here.
        self._balancing = True
        try:
            has_room = True
            for job, ticket in list(self._queue.items()):
                worker = self._warm(ticket.program)
                if worker is None and has_room and (has_room := self._make_room(1)):
                    worker = self._start(ticket.program)
                if worker is not None and not ticket.admitted.done():
                    del self._queue[job]
                    ticket.place = worker, worker.add(job)
                    ticket.admitted.set_result(None)
            self._make_room(0)
        finally:
            self._balancing = False
        if self._timer is None and self._workers:
            self._timer = asyncio.get_running_loop().call_later(_TICK_SECONDS, self._tick)

    def _counted(self) -> list[Worker]:
        # A worker that waits on a callee must not count, or a chain could wait for its own place for ever.
        return [worker for worker in self._workers if not worker.waits_on_callee]

    def _make_room(self, places: int) -> bool:
        counted = self._counted()
        excess = max(0, len(counted) + places - self.max_workers)
        idle = sorted((worker for worker in counted if not worker.jobs), key=lambda worker: worker.last_used)
        for worker in idle[:excess]:
            worker.kill()
        return len(idle) >= excess

    def _start(self, program: Program) -> Worker:
        worker = self._serving[program.key] = Worker(program, self._reaper, self._changed)
        self._workers.add(worker)
        self._closing.add(worker.closed)
        worker.closed.add_done_callback(self._closing.discard)
        return worker

    def _tick(self) -> None:
        self._timer, now = None, time.monotonic()
        for worker in list(self._workers):
            if not worker.jobs and now - worker.last_used >= self.idle_timeout:
                worker.kill()
        starves = self._queue and now - next(iter(self._queue.values())).since >= _FAIRNESS_SECONDS
        if starves and (active := [worker for worker in self._counted() if not worker.is_retired]):
            # A skill that is called without a pause never goes idle. One more is drained at each tick.
            min(active, key=lambda worker: worker.born).retire()
        self._balance()
