"""A process and all that it starts, which are measured and ended together."""

from abc import ABC, abstractmethod


class ProcessTree(ABC):
    """A process group on POSIX, and a Job Object on Windows."""

    def __init__(self, leader: int) -> None:
        self.leader = leader
        """The id of the first process."""

    @abstractmethod
    def kill(self) -> None:
        """End every process in the tree. It does no harm if they have ended already."""
