"""What a worker is started to run."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

from skillrack.config.binding import Binding
from skillrack.config.principal_names import file_name_of
from skillrack.models import Permissions
from skillrack.package_specs import package_name
from skillrack.packages.sets import PackageSet
from skillrack.platforms.confinement import Confinement
from skillrack.platforms.programs import InstalledProgram, locate_node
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
    bindings: dict[str, Binding] = field(default_factory=dict)
    """By name, those of its secrets that are bound to hosts. It gets placeholders for them."""
    confinement: Confinement | None = None
    """The paths and hosts that it may reach. None if it runs with no sandbox."""
    data_dir: str | None = None
    is_isolated: bool = False
    """Whether each principal has workers of their own."""
    principal: str | None = None
    """If so, the one that it serves. None is the local user."""
    user_dirs: str | None = None
    """The folder that holds each principal's `user_dir`."""
    packages: tuple[PackageSet, ...] = ()
    """Its dependencies, and the packages in its grant."""
    programs: tuple[InstalledProgram, ...] = ()
    """The other programs that its grant names."""
    runs_programs: bool = False
    """Whether it is meant to run scripts, commands or other programs."""
    state_folder: str | None = None
    """Where its home folder is made."""
    max_memory: int | None = None
    """In bytes."""
    max_temp: int | None = None
    """In bytes, for the files in its home folder."""
    max_processes: int | None = None
    debug: bool = False
    """Whether it prints each refused access."""
    max_workers: int = 1
    """How many workers may run it while its calls compute. It is no part of the key."""

    @cached_property
    def key(self) -> str:
        """What tells programs apart. It is text, whose hash Python keeps, because every call looks it up."""
        given = (self.held.to_json(), self.secret_sources, self.bindings, self.confinement, self.data_dir)
        tools = (self.packages, self.programs)
        # A worker must not outlive a change of these, since revocation goes by the skill that it was started for.
        terms = self.skill and (self.skill.has_shell, self.skill.is_direct)
        bounds = (self.max_memory, self.max_temp, self.max_processes)
        return repr((self.name, self.code.identity, given, tools, terms, bounds, self.is_isolated, self.principal))

    def user_dir(self, principal: str | None) -> str:
        assert self.user_dirs
        return os.path.join(self.user_dirs, file_name_of(principal))

    @property
    def own_folders(self) -> tuple[str, ...]:
        """Where it keeps data between calls. An isolated one cannot reach another principal's `user_dir`."""
        if self.data_dir is None or self.user_dirs is None:
            return ()
        return self.data_dir, self.user_dir(self.principal) if self.is_isolated else self.user_dirs

    @property
    def is_server(self) -> bool:
        """Whether its worker passes calls on to an MCP server."""
        return self.skill is not None and self.skill.tools is not None

    @property
    def node(self) -> str | None:
        return locate_node(self.programs)

    @property
    def package_names(self) -> list[str]:
        """The names of the packages in its sets, whether or not they could be installed."""
        return [package_name(spec) for packages in self.packages for spec in packages.specs]

    @property
    def entry_file(self) -> str:
        return self.code.path(self.code.entry)


class ImportFault(Exception):
    """Raised for each job of a worker that could not import its program."""

    def __init__(self, problem: Problem, *, crashed: bool) -> None:
        super().__init__(str(problem))
        self.problem = problem
        self.crashed = crashed
