"""Opens a worker's connections in the server, and copies bytes between the two ends."""

import contextlib
import os
import socket

import anyio
from anyio.abc import ByteStream

from skillrack.platforms.accepted import AcceptedStream
from skillrack.platforms.network_filter import Address, NetworkFilter

# Waiting on a socket that the other direction has just closed raises ValueError.
CONNECTION_ERRORS = (OSError, ValueError, anyio.BrokenResourceError, anyio.ClosedResourceError)

_CONNECT_SECONDS = 15


class PrefixedStream(ByteStream):
    """A stream that first gives the bytes that have been read from it already."""

    def __init__(self, stream: ByteStream, prefix: bytes = b"") -> None:
        self._stream = stream
        self._prefix = prefix

    async def receive(self, max_bytes: int = 65536) -> bytes:
        if not self._prefix:
            return await self._stream.receive(max_bytes)
        data = self._prefix[:max_bytes]
        self._prefix = self._prefix[max_bytes:]
        return data

    async def send(self, item: bytes) -> None:
        await self._stream.send(item)

    async def send_eof(self) -> None:
        await self._stream.send_eof()

    async def aclose(self) -> None:
        await self._stream.aclose()


async def connect_to_first(addresses: list[Address], port: int, network_filter: NetworkFilter) -> ByteStream:
    """Connect to the first of a host's addresses that answers. Raises `PermissionError` if it is not granted."""
    failure = OSError("the name has no address")
    for address in addresses:
        if not network_filter.allows(address, port):
            network_filter.deny(address, port)
            raise PermissionError
        try:
            with anyio.fail_after(_CONNECT_SECONDS):
                return await _connect(address, port)
        except OSError as error:
            failure = error
    raise failure


async def _connect(address: Address, port: int) -> ByteStream:
    """Open a stream straight over a socket. When a write fails, AnyIO's own would drop what the host has answered."""
    family = socket.AF_INET if address.version == 4 else socket.AF_INET6
    with contextlib.ExitStack() as closing:
        connection = closing.enter_context(socket.socket(family))
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        stream = AcceptedStream(connection)
        with contextlib.suppress(BlockingIOError):
            connection.connect((str(address), port))
        await anyio.wait_writable(connection)
        error = connection.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR)
        if error:
            raise OSError(error, os.strerror(error))
        closing.pop_all()
    return stream


async def copy_both_ways(client: ByteStream, remote: ByteStream) -> None:
    """Pass bytes on unchanged, until both ends have finished or one fails."""
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(_copy, client, remote)
        tasks.start_soon(_copy, remote, client)


async def _copy(source: ByteStream, destination: ByteStream) -> None:
    try:
        async for data in source:
            await destination.send(data)
        await destination.send_eof()
    except CONNECTION_ERRORS:
        with contextlib.suppress(*CONNECTION_ERRORS):
            await destination.aclose()  # This ends the copy in the other direction too.
