"""Asks for a reload when files change. Events are only hints, and a slow sweep catches what they miss."""

import asyncio
import logging
import os
import stat
import sys
import time

import anyio
import watchfiles

from skillrack.load.reloader import Reloader
from skillrack.load.survey import Survey

logger = logging.getLogger(__name__)

_SWEEP_SECONDS = 1.0
_SWEEP_SHARE = 0.02
# On Linux a recursive watch walks every node_modules and spends a kernel watch on each folder in it.
_RECURSIVE = sys.platform != "linux"
_MOST_ADDED = 256

Folders = frozenset[tuple[str, int]]
"""Paths with their inodes: a folder that was deleted and made again needs a new watch."""


async def watch(reloader: Reloader) -> None:
    swapped = asyncio.Event()
    reloader.listeners.append(lambda old, new: swapped.set())
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(_sweep, reloader)
        # A watch cannot grow, and making one of thousands of folders is slow. So later folders get a second one.
        first, added = _Watch(reloader), _Watch(reloader)
        while True:
            swapped.clear()
            folders = await anyio.to_thread.run_sync(_folders, reloader.catalog.survey)
            if not first.folders or len(folders - first.folders) > _MOST_ADDED:
                tasks.start_soon(first.run, *first.replace(folders))
            first.folders &= folders
            if folders - first.folders != added.folders:
                tasks.start_soon(added.run, *added.replace(folders - first.folders))
            await swapped.wait()


class _Watch:
    def __init__(self, reloader: Reloader) -> None:
        self.folders: Folders = frozenset()
        self._reloader = reloader
        self._stop = asyncio.Event()

    def replace(self, folders: Folders) -> tuple[list[str], asyncio.Event]:
        self._stop.set()
        self.folders, self._stop = folders, asyncio.Event()
        return [path for path, _ in folders], self._stop

    async def run(self, paths: list[str], stop: asyncio.Event) -> None:
        if not paths:
            return
        self._reloader.request()  # Covers the time when nothing was watching.
        try:
            async for _ in watchfiles.awatch(
                *paths,
                watch_filter=None,
                debounce=200,
                step=25,
                stop_event=stop,
                recursive=_RECURSIVE,
                ignore_permission_denied=True,
            ):
                self._reloader.request()
        except* FileNotFoundError:
            self.folders = frozenset()  # One went away meanwhile. The reload that notices it starts a new watch.
        except* (OSError, RuntimeError, UnicodeError) as errors:
            logger.warning("Cannot watch the skill folders (%s). They are polled instead.", errors.exceptions[0])


def _folders(survey: Survey) -> Folders:
    paths = set(survey.config.roots)
    if not _RECURSIVE:
        paths.update(survey.tree.stamps, *(reading.stamps for reading in survey.readings.values()))
    found = set()
    for path in paths:
        try:
            if (
                not path.endswith((".py", ".yaml"))
                and path.isprintable()
                and stat.S_ISDIR((status := os.stat(path)).st_mode)
            ):
                found.add((path, status.st_ino))
        except OSError:
            continue
    return frozenset(found)


async def _sweep(reloader: Reloader) -> None:
    took = 0.0
    while True:
        await asyncio.sleep(min(max(_SWEEP_SECONDS, took / _SWEEP_SHARE), 10))
        began = time.process_time()
        await asyncio.wait([reloader.request()])
        took = time.process_time() - began
