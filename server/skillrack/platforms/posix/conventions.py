"""Paths, quoting and signals on any POSIX system."""

import contextlib
import fcntl
import os
import resource
import shlex
import signal
import sys

import platformdirs

from skillrack.platforms.conventions import Conventions

assert sys.platform != "win32"


class PosixConventions(Conventions):
    """What Linux, macOS and the BSDs share."""

    is_posix = True
    stop_signals = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    can_poll_pipes = True

    def default_state_folder(self) -> str:
        return platformdirs.user_state_dir("skillrack", appauthor=False)

    def join_command(self, words: list[str]) -> str:
        return shlex.join(words)

    def try_lock(self, descriptor: int) -> bool:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True

    def free_descriptors(self) -> int | None:
        limit, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
        if limit == resource.RLIM_INFINITY:
            return None
        try:
            return limit - len(os.listdir("/dev/fd"))
        except FileNotFoundError:
            return None
        except OSError:  # Listing them takes one.
            return 0

    def set_non_blocking(self, descriptor: int) -> None:
        os.set_blocking(descriptor, False)

    def raise_open_file_limit(self, wanted: int) -> None:
        soft_limit, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
        allowed = min(hard_limit, wanted)
        with contextlib.suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft_limit, allowed), hard_limit))

    def restart_in_utf8_mode(self) -> None:
        if sys.getfilesystemencoding() != "utf-8":
            os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])


CONVENTIONS = PosixConventions()
