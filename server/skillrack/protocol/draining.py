"""Lets an HTTP server stop without losing a request.

A proxy retries a connection that was refused, but not one that was cut. So the server first stops taking
connections, then asks clients to close those that they have, and waits until no more requests come. That is draining,
and it begins when the event `rack.draining` is set.
"""

import socket
import time

import anyio
import uvicorn
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from skillrack.platforms.current import conventions
from skillrack.rack import Rack

# How long a request that is already on its way may take to arrive.
_QUIET_SECONDS = 0.25


class DrainingMiddleware:
    """Counts the POST requests in progress and, once the rack is draining, has each response close its connection."""

    def __init__(self, app: ASGIApp, rack: Rack) -> None:
        self._app = app
        self._rack = rack
        self._open_posts = 0
        self._last_post_ended_at = 0.0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") != "POST":
            await self._app(scope, receive, send)
            return

        async def send_and_close_if_draining(message: Message) -> None:
            if self._rack.draining.is_set() and message["type"] == "http.response.start":
                headers = [*message.get("headers", ()), (b"connection", b"close")]
                message = {**message, "headers": headers}
            await send(message)

        self._open_posts += 1
        try:
            await self._app(scope, receive, send_and_close_if_draining)
        finally:
            self._open_posts -= 1
            self._last_post_ended_at = time.monotonic()

    @property
    def is_quiet(self) -> bool:
        """Whether no POST is in progress, and none has been for a moment."""
        if self._open_posts:
            return False
        return time.monotonic() - self._last_post_ended_at > _QUIET_SECONDS


async def stop_listening(listener: socket.socket, web_server: uvicorn.Server) -> None:
    """Close the port, and give the connections that were accepted time to send their requests."""
    # Closing the port would reset the connections in its queue. So, on a platform that can keep new ones out of the
    # queue, those in it are given time to be accepted first.
    if conventions().drop_new_connections(listener):
        await _let_requests_arrive()
    for acceptor in web_server.servers:
        acceptor.close()
    await _let_requests_arrive()


async def _let_requests_arrive() -> None:
    """Wait a moment in several short sleeps, so that even a busy event loop gets to its sockets."""
    for _ in range(10):
        await anyio.sleep(_QUIET_SECONDS / 10)
