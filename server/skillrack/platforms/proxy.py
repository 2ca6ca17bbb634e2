"""An HTTP proxy for one worker, which the sandbox lets connect to this port and to no other.

It is used on macOS, and on a Linux where the server cannot judge each of a worker's connect() calls itself.
A worker with no sandbox gets an `OpenProxy`, and only if it has a host-bound secret.
"""

import base64
import contextlib
import hmac
import os
import re
import socket
from urllib.parse import SplitResult, urlsplit

import anyio
from anyio.abc import ByteStream
from anyio.streams.buffered import BufferedByteReceiveStream

from skillrack.platforms.accepted import accept
from skillrack.platforms.network_filter import NOT_GRANTED, NetworkFilter, normalize_host
from skillrack.platforms.tunnel import CONNECTION_ERRORS, PrefixedStream, connect_to_first, copy_both_ways

_PROXY_VARIABLES = ("HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy")
_MAX_CONNECTIONS = 128
_MAX_HEAD_BYTES = 1 << 16
_END_OF_HEAD = b"\r\n\r\n"
# The headers that are meant for the proxy, and not for the host.
_HOP_HEADERS = re.compile(rb"^(?:proxy-[\w-]+|connection):.*\n", re.IGNORECASE | re.MULTILINE)
_CREDENTIALS = re.compile(rb"^proxy-authorization: *basic +(\S+)", re.IGNORECASE | re.MULTILINE)
_ASK_FOR_CREDENTIALS = '407 Proxy Authentication Required\r\nProxy-Authenticate: Basic realm="skillrack"'
_REQUEST_ERRORS = (ValueError, anyio.IncompleteRead, anyio.DelimiterNotFound)


class Proxy:
    """Passes plain requests and CONNECT tunnels on to the hosts that a network filter allows."""

    def __init__(self, network_filter: NetworkFilter) -> None:
        self._network_filter = network_filter
        self._socket = socket.create_server(("127.0.0.1", 0))
        self._socket.setblocking(False)
        self.port: int = self._socket.getsockname()[1]
        # Any user of this machine can reach the port, and can see a placeholder in a command line.
        self._credentials = f"worker:{os.urandom(16).hex()}" if network_filter.interceptor else None

    def environment(self) -> dict[str, str]:
        """The variables that lead a worker's programs here."""
        login = f"{self._credentials}@" if self._credentials else ""
        variables = dict.fromkeys(_PROXY_VARIABLES, f"http://{login}127.0.0.1:{self.port}")
        variables["NODE_USE_ENV_PROXY"] = "1"  # Otherwise Node.js pays them no heed.
        return variables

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
        with contextlib.suppress(*CONNECTION_ERRORS, *_REQUEST_ERRORS):
            async with client:
                await self._forward(client)
        free_connections.release()

    async def _forward(self, client: ByteStream) -> None:
        """Read one request's head, and pass the connection on to the host that it names."""
        from_client = BufferedByteReceiveStream(client)
        head = await from_client.receive_until(_END_OF_HEAD, _MAX_HEAD_BYTES)
        if len(head) > _MAX_HEAD_BYTES:
            return
        request_line, _, headers = (head + _END_OF_HEAD).partition(b"\r\n")
        method, target, version = request_line.decode("ascii").split()
        if not self._is_from_worker(headers):
            await _send_error(client, _ASK_FOR_CREDENTIALS)
            return
        is_tunnel = method == "CONNECT"
        url = urlsplit(f"//{target}" if is_tunnel else target)
        port = url.port or 80
        try:
            destination = await self._route(normalize_host(url.hostname or ""), port)
        except PermissionError:
            await _send_error(client, NOT_GRANTED)
            return
        except OSError:
            await _send_error(client, "502 Bad Gateway")
            return

        head_for_host = b"" if is_tunnel else _head_for_host(method, url, version, headers)
        client = PrefixedStream(client, head_for_host + from_client.buffer)
        if isinstance(destination, list):
            assert self._network_filter.interceptor
            await _confirm(client, is_tunnel)
            await self._network_filter.interceptor.serve(client, destination, port)
            return
        async with destination:
            await _confirm(client, is_tunnel)
            await copy_both_ways(client, destination)

    def _is_from_worker(self, headers: bytes) -> bool:
        if self._credentials is None:
            return True
        given = _CREDENTIALS.search(headers)
        return given is not None and hmac.compare_digest(given[1], base64.b64encode(self._credentials.encode()))

    async def _route(self, host: str, port: int) -> ByteStream | list[str]:
        """A connection to the host, or else its names, if the interceptor wants it. May raise `PermissionError`."""
        addresses = await self._network_filter.addresses_of(host)
        for address in addresses:
            hosts = self._network_filter.intercepted_hosts(address, port)
            if hosts and self._network_filter.allows(address, port):
                return [host, *hosts]
        return await connect_to_first(addresses, port, self._network_filter)


class OpenProxy(Proxy):
    """The proxy of a worker that has no sandbox. It refuses no host, and is there for the interceptor alone."""

    async def _route(self, host: str, port: int) -> ByteStream | list[str]:
        interceptor = self._network_filter.interceptor
        if interceptor and interceptor.wants([host], port):
            return [host]
        return await anyio.connect_tcp(host.strip("[]"), port)


def _head_for_host(method: str, url: SplitResult, version: str, headers: bytes) -> bytes:
    """A plain request's head as the host should get it.

    The connection is closed after this one request, since the client's next one may be for another host.
    """
    path = url._replace(scheme="", netloc="", path=url.path or "/").geturl()
    start = f"{method} {path} {version}\r\nConnection: close\r\n"
    return start.encode() + _HOP_HEADERS.sub(b"", headers)


async def _confirm(client: ByteStream, is_tunnel: bool) -> None:
    """Tell the client of a tunnel to go ahead. A plain request is answered by the host alone."""
    if is_tunnel:
        await client.send(b"HTTP/1.1 200 Connected\r\n\r\n")


async def _send_error(client: ByteStream, status: str) -> None:
    await client.send(f"HTTP/1.1 {status}\r\nContent-Length: 0\r\nConnection: close\r\n\r\n".encode())
