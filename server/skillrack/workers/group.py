"""The workers that can stand in for each other, and when there should be more or fewer of them.

A program is the code and the sandbox that a worker is started with, for one caller or for all.
A retired worker takes no more jobs. A job is one attempt at a call.
"""

import time
from collections import deque

from skillrack.workers.job import Job
from skillrack.workers.worker import Worker

# How long a group's second and later workers may be idle.
_EXTRA_IDLE_SECONDS = 5.0
# How long a group does not grow after a worker has failed to start.
_GROWTH_PAUSE_SECONDS = 5.0
_REMEMBERED_RUN_TIMES = 8
_RUN_TIME_MARGIN = 1.25


class WorkerGroup:
    """The workers of one program. It starts with one, and grows only while all of them compute."""

    def __init__(self, key: str) -> None:
        self.key = key
        """The program's."""
        self.workers: list[Worker] = []
        """Oldest first. Retired ones stay until they have finished their jobs."""
        self._run_times: deque[float] = deque(maxlen=_REMEMBERED_RUN_TIMES)
        self._no_growth_until = 0.0

    @property
    def active(self) -> list[Worker]:
        return [worker for worker in self.workers if not worker.is_retired]

    def pick(self, job: Job) -> Worker | None:
        """The worker to give a job to now, if there is one. Older ones are preferred, so that the others go idle."""
        last_resort = None
        for index, worker in enumerate(self.active):
            # A job waits for the first worker's start. It is not tied to a later one's, since another may come free.
            is_starting_extra = index > 0 and not worker.is_ready
            if is_starting_extra or not worker.has_room_for(job):
                continue
            if not worker.is_computing or not worker.jobs:
                return worker
            if last_resort is None:
                last_resort = worker
        return last_resort

    def should_grow(self, max_workers: int, waiting_jobs: int) -> bool:
        """Whether another worker would help the jobs that no worker has room for."""
        active = self.active
        ready = [worker for worker in active if worker.is_ready]
        starting = len(active) - len(ready)
        if len(active) >= max_workers or starting >= waiting_jobs or time.monotonic() < self._no_growth_until:
            return False
        return bool(ready) and all(worker.is_computing for worker in ready)

    def remove(self, worker: Worker) -> None:
        self.workers.remove(worker)
        if not worker.is_ready:
            self._no_growth_until = time.monotonic() + _GROWTH_PAUSE_SECONDS

    def retire_holders_of_other_secrets(self, job: Job) -> None:
        """Retire the workers that were given a secret's earlier value, which their code may have kept."""
        for worker in self.active:
            if not worker.secrets <= job.details["secrets"].items():
                worker.retire()

    def stop_idle_extras(self) -> None:
        """Bring a quiet skill back to one worker."""
        for worker in self.active[1:]:
            if worker.is_ready and not worker.jobs and time.monotonic() - worker.last_used > _EXTRA_IDLE_SECONDS:
                worker.kill()

    def note_run_time(self, seconds: float) -> None:
        self._run_times.append(seconds)

    def is_too_late(self, seconds_waited: float, seconds_left: float) -> bool:
        """Whether a job has waited so long that it would probably time out, going by the latest ones.

        Under a steady overload, the job at the head of the queue is always nearly out of time. If such jobs were
        begun, none would ever finish.
        """
        if seconds_left > seconds_waited:
            return False
        return seconds_left < max(self._run_times, default=0) * _RUN_TIME_MARGIN
