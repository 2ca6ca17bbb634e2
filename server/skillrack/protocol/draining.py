"""Lets an HTTP server leave without losing a request. A proxy retries a refused connection, but not a cut one."""

import asyncio
import contextlib
import ctypes
import socket
import struct
import sys
import time

import anyio
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_QUIET_SECONDS = 0.25
_SO_ATTACH_FILTER = 26
# Load the TCP flags; drop the packet if SYN is set, else keep it.
_DROP_SYN = ((0x30, 0, 0, 13), (0x45, 0, 1, 2), (0x06, 0, 0, 0), (0x06, 0, 0, 0xFFFFFFFF))


class Draining:
    def __init__(self, app: ASGIApp, draining: asyncio.Event) -> None:
        self._app = app
        self._draining = draining
        self._posts = 0
        self._last_post = 0.0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") != "POST":
            await self._app(scope, receive, send)
            return

        async def send_and_close(message: Message) -> None:
            if self._draining.is_set() and message["type"] == "http.response.start":
                message = {**message, "headers": [*message.get("headers", ()), (b"connection", b"close")]}
            await send(message)

        self._posts += 1
        try:
            await self._app(scope, receive, send_and_close)
        finally:
            self._posts -= 1
            self._last_post = time.monotonic()

    @property
    def is_quiet(self) -> bool:
        return not self._posts and time.monotonic() - self._last_post > _QUIET_SECONDS


async def stop_listening(listener: socket.socket, servers: list[asyncio.Server]) -> None:
    """Closing a port resets the connections that wait to be accepted. On Linux, no more are let into that queue."""
    if sys.platform == "linux":
        program = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in _DROP_SYN))
        with contextlib.suppress(OSError):
            listener.setsockopt(
                socket.SOL_SOCKET, _SO_ATTACH_FILTER, struct.pack("HP", len(_DROP_SYN), ctypes.addressof(program))
            )
        await _settle()
    for server in servers:
        server.close()
    await _settle()  # A connection that was just accepted has yet to send its request.


async def _settle() -> None:
    for _ in range(10):  # In turns, so that a busy event loop gets to its sockets.
        await anyio.sleep(_QUIET_SECONDS / 10)
