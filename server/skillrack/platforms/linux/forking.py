"""The template's own side on Linux: it forks a worker for each request, and reports how each one ends.

A request comes on stdin, and is only descriptors: a socket called the line, the worker's three pipes, and any others
that it inherits. The fork reads its folder and environment from its line, so the template never sees those. It answers
there with its process id, and closes its end. The template later sends its exit status.
"""

import contextlib
import ctypes
import fcntl
import json
import os
import signal
import socket
import sys

from skillrack.platforms.worker_side import TOKEN_VARIABLE

assert sys.platform == "linux"

_MAX_DESCRIPTORS = 16
_MAX_SETUP_BYTES = 1 << 18


def fork_on_request() -> None:
    """Serve requests until the server goes, and then exit. This returns only in each fork."""
    lines_by_pid: dict[int, int] = {}
    signal.signal(signal.SIGCHLD, lambda *_: _report_exits(lines_by_pid))
    with socket.socket(fileno=os.dup(0)) as requests:
        while True:
            message, descriptors, _, _ = socket.recv_fds(requests, 16, _MAX_DESCRIPTORS)
            if not message:
                os._exit(0)
            signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGCHLD])  # A fork may end before it has been noted.
            with contextlib.suppress(OSError):  # The server sees the line close.
                pid = os.fork()
                if pid == 0:
                    break
                lines_by_pid[pid] = descriptors.pop(0)
            signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGCHLD])
            for descriptor in descriptors:
                os.close(descriptor)
    _become_worker(descriptors[0], descriptors[1:])


def _report_exits(lines_by_pid: dict[int, int]) -> None:
    with contextlib.suppress(ChildProcessError):
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            pid, status = ended
            line = lines_by_pid.pop(pid)
            with contextlib.suppress(OSError):
                os.write(line, f"status {os.waitstatus_to_exitcode(status)}".encode())
            os.close(line)


def _become_worker(line: int, descriptors: list[int]) -> None:
    """Make this fork as a new process would be: with its own session, folder, environment and descriptors."""
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGCHLD])
    os.setsid()
    os.write(line, f"pid {os.getpid()}".encode())
    setup = json.loads(os.read(line, _MAX_SETUP_BYTES))
    _keep_only(dict(zip([0, 1, 2, *setup["numbers"]], descriptors, strict=True)))
    os.chdir(setup["cwd"])
    _overwrite_token(setup["environment"][TOKEN_VARIABLE])
    os.environ.clear()
    os.environ.update(setup["environment"])


def _keep_only(descriptors_by_number: dict[int, int]) -> None:
    """Give some descriptors these numbers, and close all others. Those include the other workers' lines."""
    above_all = max(descriptors_by_number) + 1
    moved = {number: fcntl.fcntl(each, fcntl.F_DUPFD, above_all) for number, each in descriptors_by_number.items()}
    for number, descriptor in moved.items():
        os.dup2(descriptor, number)
    for name in os.listdir("/proc/self/fd"):
        if int(name) not in moved:
            with contextlib.suppress(OSError):  # One of them was the listing's own.
                os.close(int(name))


def _overwrite_token(token: str) -> None:
    """Put the worker's token in the environment that /proc shows, where the reaper looks for it. `setenv` does not."""
    getenv = ctypes.CDLL(None).getenv
    getenv.restype = ctypes.c_void_p
    assert len(token) == len(os.environ[TOKEN_VARIABLE])
    ctypes.memmove(getenv(TOKEN_VARIABLE.encode()), token.encode(), len(token))
