"""The half of a platform's code that runs inside a worker.

Every worker imports this at its start, so it and its subclasses import almost nothing until it is needed.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, TypedDict

if TYPE_CHECKING:
    from subprocess import Popen

    from skillrack.platforms.process_tree import ProcessTree

TOKEN_VARIABLE = "SKILLRACK_WORKER"
"""Holds a random token that a worker's children inherit, so that those which stray can be found."""


class Rules(TypedDict):
    """What the server tells a worker to confine itself to. Each platform adds members of its own."""

    read: list[str]
    """The files and folders that it may read. Those in `write` it may also change."""
    write: list[str]
    proxy_port: int | None
    """The port of the worker's HTTP proxy on 127.0.0.1, if it has one."""


class WorkerSide(ABC):
    """How a worker restricts itself, and how it finds and starts a script's interpreter."""

    def fork_on_request(self) -> None:
        """Be a template, and return in each fork of it. Only a platform whose launcher makes one needs this."""
        raise NotImplementedError("this platform has no template")

    def limit_memory(self, limit: int) -> None:  # noqa: B027  # Most platforms have no way to.
        """Make a large allocation fail at once, where the platform can. The server also watches what is resident."""

    def limit_processes(self, ceiling: int) -> None:
        """Make starting a process fail past a ceiling. Only a platform whose launcher gives one needs this."""
        raise NotImplementedError("this platform has no ceiling on processes")

    def confine(self, rules: Rules) -> None:
        """Shut this process in. Its children inherit the confinement.

        Call it before any skill code runs, and before there is a second thread.
        """
        raise NotImplementedError("this platform has no sandbox")

    def cpu_seconds_by_thread(self, native_ids: Iterable[int]) -> dict[int, float] | None:
        """The CPU time of those of this process's threads that still live. None if the platform does not tell."""
        return None

    @abstractmethod
    def search_path(self) -> str:
        """PATH with the usual folders of bash and Node added, since a desktop client's PATH is bare."""

    def find_program(self, name: str) -> str | None:
        import shutil

        return shutil.which(name, path=self.search_path())

    @abstractmethod
    def shell(self) -> str:
        """The path of the shell that runs a skill's commands."""

    def shell_command(self, line: str) -> list[str] | str:
        """What to give `start_script`, to have the shell run a command line."""
        return [self.shell(), "-c", line]

    @abstractmethod
    def start_script(self, command: list[str] | str, **popen_options: Any) -> "tuple[Popen[bytes], ProcessTree]":
        """Start a script in a tree of its own, so that it can be ended, or run `kill 0`, without harm to the worker."""
