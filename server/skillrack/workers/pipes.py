"""A worker process's three pipes: lines to it, lines from it, and its stderr.

This module uses asyncio and not AnyIO because every call passes through it. A protocol's callbacks handle a line as
soon as it is read, where a stream would need a task for each pipe and another turn of the event loop.
"""

import asyncio
from typing import Any, Protocol, cast

from skillrack import limits
from skillrack.platforms.template import Fork
from skillrack.workers.forked import ForkTransport
from skillrack.workers.output import Output

_STDIN = 0
_STDOUT = 1
_STDERR = 2
# Time for the last words of a worker that has exited, and for the exit of one that has closed its pipe.
_GRACE_SECONDS = 0.2
_FLOOD_PAUSE_SECONDS = 0.1


class PipeListener(Protocol):
    """What is told of the events on a worker's pipes. Each method is called from the event loop, outside any task."""

    def process_started(self, pid: int) -> None: ...

    def line_received(self, line: bytes | bytearray) -> None:
        """Raises `ValueError` if the line is nonsense."""

    def pipes_broken(self, how: str) -> None:
        """The worker can no longer be talked to. `how` completes the sentence "The process ..."."""

    def process_exited(self) -> None: ...

    def pipes_closed(self) -> None:
        """The process has exited and all of its output has been read. This comes last."""


class Pipes(asyncio.SubprocessProtocol):
    """Starts a process, and frames what passes to and from it as lines of bounded size."""

    def __init__(self, listener: PipeListener, output: Output) -> None:
        self._listener = listener
        self._output = output
        self._loop = asyncio.get_running_loop()
        self._transport: asyncio.SubprocessTransport | None = None
        self._stdin: asyncio.WriteTransport | None = None
        self._unread = bytearray()

    async def start_process(self, command: list[str], **popen_options: Any) -> None:
        """Raises `OSError` if it cannot be started."""
        await self._loop.subprocess_exec(lambda: self, *command, **popen_options)

    async def connect_to(self, fork: Fork) -> None:
        await ForkTransport(fork, self).connect()

    @property
    def exit_status(self) -> int | None:
        """As `Popen.returncode` gives it. None until the process has exited."""
        if self._transport is None:
            return None
        return self._transport.get_returncode()

    @property
    def is_running(self) -> bool:
        return self._transport is not None and self._transport.get_returncode() is None

    def send(self, line: bytes) -> None:
        assert self._stdin
        if self._stdin.is_closing():
            return
        self._stdin.write(line)
        if self._stdin.get_write_buffer_size() > limits.UNREAD_BYTES:
            self._listener.pipes_broken("stopped reading from the server")

    def kill_process(self) -> None:
        """Kill the process alone, without its children."""
        assert self._transport
        self._transport.kill()

    # asyncio calls the methods from here on.

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.SubprocessTransport, transport)
        self._stdin = cast(asyncio.WriteTransport, self._transport.get_pipe_transport(_STDIN))
        self._listener.process_started(self._transport.get_pid())

    def pipe_data_received(self, fd: int, data: bytes | bytearray | str) -> None:
        assert not isinstance(data, str)  # On Windows it is a bytearray.
        if fd == _STDERR:
            self._read_stderr(bytes(data))
            return
        try:
            self._read_lines(data)
        except ValueError:
            self._listener.pipes_broken("wrote nonsense to the server")

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        if fd == _STDOUT:
            self._loop.call_later(_GRACE_SECONDS, self._listener.pipes_broken, "closed its line to the server")

    def process_exited(self) -> None:
        assert self._transport
        self._listener.process_exited()
        self._loop.call_later(_GRACE_SECONDS, self._transport.close)  # A child may have kept the pipes open.

    def connection_lost(self, exc: Exception | None) -> None:
        assert self._transport
        self._output.close()
        self._listener.pipes_broken("stopped")
        self._transport.close()
        self._listener.pipes_closed()

    def _read_lines(self, data: bytes | bytearray) -> None:
        self._unread += data
        if b"\n" in data:
            *lines, self._unread = self._unread.split(b"\n")
            for line in lines:
                self._listener.line_received(line)
        if len(self._unread) > limits.FRAME_BYTES:
            raise ValueError("a line is too long")

    def _read_stderr(self, data: bytes) -> None:
        assert self._transport
        self._output.feed(data)
        if self._output.is_flooding:
            stderr = cast(asyncio.ReadTransport, self._transport.get_pipe_transport(_STDERR))
            stderr.pause_reading()
            self._loop.call_later(_FLOOD_PAUSE_SECONDS, stderr.resume_reading)
