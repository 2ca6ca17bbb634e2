"""The output that one client has not read yet.

A call's answer must be kept once the call has run, and a client can start hundreds of calls before the first one ends.
So holding back requests cannot bound the memory alone: past a limit, messages wait in a temporary file.
"""

import logging
import tempfile
from collections import deque
from typing import IO, NamedTuple

import anyio

from skillrack import limits

logger = logging.getLogger(__name__)

CHUNK_BYTES = 256 * 1024
"""The most that is sent in one piece."""


class _InFile(NamedTuple):
    """Where a message is in the temporary file."""

    offset: int
    size: int


class Backlog:
    """A queue of messages as bytes. A transport takes them with `next_chunk` and `mark_sent`."""

    def __init__(self, folder: str, *, always_on_disk: bool = False) -> None:
        """`folder` is for the temporary file. The system's own folder for those is often in memory."""
        self.is_full = False
        """True from when the backlog passes its limit until the client has read all of it."""
        self._folder = folder
        self._always_on_disk = always_on_disk
        self._messages: deque[bytes | _InFile] = deque()
        self._rest_of_message = memoryview(b"")
        self._unsent_bytes = 0
        self._sent_bytes = 0
        self._emptied: anyio.Event | None = None
        self._file: IO[bytes] | None = None
        self._file_size = 0
        self._has_warned = False

    @property
    def is_empty(self) -> bool:
        return self._unsent_bytes == 0

    def append(self, message: bytes) -> None:
        if not message:
            return
        if self.is_full or self._always_on_disk:
            self._messages.append(self._store(message))
        else:
            self._messages.append(message)
        self._unsent_bytes += len(message)
        if self._unsent_bytes > limits.BACKLOG_BYTES:
            self.is_full = True

    def next_chunk(self) -> memoryview:
        """The next bytes to send. The backlog must not be empty."""
        if not self._rest_of_message:
            self._rest_of_message = memoryview(self._take_next())
        return self._rest_of_message[:CHUNK_BYTES]

    def mark_sent(self, size: int) -> None:
        """Remove this many bytes, which were the start of the last chunk."""
        self._rest_of_message = self._rest_of_message[size:]
        self._sent_bytes += size
        self._unsent_bytes -= size
        if self.is_empty:
            self.clear()

    def clear(self) -> None:
        """Drop whatever is left, delete the file, and wake those who wait."""
        self.is_full = False
        self._messages.clear()
        self._rest_of_message = memoryview(b"")
        self._unsent_bytes = 0
        if self._file:
            self._file.close()
            self._file = None
            self._file_size = 0
        if self._emptied:
            self._emptied.set()
            self._emptied = None

    async def wait_until_empty(self) -> None:
        if self.is_empty:
            return
        if self._emptied is None:
            self._emptied = anyio.Event()
        await self._emptied.wait()

    async def wait_while_client_reads(self, stall_seconds: float) -> bool:
        """Wait until the backlog is empty. Return False instead if the client reads nothing for `stall_seconds`."""
        while True:
            sent_before = self._sent_bytes
            with anyio.move_on_after(stall_seconds):
                await self.wait_until_empty()
                return True
            if self._sent_bytes == sent_before:
                return False

    def _store(self, message: bytes) -> bytes | _InFile:
        """Write a message to the file and return its place. If that fails, return the message, to stay in memory.

        This does not use a thread, since the messages that waited for it would pile up in memory.
        """
        try:
            if self._file is None:
                # Unbuffered, so that a write that fails cannot fail a later read too. `clear` closes it.
                self._file = tempfile.TemporaryFile(buffering=0, dir=self._folder)  # noqa: SIM115
            self._file.seek(self._file_size)
            written = 0
            while written < len(message):
                written += self._file.write(message[written:])
        except OSError as error:
            if not self._has_warned:
                self._has_warned = True
                logger.warning("Unread answers stay in memory, as %s cannot be written: %s", self._folder, error)
            return message
        place = _InFile(self._file_size, len(message))
        self._file_size += len(message)
        return place

    def _take_next(self) -> bytes:
        """Remove the next message and return it. Of one in the file, only a chunk is taken."""
        message = self._messages.popleft()
        if isinstance(message, bytes):
            return message
        assert self._file
        self._file.seek(message.offset)
        chunk = self._file.read(min(message.size, CHUNK_BYTES))
        if len(chunk) < message.size:
            self._messages.appendleft(_InFile(message.offset + len(chunk), message.size - len(chunk)))
        return chunk
