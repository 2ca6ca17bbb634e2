"""Makes a worker's chmod, utimensat or truncate for it: the server changes the file if the worker may write to it.

seccomp has paused the worker's call. A `Notification` describes that call, and the `Listener` is the server's line to
the kernel about it. The broker (`broker.py`) receives the calls, passes these here, and sends the answer.
"""

# ruff: noqa: E402  # mypy needs the platform asserted before its modules are imported.

import errno
import os
import re
import stat
import struct
import sys
import time
from dataclasses import dataclass

from seccompy.notify import Listener, Notification

assert sys.platform == "linux"

from skillrack.paths import is_within
from skillrack.platforms.linux.arguments import as_int, read_memory

_MAX_PATH_BYTES = 4096
_AT_FDCWD = -100
_AT_SYMLINK_NOFOLLOW = 0x100
_UTIME_NOW = (1 << 30) - 1
_UTIME_OMIT = (1 << 30) - 2
_TWO_TIMESPECS = struct.Struct("4q")


@dataclass(frozen=True)
class _Arguments:
    """The arguments of any of these calls, in the form that utimensat has."""

    descriptor: int
    """The folder that a relative path starts from or, with no path, the file itself."""
    path_pointer: int
    value: int
    """The mode, the length, or a pointer to the times."""
    flags: int = 0


def change_file(listener: Listener, request: Notification, name: str, writable: tuple[str, ...]) -> None:
    """Do what the paused call `name` asks for. Raises the `OSError` that it should fail with."""
    arguments = _arguments_of(request, name)
    # Opened first and judged after, so that the file cannot be swapped in between.
    descriptor = _open_target(request.pid, arguments)
    try:
        opened = f"/proc/self/fd/{descriptor}"
        status = os.fstat(descriptor)
        real_path = os.readlink(opened)
        is_writable = any(is_within(real_path, folder) for folder in writable)
        # If the request is no longer valid, its process id may be another process's by now.
        if not listener.valid(request.id) or not is_writable:
            raise PermissionError(errno.EACCES, "not granted")
        if name == "truncate":
            os.truncate(opened, arguments.value)
        elif name == "utimensat":
            if not stat.S_ISLNK(status.st_mode):
                os.utime(opened, ns=_new_times(request.pid, arguments.value, status))
        else:
            os.chmod(opened, arguments.value & 0o777)  # Never setuid.
    finally:
        os.close(descriptor)


def _arguments_of(request: Notification, name: str) -> _Arguments:
    given = request.args
    if name in ("chmod", "truncate"):
        return _Arguments(_AT_FDCWD, path_pointer=given[0], value=given[1])
    if name == "fchmod":
        return _Arguments(as_int(given[0]), path_pointer=0, value=given[1])
    if name == "fchmodat":
        return _Arguments(as_int(given[0]), path_pointer=given[1], value=given[2])
    if name == "utimensat":
        return _Arguments(as_int(given[0]), path_pointer=given[1], value=given[2], flags=given[3])
    raise ValueError(f"{name} is not brokered")


def _open_target(pid: int, arguments: _Arguments) -> int:
    """An O_PATH descriptor of the file that the worker means, found from its own folder and descriptors."""
    target = f"/proc/{pid}/cwd"
    if arguments.descriptor != _AT_FDCWD:
        target = f"/proc/{pid}/fd/{arguments.descriptor}"
    flags = os.O_PATH
    if arguments.path_pointer:
        memory = read_memory(pid, arguments.path_pointer, _MAX_PATH_BYTES)
        path = os.fsdecode(memory.partition(b"\0")[0])
        if path:
            target = os.path.join(target, re.sub("^/proc/self/", f"/proc/{pid}/", path))
        if arguments.flags & _AT_SYMLINK_NOFOLLOW:
            flags |= os.O_NOFOLLOW
    return os.open(target, flags)


def _new_times(pid: int, pointer: int, status: os.stat_result) -> tuple[int, int]:
    """The times of access and of modification that utimensat was given, in nanoseconds."""
    if not pointer:
        now = time.time_ns()
        return now, now
    # Each of the two times is a count of seconds, then one of nanoseconds.
    fields = _TWO_TIMESPECS.unpack(read_memory(pid, pointer, _TWO_TIMESPECS.size))
    accessed = _new_time(fields[0], fields[1], present=status.st_atime_ns)
    modified = _new_time(fields[2], fields[3], present=status.st_mtime_ns)
    return accessed, modified


def _new_time(seconds: int, nanoseconds: int, present: int) -> int:
    if nanoseconds == _UTIME_NOW:
        return time.time_ns()
    if nanoseconds == _UTIME_OMIT:
        return present
    return seconds * 10**9 + nanoseconds
