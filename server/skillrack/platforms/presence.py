"""Tells whether another server on this machine is still alive.

Each holds a lock on a file `servers/NAME` in the state folder. The system frees that when the server dies, however it
dies. Unlike a heartbeat, it stays held while a laptop sleeps.
"""

import contextlib
import os

from skillrack.files import make_private_folder
from skillrack.platforms.current import conventions


class Presence:
    """The locks that one server holds under one name."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._locks: dict[str, int] = {}
        """The open descriptor of each lock file. There are several only if the state folder has been changed."""

    def hold(self, state_folder: str) -> None:
        """Take the lock in a state folder, unless it is held already. Raises `OSError`."""
        file = _lock_file(state_folder, self.name)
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

    def close(self) -> None:
        for file, descriptor in self._locks.items():
            os.close(descriptor)
            with contextlib.suppress(OSError):
                os.unlink(file)
        self._locks.clear()


def is_present(state_folder: str, name: str) -> bool:
    """Whether a server holds the lock of this name. If none does, its file is removed."""
    lock_file = _lock_file(state_folder, name)
    try:
        with open(lock_file, "rb+") as file:
            if not conventions().try_lock(file.fileno()):
                return True
        os.unlink(lock_file)
    except FileNotFoundError:
        return False
    except OSError:
        return True  # When in doubt, nothing is taken from a server.
    return False


def present_names(state_folder: str) -> set[str]:
    """The names of all the living servers. The lock files of the others are removed."""
    try:
        names = os.listdir(os.path.join(state_folder, "servers"))
    except OSError:
        return set()
    return {name for name in names if is_present(state_folder, name)}


def _lock_file(state_folder: str, name: str) -> str:
    return os.path.join(state_folder, "servers", name)
