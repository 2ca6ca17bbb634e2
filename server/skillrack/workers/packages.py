"""Installs each set of dependencies once, into a folder named by its content. No package's code runs here.

A `Program` is what a worker is started with: here, a skill's code and the folder that its dependencies belong in.
"""

import hashlib
import logging
import math
import os
import shutil
import sys
import sysconfig
import tempfile
import time
from dataclasses import dataclass, field
from functools import partial

import anyio
import anyio.to_thread

from skillrack.config.source import Config
from skillrack.files import make_private_folder
from skillrack.platforms.reaper import Reaper
from skillrack.problems import Problem
from skillrack.workers.background import Background
from skillrack.workers.program import Program
from skillrack.workers.uv import run_uv

logger = logging.getLogger(__name__)

_INSTALLS_AT_ONCE = 4
_MAX_SECONDS = 1800
# For this long a failure is repeated from memory, so that calls to a broken skill do not hammer the index.
_RETRY_SECONDS = 10


def packages_folder(packages: tuple[str, ...], config: Config) -> str:
    """Where these packages are installed, for this index and this Python."""
    identity = (packages, config.settings.dependencies.index, sys.implementation.cache_tag, sysconfig.get_platform())
    digest = hashlib.sha256(repr(identity).encode()).hexdigest()
    return os.path.join(config.state, "packages", digest[:24])


@dataclass
class Install:
    """One attempt to install a set of packages."""

    label: str
    """The name of the skill that first asked for it, for the log."""
    packages: tuple[str, ...]
    folder: str
    cache: str
    """Where uv keeps its downloads. Not the user's own cache, which may lie in a folder that a skill is granted."""
    index: str | None
    latest_line: str = "waiting for other installs"
    """How far it has come, for the callers that wait. Mostly the last line that uv printed."""
    finished: anyio.Event = field(default_factory=anyio.Event)
    failure: str | None = None
    retry_at: float = math.inf
    """The monotonic time from which a new attempt may take this one's place."""
    programs: dict[str, Program] = field(default_factory=dict)
    """Those that wait for it, by key. Each is told if it fails."""

    def problem_for(self, program: Program) -> Problem | None:
        """The failure, if there was one, as a problem at the line where a program lists its dependencies."""
        if not self.failure:
            return None
        requirements = program.code.requirements
        assert requirements
        reason = f"dependencies cannot be installed: {self.failure}"
        return Problem(requirements.file, requirements.line, reason, program.name)


class Installer:
    """Runs installs in the background, a few at a time."""

    def __init__(self, reaper: Reaper, background: Background) -> None:
        self._reaper = reaper
        self._background = background
        self._installs: dict[str, Install] = {}
        self._turns = anyio.Semaphore(_INSTALLS_AT_ONCE)

    def start(self, program: Program, config: Config) -> Install | None:
        """Start installing a program's dependencies, unless they are there.

        Returns the install that is under way or has just failed, or None if there is nothing to wait for.
        """
        requirements = program.code.requirements
        folder = program.packages
        if requirements is None or folder is None or os.path.isdir(folder):
            return None
        install = self._installs.get(folder)
        if install is None or time.monotonic() >= install.retry_at:
            cache = os.path.join(config.state, "downloads")
            install = Install(program.name, requirements.packages, folder, cache, config.settings.dependencies.index)
            self._installs[folder] = install
            self._background.start(partial(self._run, install))
        install.programs[program.key] = program
        return install

    async def _run(self, install: Install) -> None:
        failure: str | None = "the install was interrupted"
        try:
            async with self._turns:
                failure = await self._install(install)
        finally:
            install.failure = failure
            install.retry_at = time.monotonic()
            if failure:
                install.retry_at += _RETRY_SECONDS
            install.finished.set()
        if failure:
            for program in install.programs.values():
                program.on_import(install.problem_for(program))

    async def _install(self, install: Install) -> str | None:
        """Install into a draft folder, and rename that when it is whole. Returns None, or why it failed."""
        logger.info("[%s] installing %s", install.label, ", ".join(install.packages))
        install.latest_line = "resolving"
        parent = os.path.dirname(install.folder)
        draft = None

        def on_line(line: str) -> None:
            install.latest_line = line
            logger.info("[%s] %s", install.label, line)

        try:
            make_private_folder(parent)
            draft = tempfile.mkdtemp(dir=parent, prefix=".")
            with anyio.fail_after(_MAX_SECONDS):
                failure = await run_uv(
                    install.packages,
                    target=draft,
                    cache=install.cache,
                    index=install.index,
                    reaper=self._reaper,
                    on_line=on_line,
                )
            if failure is None:
                os.rename(draft, install.folder)
            return failure
        except TimeoutError:
            return f"it took over {_MAX_SECONDS // 60} minutes"
        except OSError as error:
            if os.path.isdir(install.folder):  # Another server got there first.
                return None
            return str(error)
        finally:
            if draft:
                with anyio.CancelScope(shield=True):
                    await anyio.to_thread.run_sync(partial(shutil.rmtree, draft, ignore_errors=True))
