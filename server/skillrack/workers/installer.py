"""Installs the packages that workers need in the background, each set once, and lets calls wait for them.

A `Program` is what a worker is started with: here, a skill's code and the sets of packages that it needs.
"""

import itertools
import logging
import math
import time
from dataclasses import dataclass, field
from functools import partial

import anyio

from skillrack.config.source import Config
from skillrack.packages.sets import PackageSet
from skillrack.platforms.reaper import Reaper
from skillrack.problems import Problem
from skillrack.workers.background import Background
from skillrack.workers.job import Progress
from skillrack.workers.program import Program

logger = logging.getLogger(__name__)

_INSTALLS_AT_ONCE = 4
_MAX_SECONDS = 1800
# For this long a failure is repeated from memory, so that calls to a broken skill do not hammer the index.
_RETRY_SECONDS = 10
# Longer for a set that the skill runs without, since each new attempt holds a call up.
_OPTIONAL_RETRY_SECONDS = 300


@dataclass
class Install:
    """One attempt to install a set of packages."""

    label: str
    """The name of the skill that first asked for it, for the log."""
    packages: PackageSet
    latest_line: str = "waiting for other installs"
    """How far it has come, for the callers that wait. Mostly the last line that the installer printed."""
    finished: anyio.Event = field(default_factory=anyio.Event)
    failure: str | None = None
    retry_at: float = math.inf
    """The monotonic time from which a new attempt may take this one's place."""
    programs: dict[str, Program] = field(default_factory=dict)
    """Those that wait for it, by key. Each is told if it fails."""

    def problem_for(self, program: Program) -> Problem | None:
        """The failure, at the line where a program lists its dependencies. None if the program can run all the same."""
        requirements = program.code.requirements
        is_needed = any(each.required for each in program.packages if each.folder == self.packages.folder)
        if not self.failure or not requirements or not is_needed:
            return None
        reason = f"dependencies cannot be installed: {self.failure}"
        return Problem(requirements.file, requirements.line, reason, program.name)


class Installer:
    """Runs installs in the background, a few at a time."""

    def __init__(self, reaper: Reaper, background: Background) -> None:
        self._reaper = reaper
        self._background = background
        self._installs: dict[str, Install] = {}
        self._turns = anyio.Semaphore(_INSTALLS_AT_ONCE)

    def start(self, program: Program, config: Config, *, retries_left_out: bool = False) -> list[Install]:
        """Start installing the sets that a program lacks. Returns the installs under way, or just failed."""
        installs = []
        for packages in program.packages:
            if packages.is_installed() and not (retries_left_out and packages.left_out()):
                continue
            install = self._installs.get(packages.folder)
            if install is None or time.monotonic() >= install.retry_at:
                install = Install(program.name, packages)
                self._installs[packages.folder] = install
                self._background.start(partial(self._run, install, config, program.node))
            install.programs[program.key] = program
            installs.append(install)
        return installs

    def missing_packages(self, program: Program) -> dict[str, str]:
        """By spec, why each of a program's packages could not be installed."""
        reasons: dict[str, str] = {}
        for packages in program.packages:
            install = self._installs.get(packages.folder)
            if packages.is_installed():
                reasons |= packages.left_out()
            elif install and install.failure:
                reasons |= dict.fromkeys(packages.specs, install.failure)
        return reasons

    async def _run(self, install: Install, config: Config, node: str | None) -> None:
        failure: str | None = "the install was interrupted"
        try:
            async with self._turns:
                failure = await self._install(install, config, node)
        finally:
            install.failure = failure
            install.retry_at = time.monotonic()
            if failure:
                install.retry_at += _RETRY_SECONDS if install.packages.required else _OPTIONAL_RETRY_SECONDS
            install.finished.set()
        for program in install.programs.values():
            problem = install.problem_for(program)
            if problem:
                program.on_import(problem)

    async def _install(self, install: Install, config: Config, node: str | None) -> str | None:
        """Returns None, or why it failed."""
        from skillrack.packages.install import InstallFailed, install_set
        from skillrack.packages.installer_process import InstallContext

        logger.info("[%s] installing %s", install.label, ", ".join(install.packages.specs))
        install.latest_line = "resolving"

        def on_line(line: str) -> None:
            install.latest_line = line
            logger.info("[%s] %s", install.label, line)

        context = InstallContext(config.downloads, node, self._reaper, on_line)
        try:
            with anyio.fail_after(_MAX_SECONDS):
                await install_set(install.packages, context)
        except TimeoutError:
            return f"it took over {_MAX_SECONDS // 60} minutes"
        except (InstallFailed, OSError) as error:
            return str(error)
        return None


async def wait_for_installs(installs: list[Install], progress: Progress | None) -> None:
    """Wait until the installs have finished, and report the latest line each second."""
    beats = itertools.count(1)
    for install in installs:
        while not install.finished.is_set():
            if progress:  # Progress must only rise, so count in millionths, below whatever the handler will report.
                await progress(next(beats) / 1e6, None, f"Installing dependencies: {install.latest_line}")
            with anyio.move_on_after(1):
                await install.finished.wait()


def first_problem(installs: list[Install], program: Program) -> Problem | None:
    """Why a program cannot run, now that its installs have finished."""
    for install in installs:
        problem = install.problem_for(program)
        if problem:
            return problem
    return None
