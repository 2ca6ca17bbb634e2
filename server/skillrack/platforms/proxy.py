"""An HTTP proxy for one worker, which the sandbox lets connect to this port and to no other.

It is used on macOS, and on a Linux where the server cannot judge each of a worker's connect() calls itself.
"""

import contextlib
import re
import socket
from urllib.parse import SplitResult, urlsplit

import anyio
from anyio.abc import ByteReceiveStream, ByteStream
from anyio.streams.buffered import BufferedByteReceiveStream

from skillrack.platforms.accepted import accept
from skillrack.platforms.network_filter import NOT_GRANTED, NetworkFilter, parse_address

_MAX_CONNECTIONS = 128
_MAX_HEAD_BYTES = 1 << 16
_END_OF_HEAD = b"\r\n\r\n"
# The headers that are meant for the proxy, and not for the host.
_HOP_HEADERS = re.compile(rb"^(?:proxy-[\w-]+|connection):.*\n", re.IGNORECASE | re.MULTILINE)
# Waiting on a socket that the other direction has just closed raises ValueError.
_CONNECTION_ERRORS = (OSError, ValueError, anyio.BrokenResourceError, anyio.ClosedResourceError)
_REQUEST_ERRORS = (ValueError, anyio.IncompleteRead, anyio.DelimiterNotFound)


class Proxy:
    """Passes plain requests and CONNECT tunnels on to the hosts that a network filter allows."""

    def __init__(self, network_filter: NetworkFilter) -> None:
        self._network_filter = network_filter
        self._socket = socket.create_server(("127.0.0.1", 0))
        self._socket.setblocking(False)
        self.port: int = self._socket.getsockname()[1]

    async def serve(self) -> None:
        """Accept connections until cancelled."""
        free_connections = anyio.Semaphore(_MAX_CONNECTIONS)
        with self._socket:
            async with anyio.create_task_group() as tasks:
                while True:
                    await free_connections.acquire()
                    client = await accept(self._socket)
                    tasks.start_soon(self._serve_client, client, free_connections)

    async def _serve_client(self, client: ByteStream, free_connections: anyio.Semaphore) -> None:
        with contextlib.suppress(*_CONNECTION_ERRORS, *_REQUEST_ERRORS):
            async with client:
                await self._forward(client)
        free_connections.release()

    async def _forward(self, client: ByteStream) -> None:
        """Read one request's head, connect to the host that it names, and copy bytes both ways."""
        from_client = BufferedByteReceiveStream(client)
        head = await from_client.receive_until(_END_OF_HEAD, _MAX_HEAD_BYTES)
        if len(head) > _MAX_HEAD_BYTES:
            return
        request_line, _, headers = (head + _END_OF_HEAD).partition(b"\r\n")
        method, target, version = request_line.decode("ascii").split()
        if method == "CONNECT":
            target = f"//{target}"
        url = urlsplit(target)
        try:
            remote = await self._connect(url.hostname or "", url.port or 80)
        except PermissionError:
            await _send_error(client, NOT_GRANTED)
            return
        except OSError:
            await _send_error(client, "502 Bad Gateway")
            return
        async with remote:
            if method == "CONNECT":
                await client.send(b"HTTP/1.1 200 Connected\r\n\r\n")
            else:
                await remote.send(_head_for_host(method, url, version, headers))
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(_copy, from_client, remote)
                tasks.start_soon(_copy, remote, client)

    async def _connect(self, host: str, port: int) -> ByteStream:
        """Connect to the first of a host's addresses that answers. Raises `PermissionError` if it is not granted."""
        literal = parse_address(host)
        if literal:
            addresses = [literal]
        else:
            addresses = await self._network_filter.look_up(host)
        failure = OSError(f"{host} has no address")
        for address in addresses:
            if not self._network_filter.allows(address, port):
                self._network_filter.deny(address, port)
                raise PermissionError
            try:
                return await anyio.connect_tcp(address, port)
            except OSError as error:
                failure = error
        raise failure


def _head_for_host(method: str, url: SplitResult, version: str, headers: bytes) -> bytes:
    """A plain request's head as the host should get it.

    The connection is closed after this one request, since the client's next one may be for another host.
    """
    path = url._replace(scheme="", netloc="", path=url.path or "/").geturl()
    start = f"{method} {path} {version}\r\nConnection: close\r\n"
    return start.encode() + _HOP_HEADERS.sub(b"", headers)


async def _send_error(client: ByteStream, status: str) -> None:
    await client.send(f"HTTP/1.1 {status}\r\nContent-Length: 0\r\nConnection: close\r\n\r\n".encode())


async def _copy(source: ByteReceiveStream, destination: ByteStream) -> None:
    try:
        async for data in source:
            await destination.send(data)
        await destination.send_eof()
    except _CONNECTION_ERRORS:
        with contextlib.suppress(*_CONNECTION_ERRORS):
            await destination.aclose()  # This ends the copy in the other direction too.
