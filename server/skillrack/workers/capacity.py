"""Decides whether another worker fits, and which ones must go to make room.

Two things bound their number: `limits.max_workers`, and the server's own limit on open files.
"""

import time
from collections import Counter
from collections.abc import Collection

from skillrack.platforms.current import conventions
from skillrack.workers.worker import Worker

# What a worker holds in the server: three pipes, a line to the template, and its sandbox's sockets.
_DESCRIPTORS_PER_WORKER = 7
# Kept free for starting a process, reading skills, writing the log and accepting a connection.
_SPARE_DESCRIPTORS = 20
_OLDEST_JOB_MARGIN_SECONDS = 1.0


class Capacity:
    """The room that there is for workers. It looks at the pool's own collections, which change under it."""

    def __init__(self, max_workers: int, living: Collection[Worker], dying: Collection[Worker]) -> None:
        """`dying` workers have been killed, and their pipes are not closed yet."""
        self.max_workers = max_workers
        self._living = living
        self._dying = dying
        self._drained: Worker | None = None

    def make_room_for_one(self) -> bool:
        """Evict idle workers so that one more fits. Returns whether it fits now."""
        return _evict_down_to(self.max_workers - 1, self._counted()) and self._make_room_for_pipes()

    def make_room_in_share(self, principal: str | None) -> bool:
        """Evict a principal's idle workers so that one more fits in their share. Returns whether it does.

        No named principal gets more than three quarters of the workers, so that another never waits for its long calls.
        """
        if principal is None:
            return True
        share = max(1, self.max_workers * 3 // 4)
        return _evict_down_to(
            share - 1, [worker for worker in self._counted() if worker.program.principal == principal]
        )

    def busy_by_principal(self) -> Counter[str | None]:
        return Counter(worker.program.principal for worker in self._living if worker.jobs)

    def make_room_for_extra(self) -> bool:
        """As `make_room_for_one`, for a skill that has a worker. It evicts none while any worker is starting."""
        is_full = len(self._counted()) >= self.max_workers or not self._has_descriptors()
        if is_full and not all(worker.is_ready for worker in self._living):
            return False
        return self.make_room_for_one()

    def enforce(self) -> None:
        """Evict idle workers while there are too many, as there are when the limit has been lowered."""
        _evict_down_to(self.max_workers, self._counted())

    def drain_one(self) -> None:
        """Have one busy worker take no calls for now, for the sake of a job that cannot get any worker.

        A skill that is called without a pause would never go idle by itself. Of the workers of the principals that
        have the most, that with the youngest calls is chosen, since those are the likeliest to end soon.
        """
        busy = [worker for worker in self._counted() if worker.jobs and not worker.is_retired]
        if not busy:
            return
        counts = Counter(worker.program.principal for worker in busy)
        most = max(counts.values())
        busy = [worker for worker in busy if counts[worker.program.principal] == most]
        best = min(busy, key=_age_of_oldest_job)
        # Two workers that took turns would both go on getting calls, so the choice needs a clear lead to change.
        tolerated_age = 2 * _age_of_oldest_job(best) + _OLDEST_JOB_MARGIN_SECONDS
        if self._drained in busy and _age_of_oldest_job(self._drained) <= tolerated_age:
            return
        self.stop_draining()
        self._drained = best
        best.is_draining = True

    def stop_draining(self) -> None:
        if self._drained:
            self._drained.is_draining = False
            self._drained = None

    def _counted(self) -> list[Worker]:
        """Those that count against the limit.

        One that waits on a call to another skill does not, or a chain of calls could wait for its own place
        for ever.
        """
        return [worker for worker in self._living if not worker.waits_on_callee]

    def _has_descriptors(self) -> bool:
        free = conventions().free_descriptors()
        if free is None:
            return True
        # These have been counted as workers, but have opened nothing yet.
        unspawned = sum(worker.process.tree is None for worker in self._living)
        return free - (unspawned + 1) * _DESCRIPTORS_PER_WORKER >= _SPARE_DESCRIPTORS

    def _make_room_for_pipes(self) -> bool:
        """Whether the server can open a worker's pipes. If not, an idle worker is killed, which helps in a moment."""
        if self._has_descriptors():
            return True
        if self._dying:
            return False
        counted = self._counted()
        if not counted:
            return True  # There is nothing to wait for, and the start may yet succeed.
        _evict_down_to(len(counted) - 1, counted)
        return False


def _evict_down_to(count: int, workers: list[Worker]) -> bool:
    """Kill the longest idle of some workers until no more than `count` are left. Returns whether that was enough."""
    excess = max(0, len(workers) - count)
    idle = [worker for worker in workers if not worker.jobs]
    idle.sort(key=lambda worker: worker.last_used)
    for worker in idle[:excess]:
        worker.kill()
    return len(idle) >= excess


def _age_of_oldest_job(worker: Worker) -> float:
    return time.monotonic() - min(job.admitted for job in worker.jobs.values())
