"""An HTTP proxy for one worker, where there is no broker. The worker may connect to its port and to no other."""

import asyncio
import contextlib
import re
import socket
from urllib.parse import urlsplit

from skillrack.platforms.network_filter import NetworkFilter, parse_address

_CONNECTIONS = 128
_HOP_HEADERS = re.compile(rb"^(?:proxy-[\w-]+|connection):.*\n", re.IGNORECASE | re.MULTILINE)


class Proxy:
    def __init__(self, gate: NetworkFilter) -> None:
        self._gate = gate
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._listener.setblocking(False)
        self.port: int = self._listener.getsockname()[1]
        self._task = asyncio.create_task(self._accept())

    def close(self) -> None:
        self._task.cancel()

    async def _accept(self) -> None:
        places = asyncio.Semaphore(_CONNECTIONS)
        with self._listener:
            async with asyncio.TaskGroup() as tasks:
                while await places.acquire():
                    connection, _ = await asyncio.get_running_loop().sock_accept(self._listener)
                    tasks.create_task(self._serve(connection)).add_done_callback(lambda _: places.release())

    async def _serve(self, connection: socket.socket) -> None:
        reader, writer = await asyncio.open_connection(sock=connection)
        with contextlib.closing(writer), contextlib.suppress(OSError, EOFError, ValueError, asyncio.LimitOverrunError):
            line, _, headers = (await reader.readuntil(b"\r\n\r\n")).partition(b"\r\n")
            method, target, version = line.decode("ascii").split()
            url = urlsplit(f"//{target}" if method == "CONNECT" else target)
            try:
                far_reader, far_writer = await self._open(url.hostname or "", url.port or 80)
            except OSError as error:
                status = "403 Not Granted" if isinstance(error, PermissionError) else "502 Bad Gateway"
                writer.write(f"HTTP/1.1 {status}\r\nContent-Length: 0\r\nConnection: close\r\n\r\n".encode())
                return
            with contextlib.closing(far_writer):
                if method == "CONNECT":
                    writer.write(b"HTTP/1.1 200 Connected\r\n\r\n")
                else:  # Closed after one request, since the client's next one may be for another host.
                    path = url._replace(scheme="", netloc="", path=url.path or "/").geturl()
                    start = f"{method} {path} {version}\r\nConnection: close\r\n".encode()
                    far_writer.write(start + _HOP_HEADERS.sub(b"", headers))
                await asyncio.gather(_copy(reader, far_writer), _copy(far_reader, writer))

    async def _open(self, host: str, port: int) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        literal = parse_address(host)
        failure = OSError(f"{host} has no address")
        for address in [literal] if literal else await self._gate.look_up(host):
            if not self._gate.allows(address, port):
                self._gate.deny(address, port)
                raise PermissionError
            try:
                return await asyncio.open_connection(str(address), port)
            except OSError as error:
                failure = error
        raise failure


async def _copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    try:
        while data := await reader.read(1 << 16):
            writer.write(data)
            await writer.drain()
        writer.write_eof()
    except OSError:
        writer.close()
