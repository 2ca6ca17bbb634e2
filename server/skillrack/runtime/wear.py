"""Tells the server when a worker is worn out: short of memory, threads or descriptors. This runs in the worker.

A skill that has leaked those would fail every later call, so the server replaces such a worker.
"""

import errno
import mmap
import os
import time

from skillrack import limits
from skillrack.runtime.channel import Channel
from skillrack.runtime.denials import causes
from skillrack.runtime.messages import WornOut

_EXHAUSTED = (errno.EMFILE, errno.ENOMEM)
_SPARE_DESCRIPTORS = 8
# Enough for a thread's stack too.
_SPARE_BYTES = 8 * limits.MIB
_CHECK_SECONDS = 0.05


class Wear:
    """Looks for a shortage after calls. Code can hide one, as SQLite does with "unable to open database file"."""

    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._checked_at = 0.0

    def check_failure(self, error: BaseException) -> None:
        """Call this before a failure is sent, so that the client's next call goes to a new worker."""
        if any(map(_is_shortage, causes(error))) or not _has_spare():
            self._channel.send(WornOut(type="worn_out"))

    def check_now_and_then(self) -> None:
        """Call this after any call, since a handler may catch the error and return."""
        now = time.monotonic()
        if now - self._checked_at < _CHECK_SECONDS:
            return
        self._checked_at = now
        if not _has_spare():
            self._channel.send(WornOut(type="worn_out"))


def _is_shortage(error: BaseException) -> bool:
    if isinstance(error, OSError):
        return error.errno in _EXHAUSTED
    if isinstance(error, RuntimeError):
        return error.args == ("can't start new thread",)
    return isinstance(error, MemoryError)


def _has_spare() -> bool:
    try:
        mmap.mmap(-1, _SPARE_BYTES, access=mmap.ACCESS_COPY).close()  # No page is touched, so this is quick.
        _open_and_close(_SPARE_DESCRIPTORS)
    except (MemoryError, OSError) as error:
        return not _is_shortage(error)
    return True


def _open_and_close(count: int) -> None:
    descriptors = []
    try:
        for _ in range(count):
            descriptors.append(os.dup(2))
    finally:
        for descriptor in descriptors:
            os.close(descriptor)
