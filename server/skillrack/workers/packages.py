"""Installs each set of dependencies once, into a folder named by its content. No package's code runs here."""

import asyncio
import contextlib
import hashlib
import logging
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field

from skillrack.config.source import Config
from skillrack.files import make_private_folder
from skillrack.platforms.launch import TOKEN_VARIABLE, own_group
from skillrack.platforms.process_tree import ProcessTree
from skillrack.platforms.reaper import Reaper

logger = logging.getLogger(__name__)

_AT_ONCE = 4
_LONGEST_SECONDS = 1800
# For this long a failure is repeated from memory, so that calls to a broken skill do not hammer the index.
_RETRY_SECONDS = 10
# With these, uv would take packages from somewhere other than the index that the config names.
_OTHER_SOURCES = re.compile(r"UV_(.*INDEX(_URL)?|FIND_LINKS|CONFIG_FILE)")


@dataclass
class Install:
    task: asyncio.Task[str | None] = field(init=False)
    """Its result is why the install failed, if it did."""
    latest: str = "waiting for other installs"
    retry_at: float = float("inf")
    waiting: dict[str, Callable[[str], None]] = field(default_factory=dict)
    """Each is told why it failed, if it does."""


def packages_folder(packages: tuple[str, ...], config: Config) -> str:
    content = repr(
        (packages, config.settings.dependencies.index, sys.implementation.cache_tag, sysconfig.get_platform())
    )
    return os.path.join(config.state, "packages", hashlib.sha256(content.encode()).hexdigest()[:24])


class Installer:
    def __init__(self, reaper: Reaper) -> None:
        self._reaper = reaper
        self._installs: dict[str, Install] = {}
        self._turns = asyncio.Semaphore(_AT_ONCE)

    def start(self, skill: str, packages: tuple[str, ...], folder: str, config: Config) -> Install | None:
        """The install that is under way or has just failed. None if the packages are there."""
        if os.path.isdir(folder):
            return None
        install = self._installs.get(folder)
        if install is None or time.monotonic() >= install.retry_at:
            install = self._installs[folder] = Install()
            install.task = asyncio.create_task(self._install(install, skill, packages, folder, config))
        return install

    async def close(self) -> None:
        for install in self._installs.values():
            install.task.cancel()
        await asyncio.gather(*(install.task for install in self._installs.values()), return_exceptions=True)

    async def _install(
        self, install: Install, skill: str, packages: tuple[str, ...], folder: str, config: Config
    ) -> str | None:
        failure = draft = None
        try:
            async with self._turns, asyncio.timeout(_LONGEST_SECONDS):
                logger.info("[%s] installing %s", skill, ", ".join(packages))
                install.latest = "resolving"
                make_private_folder(os.path.dirname(folder))
                draft = tempfile.mkdtemp(dir=os.path.dirname(folder), prefix=".")
                failure = await self._run_uv(install, skill, packages, draft, config.settings.dependencies.index)
            if failure is None:
                os.rename(draft, folder)
        except TimeoutError:
            failure = f"it took over {_LONGEST_SECONDS // 60} minutes"
        except OSError as error:
            failure = None if os.path.isdir(folder) else str(error)  # Another server may have got there first.
        finally:
            if draft:
                await asyncio.to_thread(shutil.rmtree, draft, ignore_errors=True)
        install.retry_at = time.monotonic() + (_RETRY_SECONDS if failure else 0)
        if failure:
            for tell in install.waiting.values():
                tell(failure)
        return failure

    async def _run_uv(
        self, install: Install, skill: str, packages: tuple[str, ...], target: str, index: str | None
    ) -> str | None:
        from uv import find_uv_bin  # It is a dependency of ours, so no PATH is needed to find it.

        token = os.urandom(16).hex()
        environment = {**os.environ, TOKEN_VARIABLE: token, "NO_COLOR": "1", "UV_NO_WRAP": "1"}
        if index:
            environment = {name: value for name, value in environment.items() if not _OTHER_SOURCES.fullmatch(name)}
            environment |= {"UV_DEFAULT_INDEX": index, "UV_NO_CONFIG": "1"}
        elif "PIP_INDEX_URL" in environment and not any(map(_OTHER_SOURCES.fullmatch, environment)):
            environment["UV_DEFAULT_INDEX"] = environment["PIP_INDEX_URL"]
        # Not the user's own cache, which may lie in a folder that a skill is granted.
        cache = os.path.join(os.path.dirname(os.path.dirname(target)), "downloads")
        options = ["--python", sys.executable, "--target", target, "--only-binary", ":all:", "--no-sources"]
        process = await asyncio.create_subprocess_exec(
            *(find_uv_bin(), "pip", "install", *options, "--compile-bytecode", "--cache-dir", cache, "--", *packages),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            cwd=os.path.abspath(os.sep),  # Where no project's uv settings are found.
            env=environment,
            limit=1 << 24,
            **own_group(),
        )
        said: deque[str] = deque(maxlen=30)
        tree = None
        try:
            tree = ProcessTree(process.pid)
            self._reaper.started(token, process.pid, None)
            assert process.stdout
            async for raw in process.stdout:
                line = re.sub(r"://[^/\s]*@", "://", raw.decode("utf-8", "replace").strip(" \r\n×│╰─▶├"))
                if line and not line.startswith(("Using ", "+ ")):
                    install.latest = line
                    said.append(line)
                    logger.info("[%s] %s", skill, line)
            return " ".join(said)[:4000] or "uv gave no reason" if await process.wait() else None
        finally:
            if process.returncode is None:
                if tree:
                    tree.kill()
                with contextlib.suppress(ProcessLookupError):
                    process.kill()
                await process.wait()
            self._reaper.ended(token)
