"""The workers' home folders, which are also their temporary folders: making, measuring and clearing them.

They lie in the state folder's `tmp`, which several servers may share. The reaper removes a home when its worker ends,
but after a power cut nothing has. So each server names its homes after itself, and holds a lock on `servers/NAME` for
as long as it lives. A home whose lock nobody holds is left over.
"""

import contextlib
import os
import tempfile

import psutil

from skillrack import limits
from skillrack.files import make_private_folder, remove_folder
from skillrack.platforms.current import conventions, launcher

_PREFIX = "skillrack-"
# Even an empty file takes an inode, of which a disk can run out too.
_MIN_ENTRY_BYTES = 4 * limits.KIB
_BLOCK_BYTES = 512


class Homes:
    """Makes one server's homes."""

    def __init__(self) -> None:
        self._server_name = os.urandom(6).hex()
        self._locks: dict[str, int] = {}
        """The open descriptor of each lock file. There are several only if the state folder has been changed."""

    def make(self, state_folder: str | None) -> str | None:
        """Make a home in the state folder or, failing that, in the system's temporary folder.

        No grant can open the state folder, whereas a grant of /tmp would open the system's.
        """
        if state_folder:
            with contextlib.suppress(OSError):
                self._lock(state_folder)
                parent = os.path.join(state_folder, "tmp")
                make_private_folder(parent)
                return tempfile.mkdtemp(prefix=f"{_PREFIX}{self._server_name}-", dir=parent)
        with contextlib.suppress(OSError):
            return tempfile.mkdtemp(prefix=_PREFIX)
        return None  # A full disk need not stop a skill that writes nothing.

    def close(self) -> None:
        for file, descriptor in self._locks.items():
            os.close(descriptor)
            with contextlib.suppress(OSError):
                os.unlink(file)
        self._locks.clear()

    def _lock(self, state_folder: str) -> None:
        file = _lock_file(state_folder, self._server_name)
        if file in self._locks and os.path.exists(file):
            return
        make_private_folder(os.path.dirname(file))
        descriptor = os.open(file, os.O_RDWR | os.O_CREAT, 0o600)
        if not conventions().try_lock(descriptor):  # Another server is just looking at it.
            os.close(descriptor)
            raise BlockingIOError(f"{file} is locked")
        if file in self._locks:  # That one has been deleted under us.
            os.close(self._locks[file])
        self._locks[file] = descriptor


def clear_leftovers(state_folder: str) -> None:
    """Remove the homes and the lock files of servers that have gone. This blocks."""
    # Homes are listed first, so that the lock of each one's server exists by the time that locks are listed.
    homes = _names_in(os.path.join(state_folder, "tmp"))
    living = set()
    for server_name in _names_in(os.path.join(state_folder, "servers")):
        if _is_held(_lock_file(state_folder, server_name)):
            living.add(server_name)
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


def _lock_file(state_folder: str, server_name: str) -> str:
    return os.path.join(state_folder, "servers", server_name)


def _is_held(lock_file: str) -> bool:
    """Whether a server holds this lock. If none does, the file is removed."""
    try:
        with open(lock_file, "rb+") as file:
            if not conventions().try_lock(file.fileno()):
                return True
        os.unlink(lock_file)
    except FileNotFoundError:
        return False
    except OSError:
        return True  # When in doubt, nothing is removed.
    return False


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
