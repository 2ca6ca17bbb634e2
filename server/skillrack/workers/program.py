"""What a worker is started to run."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

from skillrack.models import Permissions
from skillrack.platforms.confinement import Confinement
from skillrack.problems import Problem
from skillrack.skills.code import Code
from skillrack.skills.skill import Skill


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
    skill: Skill | None = None
    """The skill whose grants it holds. None if it holds nobody's."""
    held: Permissions = field(default_factory=Permissions)
    """The secrets, paths and hosts that it is given."""
    secret_sources: tuple[tuple[str, str | None], ...] = ()
    """Each of those secrets' names, with where the config says that it is kept."""
    confinement: Confinement | None = None
    """The paths and hosts that it may reach. None if it runs with no sandbox."""
    data_dir: str | None = None
    packages: str | None = None
    """The folder of its dependencies."""
    state_folder: str | None = None
    """Where its home folder is made."""
    max_memory: int | None = None
    """In bytes."""
    max_temp: int | None = None
    """In bytes, for the files in its home folder."""
    max_processes: int | None = None
    max_workers: int = 1
    """How many workers may run it while its calls compute. It is no part of the key."""

    @cached_property
    def key(self) -> str:
        """What tells programs apart. It is text, whose hash Python keeps, because every call looks it up."""
        given = (self.held.to_json(), self.secret_sources, self.confinement, self.data_dir, self.packages)
        return repr((self.name, self.code.identity, given, self.max_memory, self.max_temp, self.max_processes))

    @property
    def entry_file(self) -> str:
        return self.code.path(self.code.entry)


class ImportFault(Exception):
    """Raised for each job of a worker that could not import its program."""

    def __init__(self, problem: Problem, *, crashed: bool) -> None:
        super().__init__(str(problem))
        self.problem = problem
        self.crashed = crashed
