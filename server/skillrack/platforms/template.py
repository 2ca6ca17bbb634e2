"""A template: a Python that has made a worker's imports, and from which workers are forked.

A fork starts far sooner than a new Python, and shares most of its memory. The template is clean, since it is never sent
a skill's code, a secret or a call. Each fork confines itself, as any worker does.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import IO


@dataclass
class Fork(ABC):
    """A forked worker that waits for its `Start` message, with the server's ends of its pipes."""

    pid: int
    stdin: IO[bytes]
    stdout: IO[bytes]
    stderr: IO[bytes]

    @abstractmethod
    async def wait(self) -> int:
        """Wait for it to exit, and give its status as `Popen.returncode` would."""

    @abstractmethod
    def kill(self) -> None:
        """Kill it alone, without its children."""


class Template(ABC):
    """The server's handle on the template's process, which is started again if it has died."""

    @abstractmethod
    def start(self) -> None:
        """Start it ahead of the first fork. Raises `OSError`."""

    @abstractmethod
    async def fork(self, cwd: str, environment: dict[str, str], descriptors: tuple[int, ...]) -> Fork:
        """A new worker, which leads a session of its own and inherits only `descriptors`. Raises `OSError`."""

    @abstractmethod
    def close(self) -> None: ...
