"""Serves MCP on stdin and stdout, to the one client that started this process."""

import json
import os
import re
from functools import partial
from typing import Any, Self, cast

import anyio
import anyio.lowlevel
import mcp_types as types
from mcp.server.stdio import stdio_server
from mcp.shared.message import SessionMessage

from skillrack import limits
from skillrack.protocol.pipes import Output, read_lines
from skillrack.protocol.server import RackServer
from skillrack.rack import Rack

_STDIN = 0
_STDOUT = 1
_STDERR = 2
_REQUEST_ID = rb'"id"\s*:\s*(-?[0-9]{1,20}|"[\w.:-]{0,100}")'
_POLL_SECONDS = 0.02
# Between a call's end and the writing of its answer, the server looks idle for a moment.
_IDLE_POLLS_BEFORE_EXIT = 3


class _WriteStream:
    """The stream that the server sends its messages to. Each is written out by the task that sends it.

    The SDK's own stream hands each message to another task, which adds turns of the event loop to every call.
    """

    def __init__(self, output: Output) -> None:
        self._output = output
        self._is_closed = False

    async def send(self, item: SessionMessage, /) -> None:
        await anyio.lowlevel.checkpoint_if_cancelled()
        if self._is_closed:
            raise anyio.ClosedResourceError
        await self._output.write(item.message.model_dump_json(by_alias=True, exclude_unset=True) + "\n")

    async def aclose(self) -> None:
        self._is_closed = True

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.aclose()


async def serve_stdio(server: RackServer, rack: Rack) -> None:
    """Serve until the client closes its end, or `rack.draining` is set and the calls in flight have been answered."""
    incoming = os.dup(_STDIN)
    outgoing = os.dup(_STDOUT)
    _redirect_standard_streams()
    async with server.running(), anyio.create_task_group() as tasks:
        stop = tasks.cancel_scope.cancel
        output = Output(outgoing, on_closed=stop)
        lines = read_lines(incoming, on_too_long=partial(_refuse_long_request, output))

        async def stop_when_drained() -> None:
            await rack.draining.wait()
            await _drain(server, rack, output)
            stop()

        tasks.start_soon(stop_when_drained)
        # The SDK asks for files, but only iterates over the one, and calls `write` and `flush` on the other.
        sdk_streams = stdio_server(cast(Any, lines), cast(Any, output))
        # It answers a malformed line through its own write stream, and does not end until that is closed.
        async with sdk_streams as (read_stream, sdk_write_stream), sdk_write_stream:
            await server.serve_connection(read_stream, _WriteStream(output))
        await output.flush()
        stop()


def _redirect_standard_streams() -> None:
    """Point stdin at nothing and stdout at stderr, so that a stray print or prompt cannot touch the protocol."""
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), _STDIN)
    os.dup2(_STDERR, _STDOUT)


async def _drain(server: RackServer, rack: Rack, output: Output) -> None:
    """Refuse new calls, and wait until those in flight have been answered or the time is up."""
    rack.dispatcher.refuse_new_calls()
    with anyio.move_on_after(rack.reloader.catalog.config.settings.limits.drain_timeout):
        idle_polls = 0
        while idle_polls < _IDLE_POLLS_BEFORE_EXIT:
            if server.in_flight or output.is_writing:
                idle_polls = 0
            else:
                idle_polls += 1
            await anyio.sleep(_POLL_SECONDS)


async def _refuse_long_request(output: Output, head: bytes, tail: bytes) -> None:
    """Answer a request that was too long to read, of which only the first and last bytes are known."""
    message = f"The request is over {limits.size(limits.REQUEST_BYTES)}. Put large input in a file in the workspace."
    error = {"code": types.INVALID_REQUEST, "message": message, "data": {"code": "too_large"}}
    request_id = _find_request_id(head, tail)
    await output.write(f'{{"jsonrpc":"2.0","id":{request_id},"error":{json.dumps(error)}}}\n')


def _find_request_id(head: bytes, tail: bytes) -> str:
    """The request's id as JSON text, or "null". Clients put it either before the params or last."""
    before_params = head.partition(b'"params"')[0]
    match = re.search(_REQUEST_ID, before_params)
    if match is None:
        match = re.search(_REQUEST_ID + rb"[^{}]*\}\s*$", tail)
    if match is None:
        return "null"
    return match[1].decode()
