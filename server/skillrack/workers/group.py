"""The workers that can stand in for each other.

A program is the code and the sandbox that a worker is started with. A principal is a caller, such as the holder of one
HTTP token. A retired worker takes no more jobs.
"""

from typing import NamedTuple

from skillrack.workers.program import Program
from skillrack.workers.worker import Worker


class GroupKey(NamedTuple):
    """What calls must have in common to share a worker."""

    program: str
    principal: str | None
    """None for a group that serves every principal."""


def group_key(program: Program, principal: str | None) -> GroupKey:
    """The group that serves a principal's calls to a program. `principal` is ignored, since all share one group."""
    return GroupKey(program.key, principal=None)


class WorkerGroup:
    """The workers of one program and principal: one that takes new jobs, and retired ones that are finishing theirs."""

    def __init__(self, key: GroupKey) -> None:
        self.key = key
        self.workers: list[Worker] = []

    def pick(self) -> Worker | None:
        """The worker to give a job to, or None if the group needs a new one."""
        for worker in self.workers:
            if not worker.is_retired:
                return worker
        return None
