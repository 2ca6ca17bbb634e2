"""The server's side of the template on Linux. `forking.py` is the other, and says what passes between them."""

# ruff: noqa: E402  # mypy needs the platform asserted before its modules are imported.

import contextlib
import errno
import json
import os
import signal
import socket
import subprocess
import sys
from dataclasses import dataclass

import anyio

assert sys.platform == "linux"

from skillrack.platforms.launcher import TOKEN_CHARS, Launcher
from skillrack.platforms.template import Fork, Template

_FORK_SECONDS = 30


@dataclass
class _LinuxFork(Fork):
    line: socket.socket

    async def wait(self) -> int:
        with self.line:
            status = await _receive(self.line, b"status ")
        return -signal.SIGKILL if status is None else status  # The template has died, so this one is ended too.

    def kill(self) -> None:
        with contextlib.suppress(ProcessLookupError):
            os.kill(self.pid, signal.SIGKILL)


class LinuxTemplate(Template):
    def __init__(self, launcher: Launcher, module: str) -> None:
        self._launcher = launcher
        self._module = module
        self._process: subprocess.Popen[bytes] | None = None
        self._requests: socket.socket | None = None

    def start(self) -> None:
        if self._process and self._process.poll() is None:
            return
        self.close()
        self._requests, templates_end = socket.socketpair(type=socket.SOCK_SEQPACKET)
        self._requests.setblocking(False)
        with templates_end:
            self._process = subprocess.Popen(
                self._launcher.python_command(self._module),
                stdin=templates_end.fileno(),
                stdout=subprocess.PIPE,  # Python sets up its streams by what they are, and a worker's are pipes.
                stderr=subprocess.STDOUT,
                cwd=os.sep,
                env=self._launcher.environment(home=os.devnull, token="template".ljust(TOKEN_CHARS, "-")),
                **self._launcher.popen_options(),
            )

    async def fork(self, cwd: str, environment: dict[str, str], descriptors: tuple[int, ...]) -> Fork:
        self.start()
        assert self._requests
        with contextlib.ExitStack() as ours:
            with contextlib.ExitStack() as theirs:
                line, forks_line = socket.socketpair(type=socket.SOCK_SEQPACKET)
                ours.enter_context(line)
                sent = [theirs.enter_context(forks_line).fileno()]
                pipes = []
                for mode in ("wb", "rb", "rb"):
                    reading, writing = os.pipe()
                    our_end, their_end = (writing, reading) if mode == "wb" else (reading, writing)
                    theirs.callback(os.close, their_end)
                    pipes.append(ours.enter_context(os.fdopen(our_end, mode, buffering=0)))
                    sent.append(their_end)
                line.send(json.dumps({"cwd": cwd, "environment": environment, "numbers": descriptors}).encode())
                socket.send_fds(self._requests, [b"fork"], [*sent, *descriptors])

            pid = None
            with anyio.move_on_after(_FORK_SECONDS):
                pid = await _receive(line, b"pid ")
            if pid is None:
                raise OSError(errno.EAGAIN, "no process could be forked")
            ours.pop_all()
        stdin, stdout, stderr = pipes
        return _LinuxFork(pid, stdin, stdout, stderr, line)

    def close(self) -> None:
        if self._requests:
            self._requests.close()
        if self._process:
            with self._process:
                self._process.kill()
        self._process = None


async def _receive(line: socket.socket, prefix: bytes) -> int | None:
    """The number in the next message. None if that is of another kind, or if the other end has closed."""
    await anyio.wait_readable(line)
    with contextlib.suppress(ConnectionError):
        message = line.recv(32)
        if message.startswith(prefix):
            return int(message.removeprefix(prefix))
    return None
