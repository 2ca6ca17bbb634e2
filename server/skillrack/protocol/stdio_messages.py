"""Turns the lines on stdin into the messages that the SDK serves, and answers those that are malformed or too long."""

import json
import re
from collections.abc import AsyncIterator, Callable
from typing import Any, cast

import anyio
import mcp_types as types
from mcp.server.stdio import stdio_server
from mcp.shared.message import SessionMessage
from pydantic import ValidationError

from skillrack import limits
from skillrack.protocol.backlog import Backlog
from skillrack.protocol.backpressure import Incoming, wait_for_client
from skillrack.protocol.pipes import Input, LongLine, Output

_REQUEST_ID = rb'"id"\s*:\s*(-?[0-9]{1,20}|"[\w.:-]{0,100}")'


class MessageSource:
    """Stands in for the SDK's read stream, which hands each message to another task, and so slows every call."""

    def __init__(self, lines: Input, output: Output, backlog: Backlog, disconnect: Callable[[], None]) -> None:
        self._lines = lines
        self._output = output
        self._backlog = backlog
        self._disconnect = disconnect

    async def receive(self) -> Incoming:
        """Raises `anyio.EndOfStream` when the input ends."""
        while isinstance(line := await self._lines.read_line(), LongLine):
            self._output.write(_refusal_of(line))
            await self._wait_while_full()
        if line is None:
            raise anyio.EndOfStream
        try:
            return SessionMessage(types.JSONRPCRequest.model_validate_json(line, by_name=False))
        except ValidationError:
            item = await self._read_with_sdk(line)
        if isinstance(item, Exception):
            await self._wait_while_full()
        return item

    async def aclose(self) -> None:
        pass

    async def _read_with_sdk(self, line: str) -> Incoming:
        """Read anything but a well-formed request. The SDK knows which malformed lines get an answer, and writes it."""

        async def lines() -> AsyncIterator[str]:
            yield line

        # It asks for files, but only iterates over the one, and calls `write` and `flush` on the other.
        streams = stdio_server(cast(Any, lines()), cast(Any, _AsFile(self._output)))
        with anyio.CancelScope(shield=True):
            async with streams as (reader, writer), reader, writer:
                item: Incoming = await reader.receive()
        return item

    async def _wait_while_full(self) -> None:
        """A refusal cannot be held back as a request can. So while the backlog is full, no more is read."""
        if self._backlog.is_full:
            await wait_for_client(self._backlog, self._disconnect)


class _AsFile:
    def __init__(self, output: Output) -> None:
        self._output = output

    async def write(self, text: str) -> None:
        self._output.write(text)

    async def flush(self) -> None:
        pass


def _refusal_of(line: LongLine) -> str:
    message = f"The request is over {limits.size(limits.REQUEST_BYTES)}. Put large input in a file in the workspace."
    error = {"code": types.INVALID_REQUEST, "message": message, "data": {"code": "too_large"}}
    return f'{{"jsonrpc":"2.0","id":{_find_request_id(line.head, line.tail)},"error":{json.dumps(error)}}}\n'


def _find_request_id(head: bytes, tail: bytes) -> str:
    """The request's id as JSON text, or "null". Clients put it either before the params or last."""
    before_params = head.partition(b'"params"')[0]
    match = re.search(_REQUEST_ID, before_params)
    if match is None:
        match = re.search(_REQUEST_ID + rb"[^{}]*\}\s*$", tail)
    if match is None:
        return "null"
    return match[1].decode()
