"""Accepts a worker's TCP connections, as streams that read only when they are asked to.

AnyIO's own accepted streams can go on reading while nobody receives from them. A skill that uploads to a slow host
would then fill the server's memory.
"""

import socket

import anyio
from anyio.abc import ByteStream

_ACCEPT_PAUSE_SECONDS = 0.05


class AcceptedStream(ByteStream):
    """A stream straight over a non-blocking socket, with no buffer of its own."""

    def __init__(self, connection: socket.socket) -> None:
        connection.setblocking(False)
        self._connection = connection

    async def receive(self, max_bytes: int = 65536) -> bytes:
        while True:
            await anyio.wait_readable(self._connection)
            try:
                data = self._connection.recv(max_bytes)
            except BlockingIOError:
                continue
            if not data:
                raise anyio.EndOfStream
            return data

    async def send(self, item: bytes) -> None:
        unsent = memoryview(item)
        while unsent:
            try:
                unsent = unsent[self._connection.send(unsent) :]
            except BlockingIOError:
                await anyio.wait_writable(self._connection)

    async def send_eof(self) -> None:
        self._connection.shutdown(socket.SHUT_WR)

    async def aclose(self) -> None:
        if self._connection.fileno() >= 0:
            anyio.notify_closing(self._connection)  # This wakes a task that waits to receive.
            self._connection.close()


async def accept(listener: socket.socket) -> AcceptedStream:
    """The next connection to a non-blocking listener. One that was reset before it was taken is passed over."""
    while True:
        await anyio.wait_readable(listener)
        try:
            connection, _ = listener.accept()
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        except OSError:
            await anyio.sleep(_ACCEPT_PAUSE_SECONDS)  # The server may also be out of descriptors for a moment.
        else:
            return AcceptedStream(connection)
