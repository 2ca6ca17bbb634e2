"""Asks for a reload when files change. The system's events are only hints, and a slow poll catches what they miss."""

import logging
import time

import anyio
import watchfiles
from anyio.abc import TaskGroup

from skillrack.catalog.reloader import Reloader
from skillrack.catalog.snapshot import Snapshot
from skillrack.platforms.current import conventions

logger = logging.getLogger(__name__)

_SHORTEST_POLL_SECONDS = 1.0
_LONGEST_POLL_SECONDS = 10.0
# Polls are spaced out so that they take about this share of a core.
_POLL_CPU_SHARE = 0.02
_CONFIG_POLL_SECONDS = 0.5
_RECURSIVE = conventions().has_cheap_recursive_watch
# With more new folders than this, the main watch is started again to cover them all.
_MAX_ADDED_FOLDERS = 256

Folders = frozenset[tuple[str, tuple[int, ...]]]
"""Paths with their inodes, since a folder that was deleted and made again needs a new watch."""


async def watch(reloader: Reloader) -> None:
    """Watch the folders of each catalog in turn, until cancelled."""
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(_poll, reloader)
        # A watch cannot grow, and making one for thousands of folders is slow. So later folders get a second one.
        main_watch = _Watch(reloader, tasks)
        added_watch = _Watch(reloader, tasks)
        catalog = reloader.catalog
        try:
            while True:
                folders = _folders_to_watch(catalog.snapshot)
                if not main_watch.folders or len(folders - main_watch.folders) > _MAX_ADDED_FOLDERS:
                    main_watch.cover(folders)
                main_watch.folders &= folders
                added_watch.cover(folders - main_watch.folders)
                catalog = await reloader.catalog_after(catalog)
        finally:  # Cancellation does not reach a watch's thread.
            main_watch.stop()
            added_watch.stop()


async def watch_config(reloader: Reloader) -> None:
    """Reload soon after the config changes, however many skills there are, so that a revoked grant ends in time."""
    while True:
        await anyio.sleep(_CONFIG_POLL_SECONDS)
        await reloader.current_config()


class _Watch:
    """One of the system's watches over a set of folders. It is started anew when that set changes."""

    def __init__(self, reloader: Reloader, tasks: TaskGroup) -> None:
        self.folders: Folders = frozenset()
        self._reloader = reloader
        self._tasks = tasks
        self._stopped = anyio.Event()

    def cover(self, folders: Folders) -> None:
        if folders == self.folders:
            return
        self.stop()
        self.folders = folders
        self._stopped = anyio.Event()
        if folders:
            self._tasks.start_soon(self._run, [path for path, _ in folders], self._stopped)

    def stop(self) -> None:
        self._stopped.set()

    async def _run(self, paths: list[str], stopped: anyio.Event) -> None:
        self._reloader.request()  # This covers the time when nothing was watching.
        try:
            async for _ in watchfiles.awatch(
                *paths,
                watch_filter=None,
                debounce=200,  # The longest that events are gathered, in milliseconds.
                step=25,  # They are handed over sooner, once none has come for this long.
                stop_event=stopped,
                recursive=_RECURSIVE,
                ignore_permission_denied=True,
            ):
                self._reloader.request()
        except* FileNotFoundError:
            self.folders = frozenset()  # One went away meanwhile. The reload that notices it starts a new watch.
        except* (OSError, RuntimeError, UnicodeError) as errors:
            logger.warning("Cannot watch the skill folders (%s). They are polled instead.", errors.exceptions[0])


def _folders_to_watch(snapshot: Snapshot) -> Folders:
    """The roots or, where a watch is not recursive, every folder that the snapshot listed."""
    listings = snapshot.listings
    paths = snapshot.config.roots if _RECURSIVE else listings.paths()
    folders = set()
    for path in paths:
        listing = listings[path]
        if listing.error or listing.identity in listings.off_limits:
            continue
        if path.isprintable():  # watchfiles cannot take a name that is not UTF-8.
            folders.add((path, listing.identity))
    return frozenset(folders)


async def _poll(reloader: Reloader) -> None:
    pause = _SHORTEST_POLL_SECONDS
    while True:
        await anyio.sleep(pause)
        began = time.process_time()
        await reloader.request().wait()
        cpu_seconds = time.process_time() - began
        pause = min(max(cpu_seconds / _POLL_CPU_SHARE, _SHORTEST_POLL_SECONDS), _LONGEST_POLL_SECONDS)
