"""Takes an HTTP response off its writer's hands when the client is slow to read it.

A task that waits for the client keeps several copies of its answer in memory. So the unread part goes into a backlog,
which a task of its own sends, and the writer can end.
"""

import contextlib
from collections.abc import Callable
from contextlib import AbstractContextManager

import anyio
import anyio.lowlevel
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from skillrack.protocol.backlog import CHUNK_BYTES, Backlog

# How long a client may take over one chunk before the rest of its answer is moved to disk.
_SLOW_CHUNK_SECONDS = 0.05


class BufferedResponse:
    """A response whose body goes into a backlog, so that nothing that writes to it waits for the client."""

    def __init__(self, send: Send, backlog: Backlog, while_sending: Callable[[], AbstractContextManager[None]]) -> None:
        """The context that `while_sending` gives is held whenever the backlog is not empty."""
        self._send = send
        self._backlog = backlog
        self._while_sending = while_sending
        self._changed = anyio.Event()
        self._is_finished = False

    async def send(self, message: Message) -> None:
        if message["type"] != "http.response.body":
            await self._send(message)
            return
        self._backlog.append(message.get("body", b""))
        self._changed.set()

    def finish(self) -> None:
        """End the response once the backlog is sent."""
        self._is_finished = True
        self._changed.set()

    async def send_backlog(self) -> None:
        """Send the body as the client takes it, to its end. Once the client has gone, uvicorn discards it."""
        try:
            while not (self._is_finished and self._backlog.is_empty):
                await self._changed.wait()
                self._changed = anyio.Event()
                with self._while_sending():
                    await self._send_until_empty()
            await self._send({"type": "http.response.body", "body": b"", "more_body": False})
        finally:
            self._backlog.clear()

    async def _send_until_empty(self) -> None:
        while not self._backlog.is_empty:
            chunk = bytes(self._backlog.next_chunk())
            await self._send(_body_part(chunk))
            self._backlog.mark_sent(len(chunk))
            if not self._backlog.is_empty:
                await anyio.lowlevel.checkpoint()  # uvicorn learns only on the next turn that its client has gone.


class BufferingMiddleware:
    """Buffers the response to a POST from its first large part on. A small response is passed on as it is."""

    def __init__(self, app: ASGIApp, folder: str) -> None:
        """`folder` is for the temporary files."""
        self._app = app
        self._folder = folder

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") != "POST":
            await self._app(scope, receive, send)
            return
        buffered: BufferedResponse | None = None

        async def send_or_buffer(message: Message) -> None:
            nonlocal buffered
            body = message.get("body", b"")
            if buffered:
                await buffered.send(message)
            elif len(body) <= CHUNK_BYTES:
                await send(message)
            else:
                # Each connection has a backlog of its own, so none of it may stay in memory.
                backlog = Backlog(self._folder, always_on_disk=True)
                rest = await _send_while_quick(send, body)
                buffered = BufferedResponse(send, backlog, contextlib.nullcontext)
                tasks.start_soon(buffered.send_backlog)
                await buffered.send(_body_part(rest))

        async def send_in_turn(message: Message) -> None:
            async with one_at_a_time:
                await send_or_buffer(message)

        # An event stream's pings come from another task, and must not land between two chunks of an answer.
        one_at_a_time = anyio.Lock(fast_acquire=True)
        async with anyio.create_task_group() as tasks:
            await self._app(scope, receive, send_in_turn)
            if buffered:
                buffered.finish()


async def _send_while_quick(send: Send, body: bytes) -> bytes:
    """Send a body in chunks until the client is slow to take one. Return what is left."""
    for start in range(0, len(body), CHUNK_BYTES):
        # uvicorn waits before it writes, so a chunk that times out has not been sent.
        with anyio.move_on_after(_SLOW_CHUNK_SECONDS) as waiting:
            await send(_body_part(body[start : start + CHUNK_BYTES]))
        if waiting.cancelled_caught:
            return body[start:]
        await anyio.lowlevel.checkpoint()  # As in `BufferedResponse`.
    return b""


def _body_part(body: bytes) -> Message:
    return {"type": "http.response.body", "body": body, "more_body": True}
