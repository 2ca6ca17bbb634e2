"""The small ways in which platforms differ outside a worker: paths, quoting, signals and the like."""

import os
import signal
import socket
from abc import ABC, abstractmethod


class Conventions(ABC):
    """What the rest of skillrack asks, in place of testing for a platform. `current.conventions()` gives them."""

    is_posix = False
    """Whether it has unix sockets, signals between processes, and symlinks for every user."""
    stop_signals: tuple[signal.Signals, ...] = ()
    """The signals that end a command, as far as the event loop can receive them."""
    can_poll_pipes = False
    """Whether the event loop can wait on the standard streams. If so, `set_non_blocking` works."""
    has_cheap_recursive_watch = True
    """Whether watching a whole tree for changes costs no more than watching one folder."""
    has_short_keyring_values = False
    """Whether the keyring is the Windows Credential Manager, which takes no long values."""
    has_earlier_state = False
    """Whether skillrack 0.1 had another default state folder here."""
    has_proc_files = False
    """Whether /proc shows other processes' environments."""
    has_loopback_range = False
    """Whether 127.0.0.2 is this machine too, with no set-up."""

    @abstractmethod
    def default_state_folder(self) -> str:
        """The state folder of a config that names none."""

    @abstractmethod
    def join_command(self, words: list[str]) -> str:
        """A command as the user would type it in a shell."""

    @abstractmethod
    def try_lock(self, descriptor: int) -> bool:
        """Lock an open file until it is closed or this process dies. Returns False if someone else holds the lock."""

    def core_count(self) -> int:
        """The number of cores that this process may use."""
        return os.cpu_count() or 1

    def free_descriptors(self) -> int | None:
        """How many more files this process may open. None if there is no limit worth counting for."""
        return None

    def fold_path(self, path: str) -> str:
        """A real path in a form that is the same for all its spellings, such as those that differ in letter case."""
        return os.path.normcase(path)

    def set_non_blocking(self, descriptor: int) -> None:
        raise NotImplementedError("this platform cannot poll a pipe")

    def drop_new_connections(self, listener: socket.socket) -> bool:
        """Let no more connections into a listening port's queue, without closing it. Returns whether that was tried."""
        return False

    def raise_open_file_limit(self, wanted: int) -> None:  # noqa: B027  # Not every platform has one.
        """Let this process open this many files, as far as the system allows."""

    def release_free_memory(self) -> None:  # noqa: B027  # Not every allocator needs telling.
        """Give the memory that this process has freed back to the system."""

    def restart_in_utf8_mode(self) -> None:  # noqa: B027  # Not every platform needs to.
        """Replace this process with one in Python's UTF-8 mode, if the locale gives file names another encoding."""
