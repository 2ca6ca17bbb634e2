"""Reads and writes the lines of the stdio transport without blocking the event loop.

This module uses asyncio, and no AnyIO, because every message passes through it. The SDK's own streams hop to a thread
for each line, which measurably slows a call, and put no limit on a line's length. Here a thread is used only for a
descriptor that cannot be polled.
"""

import asyncio
import contextlib
import os
import stat
import threading
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor

from skillrack import limits
from skillrack.platforms.current import conventions

_STDERR = 2
_CHUNK_BYTES = 64 * 1024
# How much is kept from each end of a line that is too long.
_END_BYTES = 512


class Output:
    """Writes messages to a descriptor in order. Each is written whole, even if the task that sent it is cancelled."""

    def __init__(self, descriptor: int, on_closed: Callable[[], None]) -> None:
        """`on_closed` is called when a write fails because the other end has gone."""
        self._descriptor = descriptor
        self._on_closed = on_closed
        self._loop = asyncio.get_running_loop()
        self._unwritten: deque[memoryview] = deque()
        self._all_written = asyncio.Event()
        self._thread: ThreadPoolExecutor | None = None
        if _can_poll(descriptor):
            conventions().set_non_blocking(descriptor)
        else:
            self._thread = ThreadPoolExecutor(max_workers=1, thread_name_prefix="stdout")
        # Held here because the loop keeps only a weak reference to a task.
        self._backlog_writer: asyncio.Task[None] | None = None

    @property
    def is_writing(self) -> bool:
        return bool(self._unwritten)

    async def write(self, text: str) -> None:
        """Write a message. If the descriptor cannot take it at once, wait until it and those before it are out."""
        message = memoryview(text.encode())
        if not self._unwritten and not self._thread:
            with contextlib.suppress(OSError):  # The backlog's writer meets the error again, and deals with it.
                message = message[os.write(self._descriptor, message) :]
            if not message:
                return
        self._unwritten.append(message)
        if len(self._unwritten) == 1:
            self._all_written.clear()
            self._backlog_writer = self._loop.create_task(self._write_backlog())
        await self.flush()

    async def flush(self) -> None:
        """Wait until every message is out, those of cancelled tasks too."""
        if self._unwritten:
            await self._all_written.wait()

    async def _write_backlog(self) -> None:
        try:
            while self._unwritten:
                await self._write_whole(self._unwritten[0])
                self._unwritten.popleft()
        except OSError:
            self._unwritten.clear()
            self._on_closed()
        self._all_written.set()

    async def _write_whole(self, message: memoryview) -> None:
        while message:
            try:
                if self._thread:
                    written = await self._loop.run_in_executor(self._thread, os.write, self._descriptor, message)
                else:
                    written = os.write(self._descriptor, message)
                message = message[written:]
            except BlockingIOError:
                await self._wait_until_writable()

    async def _wait_until_writable(self) -> None:
        writable = asyncio.Event()
        self._loop.add_writer(self._descriptor, writable.set)
        try:
            await writable.wait()
        finally:
            self._loop.remove_writer(self._descriptor)


async def read_lines(descriptor: int, on_too_long: Callable[[bytes, bytes], Awaitable[None]]) -> AsyncIterator[str]:
    """Yield each line that is not blank, until the other end closes.

    A line over the limit for a request is never held whole. Its first and last bytes go to `on_too_long` instead.
    """
    reader = await _open_reader(descriptor)
    head = b""  # Not empty while a line is being skipped.
    tail = b""
    while True:
        try:
            line = await reader.readuntil(b"\n")
        except asyncio.LimitOverrunError as overrun:
            skipped = await reader.readexactly(overrun.consumed)
            if not head:
                head = skipped[:_END_BYTES]
            tail = skipped[-_END_BYTES:]
            continue
        except (asyncio.IncompleteReadError, ConnectionError):
            return
        if head:
            await on_too_long(head, (tail + line)[-_END_BYTES:])
            head = b""
        elif not line.isspace():
            yield line.decode("utf-8", "replace")


async def _open_reader(descriptor: int) -> asyncio.StreamReader:
    loop = asyncio.get_running_loop()
    reader = asyncio.StreamReader(limit=limits.REQUEST_BYTES)
    if _can_poll(descriptor):
        pipe = os.fdopen(descriptor, "rb", buffering=0)
        await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(reader), pipe)
    else:
        threading.Thread(target=_feed_reader, args=(descriptor, reader, loop), name="stdin", daemon=True).start()
    return reader


def _feed_reader(descriptor: int, reader: asyncio.StreamReader, loop: asyncio.AbstractEventLoop) -> None:
    """In a thread of its own, copy all that a blocking descriptor gives into `reader`."""
    try:
        while chunk := os.read(descriptor, _CHUNK_BYTES):
            loop.call_soon_threadsafe(reader.feed_data, chunk)
    finally:
        if not loop.is_closed():
            loop.call_soon_threadsafe(reader.feed_eof)


def _can_poll(descriptor: int) -> bool:
    """Whether the event loop can wait on a descriptor, which must then be made non-blocking.

    Files and Windows pipes cannot be polled. A terminal must stay blocking for the shell's sake, and so must a pipe
    that stderr shares.
    """
    mode = os.fstat(descriptor).st_mode
    is_stream = stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode)
    return conventions().can_poll_pipes and is_stream and not os.path.sameopenfile(descriptor, _STDERR)
