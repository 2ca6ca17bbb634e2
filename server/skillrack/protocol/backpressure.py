"""The streams of a stdio or SSE connection, which start no new work while the client is behind with its reading.

The SDK serves a connection through a read stream and a write stream of messages. Both here look at the connection's
backlog, which is the output that the client has not read.
"""

import logging
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any, NamedTuple, Self

import anyio
import anyio.lowlevel
import mcp_types as types
from mcp.shared.dispatcher import coerce_request_id
from mcp.shared.jsonrpc_dispatcher import cancelled_request_id_from_params
from mcp.shared.message import SessionMessage

from skillrack import limits
from skillrack.protocol.backlog import Backlog
from skillrack.tasks import side_tasks

logger = logging.getLogger(__name__)

Incoming = SessionMessage | Exception
"""What the SDK reads from a client: a message, or the error of one that could not be parsed."""

# About what a parsed request costs in memory, however short it is.
_REQUEST_OVERHEAD_BYTES = 1024


class _HeldRequest(NamedTuple):
    id: types.RequestId
    item: SessionMessage
    size: int


class ReadStream:
    """Passes on a client's messages, but holds its requests back while the backlog is full.

    It goes on reading meanwhile, so that cancellations, answers to questions and the end of the input get through.
    It stops only when it holds too much.
    """

    def __init__(self, source: Any, backlog: Backlog, disconnect: Callable[[], None]) -> None:
        """`source` is a stream of messages. `disconnect` is called if the client and the server are deadlocked."""
        self._source = source
        self._backlog = backlog
        self._disconnect = disconnect
        self._held: deque[_HeldRequest] = deque()
        self._held_bytes = 0

    async def receive(self) -> Incoming:
        """Raises `anyio.EndOfStream` when the input ends. Requests that are still held are then never started."""
        while True:
            if not self._held:
                item: Incoming | None = await self._source.receive()
            elif self._backlog.is_full:
                item = await self._receive_while_full()
            else:
                oldest = self._held.popleft()
                self._held_bytes -= oldest.size
                return oldest.item

            if item is None:
                continue
            if not isinstance(item, SessionMessage):
                return item
            must_wait = self._backlog.is_full or bool(self._held)
            if must_wait and isinstance(item.message, types.JSONRPCRequest):
                self._hold(item.message.id, item)
                continue
            if self._held:
                self._drop_if_cancelled(item.message)
            return item

    async def _receive_while_full(self) -> Incoming | None:
        """Wait for the client's next message. Return None if it reads its backlog first."""
        if self._held_bytes > limits.HELD_REQUESTS_BYTES:
            await wait_for_client(self._backlog, self._disconnect)
            return None

        async def cancel_when_read(scope: anyio.CancelScope) -> None:
            if self._backlog.is_full:
                await self._backlog.wait_until_empty()
            scope.cancel()

        async with side_tasks() as tasks:
            tasks.start_soon(cancel_when_read, tasks.cancel_scope)
            item: Incoming = await self._source.receive()
            return item
        return None

    def _hold(self, request_id: types.RequestId, item: SessionMessage) -> None:
        size = len(item.message.model_dump_json()) + _REQUEST_OVERHEAD_BYTES
        self._held.append(_HeldRequest(coerce_request_id(request_id), item, size))
        self._held_bytes += size

    def _drop_if_cancelled(self, message: types.JSONRPCMessage) -> None:
        """If a message cancels a held request, forget that request. The SDK has not seen it, so cannot cancel it."""
        if not isinstance(message, types.JSONRPCNotification) or message.method != "notifications/cancelled":
            return
        request_id = cancelled_request_id_from_params(message.params)
        if request_id is None:
            return
        cancelled_id = coerce_request_id(request_id)
        for index, request in enumerate(self._held):
            if request.id == cancelled_id:
                del self._held[index]
                self._held_bytes -= request.size
                return

    def __aiter__(self) -> AsyncIterator[Incoming]:
        return self

    async def __anext__(self) -> Incoming:
        try:
            return await self.receive()
        except anyio.EndOfStream:
            raise StopAsyncIteration from None

    async def aclose(self) -> None:
        await self._source.aclose()


class WriteStream:
    """Sends the server's messages in such a way that none but answers can pile up."""

    def __init__(self, write: Callable[[SessionMessage], Awaitable[None]], backlog: Backlog) -> None:
        """`write` sends a message or puts it in the backlog, without waiting for the client."""
        self._write = write
        self._backlog = backlog
        self._is_closed = False

    async def send(self, item: SessionMessage, /) -> None:
        await anyio.lowlevel.checkpoint_if_cancelled()
        if self._is_closed:
            raise anyio.ClosedResourceError
        message = item.message
        # An answer and progress never wait, since the task that sends them would keep its call's result in memory.
        if isinstance(message, types.JSONRPCResponse | types.JSONRPCError):
            await self._write(item)
        elif message.method == "notifications/progress":
            if not self._backlog.is_full:
                await self._write(item)
        else:
            await self._write(item)
            await self._backlog.wait_until_empty()

    async def aclose(self) -> None:
        self._is_closed = True

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.aclose()


async def wait_for_client(backlog: Backlog, disconnect: Callable[[], None]) -> None:
    """Wait, in place of reading any more input, until the client has read its backlog.

    A client that reads nothing may be blocked in a write, or may have closed its end, which cannot be seen behind the
    unread input. Neither would ever change, so it is disconnected.
    """
    if await backlog.wait_while_client_reads(limits.STALLED_OUTPUT_SECONDS):
        return
    logger.error(
        "A client is disconnected: it went on sending, but read nothing for %g s. It must read while it writes.",
        limits.STALLED_OUTPUT_SECONDS,
    )
    disconnect()
    await anyio.lowlevel.checkpoint()
