"""Looks at the disk until what is there has stopped changing, since a save, a copy or a checkout takes several steps.

A snapshot is one look. Those taken on the way may show half-written files, so none of them is ever fallen back on.
The `served` snapshot is that of the catalog which is answering calls.
"""

import os
from collections.abc import Container

import anyio
import anyio.to_thread

from skillrack.catalog.snapshot import Snapshot, refresh_snapshot, take_snapshot
from skillrack.paths import ancestors
from skillrack.skills.disk import Stamps

# The pause between two looks, and how many are taken before files that keep changing are used as they are.
_QUIET_SECONDS = 0.025
_MAX_QUIET_WAITS = 40
# How long a file must stay as it is, if it looks as though its writer has not finished.
_UNFINISHED_SECONDS = 0.5
# More changed skills than this are no editor's save, and a checkout often gives a new file the inode of the old.
_MAX_SAVED_TOGETHER = 8


async def look(last: Snapshot, served: Snapshot) -> Snapshot:
    """A new snapshot, which reads only what has changed since `last`. A broken config gives way to the served one."""
    return await anyio.to_thread.run_sync(take_snapshot, served.config.source, last.readers, last, served)


async def first_look(served: Snapshot, suspects: set[str]) -> Snapshot:
    """A new snapshot. If the suspects have changed, only they are read, which is quick among thousands of skills."""
    if suspects and served.config_stamps.are_current():
        refreshed = await anyio.to_thread.run_sync(refresh_snapshot, served, suspects)
        if refreshed and not refreshed.has_same_content(served):
            return refreshed
    return await look(served, served)


async def settle(snapshot: Snapshot, *, settled: Snapshot, served: Snapshot) -> Snapshot:
    """Look until two looks agree, and no writer seems to be at work.

    `snapshot` is the latest look. `settled` is an earlier one whose files were whole, to compare it with.
    """
    if snapshot.has_same_content(settled):
        return snapshot
    changed_at = anyio.current_time()
    for _ in range(_MAX_QUIET_WAITS):
        await anyio.sleep(_QUIET_SECONDS)
        before = snapshot
        # A look would also find the files that workers have described meanwhile, and those must not keep this going.
        if not await anyio.to_thread.run_sync(before.are_files_unchanged):
            snapshot = await look(before, served)
        if not snapshot.has_same_content(before):
            changed_at = anyio.current_time()
            continue
        is_recent = anyio.current_time() - changed_at < _UNFINISHED_SECONDS
        if is_recent and _may_be_half_written(settled, snapshot):
            continue
        if not _is_git_writing(snapshot.config.roots):
            break
    return snapshot


def _may_be_half_written(settled: Snapshot, snapshot: Snapshot) -> bool:
    """Whether the config or a skill's file looks as it would in the middle of a save. Half of one can well be valid."""
    config_file = settled.config.file
    was_config_removed = settled.config_stamps.get(config_file) and not snapshot.config_stamps.get(config_file)
    if was_config_removed or _has_truncated(settled.config_stamps, snapshot.config_stamps, folders=()):
        return True

    changed = []
    for location, result in snapshot.results.items():
        earlier = settled.results.get(location)
        if earlier and earlier is not result:
            changed.append((earlier.stamps, result.stamps))
    if len(changed) > _MAX_SAVED_TOGETHER:
        return False
    folders = set(snapshot.listings.paths())
    return any(_has_truncated(before, after, folders) for before, after in changed)


def _has_truncated(before: Stamps, after: Stamps, folders: Container[str]) -> bool:
    """Whether a file has become empty, or has become shorter without being replaced by another."""
    for path, new in after.items():
        old = before.get(path)
        if not old or not new or path in folders:
            continue
        _, old_inode, old_size, *_ = old
        _, new_inode, new_size, *_ = new
        if new_size < old_size and (new_size == 0 or new_inode == old_inode):
            return True
    return False


def _is_git_writing(roots: tuple[str, ...]) -> bool:
    """Whether git is at work on a root. A checkout can pause for longer than the wait between two looks."""
    for root in roots:
        if any(os.path.exists(os.path.join(folder, ".git", "index.lock")) for folder in ancestors(root)):
            return True
    return False
