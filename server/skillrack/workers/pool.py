"""Starts workers when they are needed, keeps them warm, and holds their number down.

A worker is a process that runs one `Program`: a skill's code, with its sandbox. A `Job` is one attempt at a call, and
its principal is the name of the caller. A retired worker takes no more jobs, and ends when its present ones have.
"""

import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

import anyio
import anyio.to_thread

from skillrack import limits
from skillrack.api.errors import SkillError
from skillrack.platforms.current import launcher
from skillrack.platforms.process_tree import ProcessTree
from skillrack.platforms.reaper import Reaper
from skillrack.runtime.messages import Done, Failed
from skillrack.workers.background import Background
from skillrack.workers.group import GroupKey, WorkerGroup, group_key
from skillrack.workers.job import Job
from skillrack.workers.program import Program
from skillrack.workers.worker import Worker

# How long a call waits for a worker before a busy one is told to finish up and make room.
_FAIRNESS_SECONDS = 1.0
_TICK_SECONDS = 0.25
_MEMORY_CHECK_SECONDS = 1.0
_CLOSE_SECONDS = 5


@dataclass(slots=True)
class _Ticket:
    """A job's place in the queue and, once it is admitted, in a worker."""

    program: Program
    queued_at: float
    worker: Worker | None = None
    job_id: int = 0


class Pool:
    """All of the server's workers, and the queue of jobs that wait for one."""

    def __init__(self, reaper: Reaper, background: Background, max_workers: int, idle_timeout: float) -> None:
        self.max_workers = max_workers
        self.idle_timeout = idle_timeout
        self._reaper = reaper
        self._background = background
        self._groups: dict[GroupKey, WorkerGroup] = {}
        self._workers: dict[Worker, WorkerGroup] = {}
        """Each living worker, with its group."""
        self._dying: list[Worker] = []
        """Dead workers whose processes may not have gone yet."""
        self._queue: dict[Job, _Ticket] = {}
        self._in_flight: Counter[str] = Counter()
        """The jobs that are queued or running, by their program's name."""
        self._is_balancing = False
        self._is_tick_due = False

    @property
    def size(self) -> int:
        return len(self._workers)

    def has_worker(self, program: Program, principal: str | None) -> bool:
        """Whether a job that is run now goes to a worker that is there already."""
        return self._pick(program, principal) is not None

    async def run(self, program: Program, job: Job) -> Done | Failed:
        """Run a job in a worker of its program. Cancelling this stops the work.

        Raises `ImportFault` if the code does not import, and `SkillError` if the pool is busy or the worker is lost.
        """
        if self._in_flight[program.name] >= limits.CALLS_PER_SKILL and not _is_for_reload(program, job):
            message = f"{program.name} has {limits.CALLS_PER_SKILL} calls in flight. Try again when some have ended."
            raise SkillError(message, code="busy")
        self._in_flight[program.name] += 1
        ticket = _Ticket(program, queued_at=time.monotonic())
        try:
            worker = self._pick(program, job.principal)
            if worker:
                _admit(job, ticket, worker)
            else:
                self._enqueue(job, ticket)
            return await job.wait()
        finally:
            self._in_flight[program.name] -= 1
            if ticket.worker:
                ticket.worker.remove(ticket.job_id)
            else:
                self._queue.pop(job, None)

    def retire_unless(self, is_current: Callable[[Program], bool]) -> None:
        for worker in list(self._workers):
            if not is_current(worker.program):
                worker.retire()

    async def watch_memory(self) -> None:
        """Kill each worker whose process tree grows past its memory limit. Runs until cancelled."""
        while True:
            await anyio.sleep(_MEMORY_CHECK_SECONDS)
            await self._check_memory()

    async def close(self) -> None:
        """Kill every worker, start no more, and wait for their processes to go."""
        self.max_workers = 0
        for worker in list(self._workers):
            worker.kill()
        with anyio.move_on_after(_CLOSE_SECONDS):
            for worker in list(self._dying):
                await worker.closed.wait()

    def _pick(self, program: Program, principal: str | None) -> Worker | None:
        group = self._groups.get(group_key(program, principal))
        if group is None:
            return None
        return group.pick()

    def _start_worker(self, program: Program, principal: str | None) -> Worker:
        key = group_key(program, principal)
        group = self._groups.setdefault(key, WorkerGroup(key))
        worker = Worker(program, self._reaper, self._background, self._on_worker_change)
        group.workers.append(worker)
        self._workers[worker] = group
        return worker

    def _on_worker_change(self, worker: Worker) -> None:
        if worker.is_dead and worker in self._workers:
            self._forget(worker)
        if self._queue or len(self._workers) > self.max_workers:
            self._balance()

    def _forget(self, worker: Worker) -> None:
        group = self._workers.pop(worker)
        group.workers.remove(worker)
        if not group.workers:
            del self._groups[group.key]
        self._dying = [other for other in self._dying if not other.closed.is_set()]
        self._dying.append(worker)

    def _enqueue(self, job: Job, ticket: _Ticket) -> None:
        room = limits.WAITING_CALLS
        if self._in_flight[ticket.program.name] == 1:  # Some places are kept for skills with no other call.
            room += limits.SPARE_WAITING_CALLS
        if len(self._queue) >= room and not _is_for_reload(ticket.program, job):
            message = f"{len(self._queue)} calls are waiting for a worker (limits.max_workers). Try again later."
            raise SkillError(message, code="busy")
        self._queue[job] = ticket
        self._balance()

    def _balance(self) -> None:
        """Admit the jobs that wait, and bring the number of workers down to the limit."""
        if self._is_balancing:
            return  # Killing a worker reports back here.
        self._is_balancing = True
        try:
            self._admit_queued()
            self._make_room(for_workers=0)
        finally:
            self._is_balancing = False
        if self._workers and not self._is_tick_due:
            self._is_tick_due = True
            self._background.call_later(_TICK_SECONDS, self._tick)

    def _admit_queued(self) -> None:
        """Give the queued jobs to workers in order, evicting idle workers to make room for new ones."""
        has_room = True
        for job, ticket in list(self._queue.items()):
            worker = self._pick(ticket.program, job.principal)
            if worker is None and has_room:
                has_room = self._make_room(for_workers=1)
                if has_room:
                    worker = self._start_worker(ticket.program, job.principal)
            if worker:
                del self._queue[job]
                _admit(job, ticket, worker)

    def _counted_workers(self) -> list[Worker]:
        """Those that count against the limit.

        One that waits on a call to another skill does not, or a chain of calls could wait for its own place
        for ever.
        """
        return [worker for worker in self._workers if not worker.waits_on_callee]

    def _make_room(self, for_workers: int) -> bool:
        """Kill the longest idle workers until this many more would fit. Returns whether they do."""
        counted = self._counted_workers()
        excess = max(0, len(counted) + for_workers - self.max_workers)
        idle = [worker for worker in counted if not worker.jobs]
        idle.sort(key=lambda worker: worker.last_used)
        for worker in idle[:excess]:
            worker.kill()
        return len(idle) >= excess

    def _tick(self) -> None:
        """The upkeep that is repeated for as long as there are workers."""
        self._is_tick_due = False
        now = time.monotonic()
        for worker in list(self._workers):
            if not worker.jobs and now - worker.last_used >= self.idle_timeout:
                worker.kill()
        first_in_queue = next(iter(self._queue.values()), None)
        if first_in_queue and now - first_in_queue.queued_at >= _FAIRNESS_SECONDS:
            self._retire_oldest()
        self._balance()

    def _retire_oldest(self) -> None:
        """Make room for a starving job. A skill that is called without a pause would never go idle by itself."""
        active = [worker for worker in self._counted_workers() if not worker.is_retired]
        if active:
            oldest = min(active, key=lambda worker: worker.born)
            oldest.retire()

    async def _check_memory(self) -> None:
        workers: dict[ProcessTree, Worker] = {}
        max_bytes: dict[ProcessTree, int] = {}
        for worker in self._workers:
            tree = worker.process.tree
            if tree and worker.program.max_memory:
                workers[tree] = worker
                max_bytes[tree] = worker.program.max_memory
        if not workers:
            return
        for tree in await anyio.to_thread.run_sync(launcher().trees_over_limit, max_bytes):
            message = f"The skill was stopped for holding over {max_bytes[tree] // limits.MIB} MiB of memory."
            advice = "Ask for less, or have the user raise limits.max_memory_mb."
            workers[tree].kill(SkillError(f"{message} {advice}", code="too_large"))


def _admit(job: Job, ticket: _Ticket, worker: Worker) -> None:
    ticket.job_id = worker.add(job)
    ticket.worker = worker


def _is_for_reload(program: Program, job: Job) -> bool:
    """Whether a job only imports code for a reload, to try it or to list its skills. It is never refused as `busy`.

    Only a few of them run at once, and a refusal would count against the edit that is being tried.
    """
    return program.is_skill and job.on_nested_call is None  # Every real call to a skill has that callback.
