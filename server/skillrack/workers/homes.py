"""The workers' home folders, which are also their temporary folders: making, measuring and clearing them.

They lie in the state folder's `tmp`, which several servers may share. The reaper removes a home when its worker ends,
but after a power cut nothing has. So each server names its homes after itself, and a home whose server is no longer
present is left over.
"""

import contextlib
import os
import tempfile

import psutil

from skillrack import limits
from skillrack.files import make_private_folder, remove_folder
from skillrack.platforms.current import conventions, launcher
from skillrack.platforms.presence import Presence, present_names

_PREFIX = "skillrack-"
# Even an empty file takes an inode, of which a disk can run out too.
_MIN_ENTRY_BYTES = 4 * limits.KIB
_BLOCK_BYTES = 512


class Homes:
    """Makes one server's homes."""

    def __init__(self) -> None:
        self._presence = Presence(os.urandom(6).hex())

    def make(self, state_folder: str | None) -> str | None:
        """Make a home in the state folder or, failing that, in the system's temporary folder.

        No grant can open the state folder, whereas a grant of /tmp would open the system's.
        """
        if state_folder:
            with contextlib.suppress(OSError):
                self._presence.hold(state_folder)
                parent = os.path.join(state_folder, "tmp")
                make_private_folder(parent)
                return tempfile.mkdtemp(prefix=f"{_PREFIX}{self._presence.name}-", dir=parent)
        with contextlib.suppress(OSError):
            return tempfile.mkdtemp(prefix=_PREFIX)
        return None  # A full disk need not stop a skill that writes nothing.

    def close(self) -> None:
        self._presence.close()


def clear_leftovers(state_folder: str) -> None:
    """Remove the homes and the lock files of servers that have gone. This blocks."""
    # Homes are listed first, so that the lock of each one's server exists by the time that locks are listed.
    homes = _names_in(os.path.join(state_folder, "tmp"))
    living = present_names(state_folder)
    unowned = [name for name in homes if name.removeprefix(_PREFIX).partition("-")[0] not in living]
    if not unowned:
        return
    in_use = _working_folders()  # A server of release 0.1 holds no lock, but its workers stand in their homes.
    for name in unowned:
        home = os.path.join(state_folder, "tmp", name)
        if name.startswith(_PREFIX) and os.path.realpath(home) not in in_use:
            remove_folder(home)


def holds_more_than(home: str, pids: set[int], max_bytes: int) -> bool:
    """Whether a home's files take more than this of the disk, with those that the processes hold open and unnamed."""
    total = launcher().unlinked_bytes(pids, os.path.realpath(home))
    folders = [home]
    while folders and total <= max_bytes:
        try:
            with os.scandir(folders.pop()) as entries:
                for entry in entries:
                    total += _disk_bytes(entry)
                    if entry.is_dir(follow_symlinks=False):
                        folders.append(entry.path)
        except (FileNotFoundError, NotADirectoryError):
            continue
        except OSError:
            # A folder that cannot be measured may hold anything. Windows, though, refuses one that is being deleted.
            if conventions().is_posix:
                return True
    return total > max_bytes


def _disk_bytes(entry: os.DirEntry[str]) -> int:
    try:
        status = os.lstat(entry.path)  # On Windows, the entry's own size lags behind a file that is being written.
    except FileNotFoundError:
        return 0
    blocks: int = getattr(status, "st_blocks", status.st_size // _BLOCK_BYTES)
    return max(blocks * _BLOCK_BYTES, _MIN_ENTRY_BYTES)


def _working_folders() -> set[str]:
    folders = set()
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error, OSError):
            folders.add(os.path.realpath(process.cwd()))
    return folders


def _names_in(folder: str) -> list[str]:
    try:
        return os.listdir(folder)
    except OSError:
        return []
