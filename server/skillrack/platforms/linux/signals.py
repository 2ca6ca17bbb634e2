"""Decides which processes a confined worker may signal, where Landlock cannot (before Linux 6.12).

A worker leads a session, and no process can join a session from outside. So a process is the worker's own if it, or
an ancestor, is in the worker's session or in that of the confined process that sends the signal.
"""

import contextlib
import errno
import os
import sys

import psutil

assert sys.platform == "linux"

_EVERY_PROCESS = -1


def check_target(target: int, sender: int, worker: int) -> None:
    """Raise the `OSError` that the signal should fail with, if any.

    The arguments are process ids. A negative target is a group, as for kill().
    """
    if target == _EVERY_PROCESS:
        raise PermissionError(errno.EPERM, "not the worker's own")
    pid = target
    if target < 0:
        pid = _member_of_group(-target)
    sessions = {worker, os.getsid(sender)}
    while pid:
        if os.getsid(pid) in sessions:
            return
        pid = _parent(pid)
    raise PermissionError(errno.EPERM, "not the worker's own")


def _member_of_group(group: int) -> int:
    """The id of a process in a group, whose leader may have ended. Any will do: a group lies within one session."""
    for pid in (group, *psutil.pids()):
        with contextlib.suppress(OSError):
            if os.getpgid(pid) == group:
                return pid
    raise ProcessLookupError(errno.ESRCH, "no such group")


def _parent(pid: int) -> int:
    """The id of a process's parent, or 0 if it has none or has ended."""
    try:
        return psutil.Process(pid).ppid()
    except psutil.Error:
        return 0
