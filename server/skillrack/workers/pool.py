"""Gives each job to a worker, starting one if need be, and queues the jobs that must wait.

A worker is a process that runs one `Program`: a skill's code, with its sandbox. A `Job` is one attempt at a call, and
its principal is the name of the caller. A job waits if its skill's workers are all computing, or if the skill has none
and there is no room for one.
"""

import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

import anyio

from skillrack import limits
from skillrack.api.errors import SkillError
from skillrack.runtime.messages import Done, Failed
from skillrack.workers.background import Background
from skillrack.workers.capacity import Capacity
from skillrack.workers.group import WorkerGroup
from skillrack.workers.job import Job, no_worker_in_time
from skillrack.workers.nursery import Nursery
from skillrack.workers.program import Program
from skillrack.workers.worker import Worker

# How long a job may go without any worker for its skill, before a busy one is drained to make room.
_FAIRNESS_SECONDS = 1.0
_TICK_SECONDS = 0.25
_CLOSE_SECONDS = 5
_FEW_JOBS = 16


@dataclass(slots=True)
class _Ticket:
    """A job's place in the queue and, once it is admitted, in a worker."""

    program: Program
    arrived: float
    worker: Worker | None = None
    job_id: int = 0

    @property
    def flow(self) -> tuple[str, str | None]:
        """What the limit on calls in flight is for: one skill or, if that is isolated, one principal's calls to it."""
        return self.program.name, self.program.principal


class Pool:
    """All of the server's workers, and the queue of jobs that wait for one."""

    def __init__(self, nursery: Nursery, background: Background, max_workers: int, idle_timeout: float) -> None:
        self.idle_timeout = idle_timeout
        self._nursery = nursery
        self._background = background
        self._groups: dict[str, WorkerGroup] = {}
        self._workers: dict[Worker, WorkerGroup] = {}
        """Each living worker, with its group."""
        self._dying: set[Worker] = set()
        """Dead workers whose processes have not gone yet."""
        self.capacity = Capacity(max_workers, self._workers, self._dying)
        self._tickets: dict[Job, _Ticket] = {}
        """The jobs that are queued or running, in the order of their arrival."""
        self._queue: dict[Job, _Ticket] = {}
        self._in_flight: Counter[tuple[str, str | None]] = Counter()
        """The number of tickets in each flow."""
        self._is_balancing = False
        self._is_tick_due = False

    @property
    def workers(self) -> list[Worker]:
        return list(self._workers)

    @property
    def queued(self) -> list[tuple[Job, Program]]:
        return [(job, ticket.program) for job, ticket in self._queue.items()]

    def has_worker(self, program: Program) -> bool:
        """Whether a job that is run now goes to a group that is there already."""
        return self._has_active(program.key)

    async def run(self, program: Program, job: Job) -> Done | Failed:
        """Run a job in a worker of its program. Cancelling this stops the work.

        Raises `ImportFault` if the code does not import, and `SkillError` if the pool is busy or the worker is lost.
        """
        ticket = _Ticket(program, arrived=time.monotonic())
        if self._in_flight[ticket.flow] >= limits.CALLS_PER_SKILL and not _is_for_reload(program, job):
            message = f"{program.name} has {limits.CALLS_PER_SKILL} calls in flight. Try again when some have ended."
            raise SkillError(message, code="busy")
        self._in_flight[ticket.flow] += 1
        self._tickets[job] = ticket
        try:
            self._admit_or_enqueue(job, ticket)
            ending = await job.wait()
            if ticket.worker in self._workers and not job.is_probe:
                self._workers[ticket.worker].note_run_time(time.monotonic() - job.began)
            return ending
        finally:
            self._in_flight[ticket.flow] -= 1
            if not self._in_flight[ticket.flow]:
                del self._in_flight[ticket.flow]
            del self._tickets[job]
            if ticket.worker:
                ticket.worker.remove(ticket.job_id)
            else:
                self._queue.pop(job, None)

    def retire_unless(self, is_current: Callable[[Program], bool]) -> None:
        for worker in self.workers:
            if not is_current(worker.program):
                worker.retire()

    def revoke(self, error_for: Callable[[Program], SkillError | None]) -> None:
        """End the workers and the queued jobs of each program for which there is an error."""
        for job, program in self.queued:
            error = error_for(program)
            if error:
                self.refuse(job, error)
        for worker in self.workers:
            error = error_for(worker.program)
            if error:
                worker.revoke(error)

    def refuse(self, job: Job, error: SkillError) -> None:
        """End a queued job with an error."""
        del self._queue[job]
        job.end(error)

    async def close(self) -> None:
        """Kill every worker, start no more, and wait for their processes to go."""
        self.capacity.max_workers = 0
        for worker in self.workers:
            worker.kill()
        with anyio.move_on_after(_CLOSE_SECONDS):
            for worker in list(self._dying):
                await worker.closed.wait()

    # Queueing

    def _admit_or_enqueue(self, job: Job, ticket: _Ticket) -> None:
        group = self._groups.get(ticket.program.key)
        if group:
            if job.details["secrets"]:
                group.retire_holders_of_other_secrets(job)
            worker = group.pick(job)
            if worker:
                _admit(job, ticket, worker)
                return

        room = limits.WAITING_CALLS
        if len(self._queue) >= room and self._may_use_spare_room(ticket):
            room += limits.SPARE_WAITING_CALLS
        if len(self._queue) >= room and not _is_for_reload(ticket.program, job):
            message = f"{len(self._queue)} calls are waiting for a worker (limits.max_workers). Try again later."
            raise SkillError(message, code="busy")
        self._queue[job] = ticket
        self._balance()

    def _may_use_spare_room(self, ticket: _Ticket) -> bool:
        """Some places in the queue are kept for a skill with no other call, and for a principal with few."""
        principal = ticket.program.principal
        if principal is None:
            return self._in_flight[ticket.flow] == 1
        return sum(other.program.principal == principal for other in self._queue.values()) < _FEW_JOBS

    def _requeue(self, worker: Worker) -> None:
        """Put the jobs that a worker has handed back into the queue, each in the place of its arrival."""
        for job in worker.handed_back:
            if worker.revocation:
                job.end(worker.revocation)
            self._tickets[job].worker = None
        worker.handed_back.clear()
        self._queue = {job: ticket for job, ticket in self._tickets.items() if not ticket.worker and not job.ending}

    def _balance(self) -> None:
        """Admit the jobs that wait, and bring the number of workers down to the limit."""
        if self._is_balancing:
            return  # Killing a worker reports back here.
        self._is_balancing = True
        try:
            has_room = self._admit_queued()
            if has_room:  # A skill's first worker comes before another's second.
                self._grow_busy_groups()
            self.capacity.enforce()
        finally:
            self._is_balancing = False
        if (self._workers or self._queue) and not self._is_tick_due:
            self._is_tick_due = True
            self._background.call_later(_TICK_SECONDS, self._tick)

    def _admit_queued(self) -> bool:
        """Give the queued jobs to workers in order. Returns whether each skill that needed a first worker got one.

        The principals with the fewest busy workers go first, so that one's flood does not hold up another.
        """
        has_room = True
        busy_workers = self.capacity.busy_by_principal()
        over_share = set()
        for job, ticket in sorted(self._queue.items(), key=lambda item: busy_workers[item[1].program.principal]):
            principal = ticket.program.principal
            if not self._has_active(ticket.program.key):
                if has_room and (principal in over_share or not self.capacity.make_room_in_share(principal)):
                    over_share.add(principal)
                    continue
                has_room = has_room and self.capacity.make_room_for_one()
                if not has_room:
                    continue
                self._start_worker(ticket)
            group = self._groups[ticket.program.key]
            worker = group.pick(job)
            if worker is None:
                continue
            if group.is_too_late(time.monotonic() - ticket.arrived, job.deadline - anyio.current_time()):
                self.refuse(job, no_worker_in_time(ticket.program.name))
            else:
                del self._queue[job]
                _admit(job, ticket, worker)
        return has_room

    def _grow_busy_groups(self) -> None:
        """Start more workers for the skills whose queued jobs are held up by computing."""
        waiting_jobs: Counter[str] = Counter()
        for ticket in list(self._queue.values()):
            waiting_jobs[ticket.program.key] += 1
            group = self._groups.get(ticket.program.key)
            if group and group.should_grow(ticket.program.max_workers, waiting_jobs[ticket.program.key]):
                if not self.capacity.make_room_in_share(ticket.program.principal):
                    continue
                if not self.capacity.make_room_for_extra():
                    return
                self._start_worker(ticket)

    # Keeping the workers

    def _has_active(self, key: str) -> bool:
        return key in self._groups and bool(self._groups[key].active)

    def _start_worker(self, ticket: _Ticket) -> None:
        group = self._groups.setdefault(ticket.program.key, WorkerGroup(ticket.program.key))
        worker = Worker(ticket.program, self._nursery, self._background, self._on_worker_change)
        group.workers.append(worker)
        self._workers[worker] = group

    def _on_worker_change(self, worker: Worker) -> None:
        if worker.handed_back:
            self._requeue(worker)
        if worker.is_dead and worker in self._workers:
            self._forget(worker)
        if worker.closed.is_set():
            self._dying.discard(worker)
        if self._queue or len(self._workers) > self.capacity.max_workers:
            self._balance()

    def _forget(self, worker: Worker) -> None:
        group = self._workers.pop(worker)
        group.remove(worker)
        if not group.workers:
            del self._groups[group.key]
        self._dying.add(worker)

    def _tick(self) -> None:
        """The upkeep that is repeated for as long as there are workers or jobs."""
        self._is_tick_due = False
        now = time.monotonic()
        for worker in self.workers:
            if not worker.jobs and now - worker.last_used >= self.idle_timeout:
                worker.kill()
        for group in list(self._groups.values()):
            group.stop_idle_extras()
        if any(self._is_starving(ticket, now) for ticket in self._queue.values()):
            self.capacity.drain_one()
        else:
            self.capacity.stop_draining()
        self._balance()

    def _is_starving(self, ticket: _Ticket, now: float) -> bool:
        return now - ticket.arrived >= _FAIRNESS_SECONDS and not self._has_active(ticket.program.key)


def _admit(job: Job, ticket: _Ticket, worker: Worker) -> None:
    ticket.job_id = worker.add(job)
    ticket.worker = worker


def _is_for_reload(program: Program, job: Job) -> bool:
    """Whether a job only imports code for a reload, to try it or to list its skills. It is never refused as `busy`.

    Only a few of them run at once, and a refusal would count against the edit that is being tried.
    """
    return program.is_skill and job.on_nested_call is None  # Every real call to a skill has that callback.
