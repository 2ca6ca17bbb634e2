"""Asks for a reload when files change. Events are only hints, and a slow sweep catches what they miss."""

import asyncio
import logging
import sys
import time

import anyio
import watchfiles
from anyio.abc import TaskGroup

from skillrack.catalog.reloader import Reloader
from skillrack.catalog.snapshot import Snapshot

logger = logging.getLogger(__name__)

_SWEEP_SECONDS = 1.0
_SWEEP_SHARE = 0.02
# On Linux a recursive watch walks every node_modules and spends a kernel watch on each folder in it.
_RECURSIVE = sys.platform != "linux"
_MOST_ADDED = 256

Folders = frozenset[tuple[str, tuple[int, ...]]]
"""Paths with their inodes: a folder that was deleted and made again needs a new watch."""


async def watch(reloader: Reloader) -> None:
    swapped = asyncio.Event()
    reloader.listeners.append(lambda old, new: swapped.set())
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(_sweep, reloader)
        # A watch cannot grow, and making one of thousands of folders is slow. So later folders get a second one.
        first, added = _Watch(reloader, tasks), _Watch(reloader, tasks)
        try:
            while True:
                swapped.clear()
                folders = _folders(reloader.catalog.snapshot)
                if not first.folders or len(folders - first.folders) > _MOST_ADDED:
                    first.cover(folders)
                first.folders &= folders
                added.cover(folders - first.folders)
                await swapped.wait()
        finally:  # Cancellation does not reach a watch's thread.
            first.stop.set()
            added.stop.set()


class _Watch:
    def __init__(self, reloader: Reloader, tasks: TaskGroup) -> None:
        self.folders: Folders = frozenset()
        self.stop = asyncio.Event()
        self._reloader = reloader
        self._tasks = tasks

    def cover(self, folders: Folders) -> None:
        if folders != self.folders:
            self.stop.set()
            self.folders, self.stop = folders, asyncio.Event()
            self._tasks.start_soon(self._run, [path for path, _ in folders], self.stop)

    async def _run(self, paths: list[str], stop: asyncio.Event) -> None:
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


def _folders(survey: Snapshot) -> Folders:
    """Those that the survey listed. It lists none that is never scanned."""
    listings = survey.listings
    paths = survey.config.roots if _RECURSIVE else listings.paths()
    return frozenset(
        (path, listing.identity)
        for path in paths
        # watchfiles cannot take a name that is not UTF-8.
        if not (listing := listings[path]).error and listing.identity not in listings.off_limits and path.isprintable()
    )


async def _sweep(reloader: Reloader) -> None:
    took = 0.0
    while True:
        await asyncio.sleep(min(max(_SWEEP_SECONDS, took / _SWEEP_SHARE), 10))
        began = time.process_time()
        await asyncio.wait([reloader.request()])
        took = time.process_time() - began
