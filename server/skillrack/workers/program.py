"""What a worker is started to run."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from skillrack.platforms.confinement import Confinement
from skillrack.problems import Problem
from skillrack.skills.code import Code


@dataclass(frozen=True, eq=False)
class Program:
    """All that a worker is started with. Calls can share a worker if their programs have the same `key`."""

    name: str
    code: Code
    redact: Callable[[str], str]
    """Takes the secrets out of what the worker prints."""
    on_import: Callable[[Problem | None], None] = lambda problem: None
    """Told why the code does not import, or None if it does, each time that this is found out."""
    is_skill: bool = True
    """False for the server's own code, which checks values against schemas."""
    confinement: Confinement | None = None
    """The paths and hosts that it may reach. None if it runs with no sandbox."""
    data_dir: str | None = None
    packages: str | None = None
    """The folder of its dependencies."""
    scratch: str | None = None
    """Where its home folder is made."""
    max_memory: int | None = None
    """In bytes."""

    @cached_property
    def key(self) -> str:
        """What tells programs apart. It is text, whose hash Python keeps, because every call looks it up."""
        return repr((self.name, self.code.identity, self.confinement, self.data_dir, self.packages, self.max_memory))

    @property
    def entry_file(self) -> str:
        return self.code.path(self.code.entry)


class ImportFault(Exception):
    """Raised for each job of a worker that could not import its program."""

    def __init__(self, problem: Problem, *, crashed: bool) -> None:
        super().__init__(str(problem))
        self.problem = problem
        self.crashed = crashed
