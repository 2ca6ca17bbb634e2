"""Reads and writes the lines of the stdio transport without blocking the event loop.

This module uses asyncio, and no AnyIO, because every message passes through it. The SDK's own streams hop to a thread
for each line, which measurably slows a call, and put no limit on a line's length. Here a thread is used only for a
descriptor that cannot be polled.
"""

import asyncio
import codecs
import contextlib
import os
import queue
import stat
import threading
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass

from skillrack import limits
from skillrack.platforms.current import conventions
from skillrack.protocol.backlog import Backlog

_STDERR = 2
_CHUNK_BYTES = 64 * 1024
# How much is kept from each end of a line that is too long.
_END_BYTES = 512


class Output:
    """Writes messages to a descriptor, whole and in order. What it cannot take at once waits in a backlog."""

    def __init__(self, descriptor: int, backlog: Backlog, on_closed: Callable[[], None]) -> None:
        """`on_closed` is called when a write fails because the other end has gone."""
        self._descriptor = descriptor
        self._backlog = backlog
        self._on_closed = on_closed
        self._loop = asyncio.get_running_loop()
        self._thread: _WriterThread | None = None
        if _can_poll(descriptor):
            conventions().set_non_blocking(descriptor)
        else:
            self._thread = _WriterThread(descriptor)
        # Held here because the loop keeps only a weak reference to a task.
        self._backlog_writer: asyncio.Task[None] | None = None

    def write(self, text: str) -> None:
        message = text.encode()
        if not self._backlog.is_empty:
            self._backlog.append(message)
            return
        if not self._thread:
            with contextlib.suppress(OSError):  # The backlog's writer meets the error again, and deals with it.
                message = message[os.write(self._descriptor, message) :]
            if not message:
                return
        self._backlog.append(message)
        self._backlog_writer = self._loop.create_task(self._write_backlog())

    async def _write_backlog(self) -> None:
        try:
            while not self._backlog.is_empty:
                written = await self._write_some(self._backlog.next_chunk())
                self._backlog.mark_sent(written)
        except OSError:
            self._backlog.clear()
            self._on_closed()

    async def _write_some(self, chunk: memoryview) -> int:
        """Write as much of a chunk as the descriptor takes, and return how many bytes that was."""
        while True:
            try:
                if self._thread:
                    return await self._thread.write(chunk)
                return os.write(self._descriptor, chunk)
            except BlockingIOError:
                await self._wait_until_writable()

    async def _wait_until_writable(self) -> None:
        writable = asyncio.Event()
        self._loop.add_writer(self._descriptor, writable.set)
        try:
            await writable.wait()
        finally:
            self._loop.remove_writer(self._descriptor)


class _WriterThread:
    """Writes to a blocking descriptor from a daemon thread.

    The threads of an executor will not do: the process cannot exit while one of them is stuck in a write.
    """

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._writes: queue.SimpleQueue[tuple[memoryview, Future[int]]] = queue.SimpleQueue()
        threading.Thread(target=self._run, name="stdout", daemon=True).start()

    async def write(self, chunk: memoryview) -> int:
        written: Future[int] = Future()
        self._writes.put((chunk, written))
        return await asyncio.wrap_future(written)

    def _run(self) -> None:
        while True:
            chunk, written = self._writes.get()
            if not written.set_running_or_notify_cancel():
                continue
            try:
                written.set_result(os.write(self._descriptor, chunk))
            except OSError as error:
                written.set_exception(error)


@dataclass(frozen=True)
class LongLine:
    """The two ends of a line that is over the limit for a request."""

    head: bytes
    tail: bytes


class Input:
    """Reads lines from a descriptor. A read that is cancelled loses nothing."""

    def __init__(self, reader: asyncio.StreamReader) -> None:
        self._reader = reader
        self._head = b""
        """Not empty while a line is being skipped."""
        self._tail = b""

    @classmethod
    async def open(cls, descriptor: int) -> "Input":
        return cls(await _open_reader(descriptor))

    async def read_line(self) -> str | LongLine | None:
        """The next line that is not blank, or None once the other end has closed. A long one is never held whole."""
        while True:
            try:
                line = await self._reader.readuntil(b"\n")
            except asyncio.LimitOverrunError as overrun:
                skipped = await self._reader.readexactly(overrun.consumed)
                self._head = self._head or skipped[:_END_BYTES]
                self._tail = skipped[-_END_BYTES:]
                continue
            except (asyncio.IncompleteReadError, ConnectionError):
                return None
            if self._head:
                head, self._head = self._head, b""
                return LongLine(head, (self._tail + line)[-_END_BYTES:])
            if not line.isspace():
                return line.removeprefix(codecs.BOM_UTF8).decode("utf-8", "replace")  # .NET starts a pipe with that.


async def _open_reader(descriptor: int) -> asyncio.StreamReader:
    loop = asyncio.get_running_loop()
    reader = asyncio.StreamReader(limit=limits.REQUEST_BYTES)
    if _can_poll(descriptor):
        pipe = os.fdopen(descriptor, "rb", buffering=0)
        await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(reader), pipe)
    else:
        _ReaderThread(descriptor, reader).start()
    return reader


class _ReaderThread(asyncio.ReadTransport):
    """Copies what a blocking descriptor gives into a reader, from a thread. The reader pauses it when it is full."""

    def __init__(self, descriptor: int, reader: asyncio.StreamReader) -> None:
        super().__init__()
        self._descriptor = descriptor
        self._reader = reader
        self._loop = asyncio.get_running_loop()
        self._is_paused = False
        self._may_read = threading.Event()

    def start(self) -> None:
        self._reader.set_transport(self)
        threading.Thread(target=self._run, name="stdin", daemon=True).start()

    def pause_reading(self) -> None:
        self._is_paused = True

    def resume_reading(self) -> None:
        self._is_paused = False
        self._may_read.set()

    def _run(self) -> None:
        try:
            while chunk := os.read(self._descriptor, _CHUNK_BYTES):
                # One chunk at a time, or they would pile up in the loop's queue instead.
                self._may_read.clear()
                self._loop.call_soon_threadsafe(self._feed, chunk)
                self._may_read.wait()
        finally:
            if not self._loop.is_closed():
                self._loop.call_soon_threadsafe(self._reader.feed_eof)

    def _feed(self, chunk: bytes) -> None:
        self._reader.feed_data(chunk)
        if not self._is_paused:
            self._may_read.set()


def _can_poll(descriptor: int) -> bool:
    """Whether the event loop can wait on a descriptor, which must then be made non-blocking.

    Files and Windows pipes cannot be polled. A terminal must stay blocking for the shell's sake, and so must a pipe
    that stderr shares.
    """
    mode = os.fstat(descriptor).st_mode
    is_stream = stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode)
    return conventions().can_poll_pipes and is_stream and not os.path.sameopenfile(descriptor, _STDERR)
